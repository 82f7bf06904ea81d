#!/usr/bin/env python3
"""Train the convolutional network LeNet.

This is `dlt train lenet`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "lenet")
