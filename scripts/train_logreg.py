#!/usr/bin/env python3
"""Train logistic regression, the model of Getting Started.

This is `dlt train logreg`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "logreg")
