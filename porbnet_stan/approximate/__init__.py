"""Barber and Schottky's (1998) networks with a fixed number of units, and their approximate posteriors."""
