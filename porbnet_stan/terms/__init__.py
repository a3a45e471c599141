"""The summands of f, each bound to its data. They know no sampler."""
