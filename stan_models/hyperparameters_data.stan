// The scalar hyperparameters, as hyperparameters.stanfunctions takes them. Each program names their places.
int<lower=0> n_hyper;
int<lower=0> n_learned;
array[n_learned] int learned;         // the places of those that NUTS moves
vector[n_hyper] fixed;                // the values of the others
vector[n_hyper] least;                // lower bounds; -inf for a hyperparameter of either sign
array[n_hyper] int prior_kind;        // see prior_log_density
vector[n_hyper] prior_a;
vector[n_hyper] prior_b;
