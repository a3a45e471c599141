"""Fits and checkpoints on disk."""
