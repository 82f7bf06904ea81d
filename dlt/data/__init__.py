"""Data sets in shared variables, and the readers that fill them."""
