"""Arithmetic on plain arrays: units and networks, grids and bases. Nothing here knows of a model."""
