"""The default sampler, in which weights, bias and thinned points are integrated out."""
