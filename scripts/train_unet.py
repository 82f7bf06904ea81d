#!/usr/bin/env python3
"""Train the U-Net.

This is `dlt train unet`. --help lists the options, with their published values.
"""

from dlt.cli.main import program

if __name__ == "__main__":
    program("train", "unet")
