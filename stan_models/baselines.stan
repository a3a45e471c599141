// Two of the comparison models of Coker et al. (2020). Given its parameters each is a Gaussian process, so f is
// integrated out here, and drawn exactly afterwards.
functions {
  #include hyperparameters.stanfunctions

  // Defined in baselines_functions.hpp. Both leave out the constant.

  /** The LGP (Heinonen et al., 2016): Gibbs's kernel, for the lengthscale at each x. */
  real gibbs_log_likelihood(data vector y, data vector x, vector log_lengthscales, real amplitude, real noise_sd);

  /** The BNN: one layer of units exp(-(slope * x + offset)^2), and a bias. */
  real layer_log_likelihood(data vector y, data vector x, vector slopes, vector offsets, real weight_sd,
                            data real bias_sd, real noise_sd);
}
data {
  #include hyperparameters_data.stan
  int<lower=1> N;                     // rows
  vector[N] x;                        // sorted inputs; for the BNN, less its origin
  vector[N] y;                        // responses, less the prior mean of f

  int<lower=0> n_basis;               // functions in the basis of the LGP's log lengthscale
  matrix[n_basis, N] basis;           // their values at x

  int<lower=0> n_units;               // of the BNN; zero for the LGP
  real<lower=0> center_spread;        // the offsets' prior sd over the slopes'
  real<lower=0> bias_sd;
}
transformed data {
  // The places of the hyperparameters.
  int NOISE_SD = 1;
  int HEIGHT = 2;                     // the amplitude, or the weights' sd
  int LENGTH = 3;                     // the lengthscale, or its median
  int GP_SD = 4;                      // of the LGP's log lengthscale
}
parameters {
  vector[n_learned] free;
  vector[n_basis + 2 * n_units] whitened;
}
model {
  vector[n_hyper] hyper = constrain(free, fixed, learned, least);
  target += hyper_log_prior(hyper, free, learned, least, prior_kind, prior_a, prior_b);
  whitened ~ std_normal();
  if (n_units == 0) {
    vector[N] log_lengthscales = log(hyper[LENGTH]) + hyper[GP_SD] * (whitened' * basis)';
    target += gibbs_log_likelihood(y, x, log_lengthscales, hyper[HEIGHT], hyper[NOISE_SD]);
  } else {
    vector[n_units] slopes = head(whitened, n_units) / hyper[LENGTH];
    vector[n_units] offsets = tail(whitened, n_units) * (center_spread / hyper[LENGTH]);
    target += layer_log_likelihood(y, x, slopes, offsets, hyper[HEIGHT], bias_sd, hyper[NOISE_SD]);
  }
}
