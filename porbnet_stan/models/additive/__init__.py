"""The additive model: its specification, how it reads a table, and how each kind of term is bound to the rows."""
