"""The models that users write. Each binds its terms and its family to data, and runs a fit."""
