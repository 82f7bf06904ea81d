#!/usr/bin/env python3
"""Train the convolutional network LeNet.

This is `dlt train lenet`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

import sys

from dlt.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "lenet", *sys.argv[1:]]))
