#!/usr/bin/env python3
"""Train an RNN-RBM on folk tunes.

This is `dlt train rnnrbm`. --help lists the options, with their published values.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "rnnrbm")
