#!/usr/bin/env python3
"""Train an LSTM to label texts.

This is `dlt train lstm`. --help lists the options, with their published values.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "lstm")
