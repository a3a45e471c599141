// The places of a PoRB-Net's hyperparameters, as `stan_data` in porbnet_stan/terms/smooth.py orders them.
int NOISE_SD = 1;
int AMPLITUDE = 2;
int LEVEL = 3;                        // the mean of g, or what a known shape of the intensity is scaled by
int GP_SD = 4;
int GP_LENGTHSCALE = 5;
array[2] int ASPECT = {6, 7};         // the contrasts of the inputs' relative widths
