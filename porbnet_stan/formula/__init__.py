"""Formulas as plain descriptions of their terms. Nothing in a formula is ever evaluated."""
