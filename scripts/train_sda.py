#!/usr/bin/env python3
"""Train stacked denoising autoencoders, layer by layer and then as a classifier.

This is `dlt train sda`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

import sys

from dlt.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "sda", *sys.argv[1:]]))
