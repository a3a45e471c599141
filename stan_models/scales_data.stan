// The scalar hyperparameters, as scales.stanfunctions takes them.
int<lower=0> n_scales;
int<lower=0> n_learned;
array[n_learned] int learned;         // which of the scales NUTS moves
vector[n_scales] fixed_scales;        // values of the others
vector[n_scales] least;               // lower bounds; -inf for a scale of either sign
array[n_scales] int prior_kind;       // see prior_log_density
vector[n_scales] prior_a;
vector[n_scales] prior_b;
