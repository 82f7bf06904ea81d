#!/usr/bin/env python3
"""Train a multilayer perceptron.

This is `dlt train mlp`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "mlp")
