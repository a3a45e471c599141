// Centers, scales and the coordinates of g, given K. Weights, coefficients and thinned points are integrated out.
functions {
  #include scales.stanfunctions
  #include collapsed.stanfunctions
}
data {
  #include common_data.stan
  // The rows of a regression whose noise has the sd scales[1]. See porbnet_stan/sampling/rows.py.
  int<lower=1, upper=3> D;            // inputs
  int<lower=1> P;                     // the bias and the covariates
  matrix[D, N] x;                     // sorted along the first input
  vector[N] root_precision;           // what the units' sum is multiplied by
  vector[N] response;
  matrix[P, N] linear;                // what standard normal coefficients are multiplied by
  real<lower=0> n_observations;       // that the rows stand for

  matrix[D, 2] region;                // the box that holds the centers
  array[D] int grid_shape;            // of the intensity's table
  vector[prod(grid_shape)] node_volumes;
  matrix[D, 2] contrasts;             // from the last two scales to the logs of the inputs' relative scales
  int<lower=0, upper=1> untied;       // for the B-RBFN, whose flat table sets the widths but not the intensity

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
  vector[K * D + n_learned + n_basis] position;
}
model {
  vector[n_learned + n_basis] coordinates = times(metric_root, tail(position, n_learned + n_basis));
  vector[n_learned] free = head(coordinates, n_learned);
  vector[n_scales] scales = constrain_scales(free, fixed_scales, learned, least);
  vector[rows(node_volumes)] table;

  if (kernel == 0) {
    table = base_table * scales[3] ^ power;
  } else {
    vector[n_basis] whitened = tail(coordinates, n_basis);
    vector[n_basis] coefficients = gp_coefficients(whitened, scales[4], scales[5], kernel, D, squared_frequencies);
    table = sigmoid_table(scales[3], coefficients, basis, bound);          // eq. 8
    target += -0.5 * dot_self(whitened);                                   // eq. 7
    // NUTS moves the average of g, which the data pin down. The prior is on the mean of g.
    scales[3] -= dot_product(basis_average, coefficients);
  }

  target += scales_log_prior(scales, free, learned, least, prior_kind, prior_a, prior_b);
  target += network_log_density(head(position, K * D), table, times(contrasts, tail(scales, 2)),
                                scales[2] * (s0 / sqrt(pi())) ^ (0.5 * D), scales[1],
                                x, root_precision, response, linear, region, grid_shape, node_volumes, s0);
  target += -n_observations * log(scales[1]);
  if (untied) target += dot_product(node_volumes, table) - K * log(table[1]);  // takes eq. 2 out again
}
