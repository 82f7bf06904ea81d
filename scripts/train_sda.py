#!/usr/bin/env python3
"""Train stacked denoising autoencoders, layer by layer and then as a classifier.

This is `dlt train sda`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "sda")
