// Centers, scales and the coordinates of g, given K. Weights, bias and thinned points are integrated out.
functions {
  #include scales.stanfunctions
  #include collapsed.stanfunctions
}
data {
  #include common_data.stan
  vector[N] root_count;               // a row stands for root_count^2 observations; x is sorted
  real<lower=0> n_observations;
  real<lower=0> lost_squares;         // the sum of squares that merging observations into rows left out

  int<lower=0> n_basis;               // functions in the basis of g
  int<lower=0> n_nodes;
  vector[n_basis] squared_frequencies;
  vector[n_basis] basis_average;      // each function's average over the data, or zeros
  matrix[n_nodes, n_basis] basis;     // the functions at the nodes, less basis_average

  // A square root of the inverse metric for everything but the centers. Stan's own dense metric would span
  // the centers too, and be factorised anew for each transition.
  matrix[n_learned + n_basis, n_learned + n_basis] metric_root;
}
parameters {
  // One unconstrained vector, so that an engine needs to know nothing of the model.
  vector[K + n_learned + n_basis] position;
}
model {
  vector[n_learned + n_basis] coordinates = times(metric_root, tail(position, n_learned + n_basis));
  vector[n_learned] free = head(coordinates, n_learned);
  vector[5] scales = constrain_scales(free, fixed_scales, learned, least);
  vector[kernel == 0 ? n_table : n_nodes] table;

  if (kernel == 0) {
    table = base_table * scales[3] ^ power;
  } else {
    vector[n_basis] whitened = tail(coordinates, n_basis);
    vector[n_basis] coefficients = gp_coefficients(whitened, scales[4], scales[5], kernel, squared_frequencies);
    table = sigmoid_table(scales[3], coefficients, basis, bound);          // eq. 8
    target += -0.5 * dot_self(whitened);                                   // eq. 7
    // NUTS moves the average of g, which the data pin down. The prior is on the mean of g.
    scales[3] -= dot_product(basis_average, coefficients);
  }

  target += scales_log_prior(scales, free, learned, least, prior_kind, prior_a, prior_b);
  target += network_log_density(head(position, K), table, scales[2] * sqrt(s0 / sqrt(pi())), scales[1],
                                x, y, root_count, region, s0, bias_sd);
  target += -n_observations * log(scales[1]) - 0.5 * lost_squares / square(scales[1]);
}
