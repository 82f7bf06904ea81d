#!/usr/bin/env python3
"""Train a multilayer perceptron.

This is `dlt train mlp`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

import sys

from dlt.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "mlp", *sys.argv[1:]]))
