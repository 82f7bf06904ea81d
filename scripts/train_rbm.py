#!/usr/bin/env python3
"""Train a restricted Boltzmann machine.

This is `dlt train rbm`. --help lists the options, with their published values.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "rbm")
