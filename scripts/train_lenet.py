#!/usr/bin/env python3
"""Train the convolutional network LeNet.

This is `dlt train lenet`. --help lists the options, with their published values.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "lenet")
