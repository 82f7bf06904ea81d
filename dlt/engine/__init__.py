"""Everything that it takes to run Theano 1.0.5 on today's Python, NumPy and GPUs."""
