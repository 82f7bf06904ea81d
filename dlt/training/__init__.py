"""The one training loop, and its parts. It takes a graph and never sees a model."""
