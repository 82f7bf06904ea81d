#!/usr/bin/env python3
"""Train a multilayer perceptron.

This is `dlt train mlp`. --help lists the options, with their published values.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "mlp")
