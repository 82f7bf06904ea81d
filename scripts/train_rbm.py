#!/usr/bin/env python3
"""Train a restricted Boltzmann machine.

This is `dlt train rbm`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "rbm")
