"""Laplace's method for models with Poisson centers. docs/laplace.md describes it, and `approximation` runs it."""
