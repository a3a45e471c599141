// Data that every PoRB-Net program reads. All of it is on the sampler's scale.
int<lower=0> N;                       // rows
real<lower=0> s0;
int<lower=0> K;                       // units

#include hyperparameters_data.stan

int<lower=0, upper=2> kernel;         // of g: 0 for no g, 1 for Matern 3/2, 2 for squared exponential
real<lower=0> bound;                  // with g: intensity = bound * sigmoid(g)
int<lower=0> n_base;
vector[n_base] base;                  // without g: intensity = base * level^power, at the nodes
real power;
