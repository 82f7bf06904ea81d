"""dlt beside PyTorch and JAX. Run `python -m benchmarks --help` from the repository's root."""
