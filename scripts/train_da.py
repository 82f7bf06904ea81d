#!/usr/bin/env python3
"""Train a denoising autoencoder.

This is `dlt train da`. --help lists the options, with their published values.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "da")
