// Step 1 of Coker et al. (2020): weights, centers, bias, GP values and hyperparameters,
// given K and the thinned points.
functions {
  #include hyperparameters.stanfunctions
  #include grid.stanfunctions

  /** Cholesky factor of the correlation of g at `points`. */
  matrix correlation_factor(vector points, int kernel, real lengthscale, data real jitter) {
    array[rows(points)] real at = to_array_1d(points);
    if (kernel == 1) return cholesky_decompose(add_diag(gp_matern32_cov(at, 1, lengthscale), jitter));
    return cholesky_decompose(add_diag(gp_exp_quad_cov(at, 1, lengthscale), jitter));
  }
}
data {
  #include common_data.stan
  vector[N] x;                        // inputs
  vector[N] y;                        // responses, less the prior mean of the bias
  vector[2] region;                   // the interval that holds the centers
  real<lower=0> bias_sd;
  int<lower=0> M;                     // thinned points
  vector[M] thinned;
  real<lower=0> jitter;               // added to the diagonal of the correlation of g
}
transformed data {
  #include common_places.stan
  int n_gp = kernel == 0 ? 0 : M + K;
  real volume = region[2] - region[1];
}
parameters {
  // One unconstrained vector, so that an engine needs to know nothing of the model.
  vector[2 * K + n_gp + 1 + n_learned] position;
}
model {
  vector[K] logit_centers = segment(position, 1, K);
  vector[K] weights = segment(position, K + 1, K);
  vector[n_gp] whitened_g = segment(position, 2 * K + 1, n_gp);
  real bias = position[2 * K + n_gp + 1];
  vector[n_learned] free = tail(position, n_learned);

  vector[n_hyper] hyper = constrain(free, fixed, learned, least);
  vector[K] centers = region[1] + volume * inv_logit(logit_centers);
  vector[K] intensity;

  target += hyper_log_prior(hyper, free, learned, least, prior_kind, prior_a, prior_b);
  target += sum(log_inv_logit(logit_centers) + log1m_inv_logit(logit_centers));

  if (kernel == 0) {
    vector[n_base] at_nodes = base * hyper[LEVEL] ^ power;
    intensity = interpolate(centers, at_nodes, region);
    target += sum(log(intensity)) - integrate_nodes(at_nodes, region);     // eq. 2
  } else if (n_gp > 0) {
    // Thinned points come first: they stay put, so they pin the curve that the centers slide along.
    vector[n_gp] g = hyper[LEVEL] + hyper[GP_SD]
        * (correlation_factor(append_row(thinned, centers), kernel, hyper[GP_LENGTHSCALE], jitter) * whitened_g);
    intensity = bound * inv_logit(tail(g, K));                             // eq. 8
    target += std_normal_lupdf(whitened_g);                                // eq. 7
    target += sum(log_inv_logit(tail(g, K))) + sum(log1m_inv_logit(head(g, M)));
  }

  vector[N] f = rep_vector(bias, N);
  for (k in 1:K) {
    f += weights[k] * exp(-0.5 * square(s0 * intensity[k] * (x - centers[k])));  // eqs. 1 and 3
  }
  target += normal_lupdf(weights | 0, hyper[AMPLITUDE] * sqrt(s0 / sqrt(pi())));  // eq. 4
  target += normal_lupdf(bias | 0, bias_sd);                               // eq. 5
  target += normal_lupdf(y | f, hyper[NOISE_SD]);                          // eq. 6
}
