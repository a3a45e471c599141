// Data that every PoRB-Net program reads. All of it is on the sampler's scale.
int<lower=0> N;                       // rows
vector[N] x;                          // inputs
vector[N] y;                          // responses, less the prior mean of the bias
vector[2] region;                     // the interval that holds the centers
real<lower=0> s0;
real<lower=0> bias_sd;
int<lower=0> K;                       // units

int<lower=0, upper=5> n_learned;
array[n_learned] int learned;         // which of the five scales are learned
vector[5] fixed_scales;               // values of the others
vector[5] least;                      // lower bounds; -inf for a scale of either sign
array[5] int prior_kind;              // see prior_log_density
vector[5] prior_a;
vector[5] prior_b;

int<lower=0, upper=2> kernel;         // of g: 0 for no g, 1 for Matern 3/2, 2 for squared exponential
real<lower=0> bound;                  // with g: intensity = bound * sigmoid(g)
int<lower=0> n_table;
vector[n_table] base_table;           // without g: intensity = base_table * level^power
real power;
