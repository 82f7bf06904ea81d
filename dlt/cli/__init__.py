"""The `dlt` command. Modules that `--help` needs import neither NumPy nor Theano."""
