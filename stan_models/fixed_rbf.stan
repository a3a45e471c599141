// Barber and Schottky's (1998) network of K units with fixed widths. Equation numbers are theirs.
data {
  int<lower=1> N;                          // rows
  int<lower=1> D;                          // inputs
  int<lower=1> K;                          // units
  matrix[N, D] x;
  vector[N] y;
  matrix[K, D] rates;                      // 1 / lengthscale^2
  matrix[K, D] anchors;                    // the centers' prior means
  int<lower=K, upper=K * (D + 1)> P;       // free parameters: K if the centers are fixed
  vector<lower=0>[P] own_precision;        // of each; zero where alpha is its precision

  // For alpha, the parameters' precision, and then beta, the noise's.
  array[2] int<lower=0, upper=1> learned;
  vector<lower=0>[2] shape;                // of a Gamma prior; a fixed precision is shape / rate
  vector<lower=0>[2] rate;
}
transformed data {
  vector[P] governed;
  for (p in 1:P) governed[p] = own_precision[p] == 0;
}
parameters {
  vector[P] offsets;                       // centers less anchors, unit by unit, and then the weights
  vector<lower=0>[learned[1]] alpha;
  vector<lower=0>[learned[2]] beta;
}
model {
  real parameter_precision = learned[1] ? alpha[1] : shape[1] / rate[1];
  real noise_precision = learned[2] ? beta[1] : shape[2] / rate[2];

  vector[N] f = zeros_vector(N);
  for (k in 1:K) {
    vector[N] exponent = zeros_vector(N);
    for (d in 1:D) {
      real center = anchors[k, d] + (P > K ? offsets[(k - 1) * D + d] : 0);
      exponent -= rates[k, d] * square(col(x, d) - center);
    }
    f += offsets[P - K + k] * exp(exponent);                                      // eq. 1
  }

  alpha ~ gamma(shape[1], rate[1]);                                               // eq. 6
  beta ~ gamma(shape[2], rate[2]);
  offsets ~ normal(0, inv_sqrt(own_precision + parameter_precision * governed));  // eq. 4
  y ~ normal(f, inv_sqrt(noise_precision));                                       // eq. 2
}
