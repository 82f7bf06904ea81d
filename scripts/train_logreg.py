#!/usr/bin/env python3
"""Train logistic regression, the model of Getting Started.

This is `dlt train logreg`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

import sys

from dlt.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "logreg", *sys.argv[1:]]))
