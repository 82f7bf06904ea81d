#!/usr/bin/env python3
"""Train a deep belief network, layer by layer and then as a classifier.

This is `dlt train dbn`. --help lists the options, with their published values.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "dbn")
