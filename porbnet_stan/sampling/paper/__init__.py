"""The sampler of Coker et al. (2020, section 7), kept as a reference for the default one."""
