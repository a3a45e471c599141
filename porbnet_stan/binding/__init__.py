"""A model that has met its data, and draws of it. Samplers make the draws, and results read them."""
