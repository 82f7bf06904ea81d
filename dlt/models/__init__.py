"""One file for each chapter, with its parameters and its equations."""
