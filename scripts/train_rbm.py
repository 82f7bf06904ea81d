#!/usr/bin/env python3
"""Train a restricted Boltzmann machine.

This is `dlt train rbm`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

import sys

from dlt.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "rbm", *sys.argv[1:]]))
