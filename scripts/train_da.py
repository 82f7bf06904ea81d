#!/usr/bin/env python3
"""Train a denoising autoencoder.

This is `dlt train da`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

import sys

from dlt.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "da", *sys.argv[1:]]))
