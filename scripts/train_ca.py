#!/usr/bin/env python3
"""Train a contractive autoencoder.

This is `dlt train ca`. Its published settings are in dlt/recipes.py; --help lists the options.
"""

import sys

from dlt.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "ca", *sys.argv[1:]]))
