"""Pictures with a class for each pixel: folders of pictures and masks, or two TIFF stacks."""
