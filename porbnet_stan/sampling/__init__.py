"""The samplers of models with Poisson centers, and the running of their chains. They see only scaled arrays."""
