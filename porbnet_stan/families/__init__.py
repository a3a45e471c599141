"""How observations scatter around f. Each family has one file, and knows no sampler."""
