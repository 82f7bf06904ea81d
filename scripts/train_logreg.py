#!/usr/bin/env python3
"""Train logistic regression, the model of Getting Started.

This is `dlt train logreg`. --help lists the options, with their published values.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "logreg")
