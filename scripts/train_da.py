#!/usr/bin/env python3
"""Train a denoising autoencoder.

This is `dlt train da`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "da")
