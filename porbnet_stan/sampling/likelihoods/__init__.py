"""The families, as the collapsed sampler meets them: Gaussian, given a precision and a response for each row."""
