#!/usr/bin/env python3
"""Train a recurrent network to tag each word of a sentence.

This is `dlt train slu`. --help lists the options, with their published values.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "slu")
