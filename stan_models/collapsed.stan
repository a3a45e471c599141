// Centers, hyperparameters and the coordinates of g, given K.
// Weights, coefficients and thinned points are integrated out.
functions {
  #include hyperparameters.stanfunctions
  #include collapsed.stanfunctions
}
data {
  #include common_data.stan
  // The rows of a regression whose noise has the sd hyper[NOISE_SD]. See porbnet_stan/sampling/rows.py.
  int<lower=1, upper=3> D;            // inputs
  int<lower=1> P;                     // the bias and the covariates
  matrix[D, N] x;                     // sorted along the first input
  vector[N] root_precision;           // what the units' sum is multiplied by
  vector[N] response;
  matrix[P, N] linear;                // what standard normal coefficients are multiplied by
  // Under a serial noise, a sparse matrix mixes the units' part of the rows. It is stored by columns, counted from 0.
  int<lower=0, upper=N + 1> n_starts;
  int<lower=0> n_entries;
  array[n_starts] int mixing_starts;
  array[n_entries] int mixing_rows;
  vector[n_entries] mixing_entries;
  real<lower=0> n_observations;       // that the rows stand for
  real<lower=0> tolerance;            // on the log likelihood, for the tails of units that are left out

  matrix[D, 2] region;                // the box that holds the centers
  array[D] int grid_shape;            // of the nodes at which the intensity is held
  vector[prod(grid_shape)] node_volumes;
  matrix[D, 2] contrasts;             // from hyper[ASPECT] to the log of each input's factor on the inverse widths
  int<lower=0, upper=1> periodic;     // whether the region is the interval from 0 to 1, closed into a circle
  int<lower=0, upper=1> widths_only;  // whether the field is flat and sets the widths, but not the number of units

  int<lower=0> n_basis;               // functions in the basis of g
  vector[n_basis] squared_frequencies;
  vector[n_basis] basis_average;      // each function's average over the data, or zeros
  // At the nodes, each function is a factor along the first input times a factor along the others.
  matrix[grid_shape[1], n_basis] along_first;
  matrix[prod(grid_shape) %/% grid_shape[1], n_basis] along_rest;

  // A square root of the inverse metric for everything but the centers. Stan's own dense metric would span
  // the centers too, and be factorised anew for each transition.
  real<lower=0> metric_scale;         // along all but a few axes
  int<lower=0> n_axes;
  matrix[n_learned + n_basis, n_axes] metric_axes;
  vector[n_axes] metric_extras;       // what is added to the scale along each of those
}
transformed data {
  #include common_places.stan
}
parameters {
  // One unconstrained vector, so that an engine needs to know nothing of the model.
  vector[K * D + n_learned + n_basis] position;
}
model {
  vector[n_learned + n_basis] coordinates
      = stretch(tail(position, n_learned + n_basis), metric_scale, metric_axes, metric_extras);
  vector[n_learned] free = head(coordinates, n_learned);
  vector[n_hyper] hyper = constrain(free, fixed, learned, least);
  vector[rows(node_volumes)] intensity;

  if (kernel == 0) {
    intensity = base * hyper[LEVEL] ^ power;
  } else {
    vector[n_basis] whitened = tail(coordinates, n_basis);
    vector[n_basis] coefficients
        = gp_coefficients(whitened, hyper[GP_SD], hyper[GP_LENGTHSCALE], kernel, D, squared_frequencies);
    // NUTS moves the average of g, which the data pin down. The prior is on the mean of g.
    hyper[LEVEL] -= dot_product(basis_average, coefficients);
    intensity = sigmoid_at_nodes(hyper[LEVEL], coefficients, along_first, along_rest, bound);  // eq. 8
    target += -0.5 * dot_self(whitened);                                                       // eq. 7
  }

  target += hyper_log_prior(hyper, free, learned, least, prior_kind, prior_a, prior_b);
  target += network_log_density(head(position, K * D), intensity, contrasts * hyper[ASPECT],
                                hyper[AMPLITUDE] * (s0 / sqrt(pi())) ^ (0.5 * D), hyper[NOISE_SD],
                                x, root_precision, response, linear, region, grid_shape, node_volumes, s0,
                                periodic, mixing_starts, mixing_rows, mixing_entries, tolerance);
  target += -n_observations * log(hyper[NOISE_SD]);
  if (widths_only) target += dot_product(node_volumes, intensity) - K * log(intensity[1]);  // takes eq. 2 out again
}
