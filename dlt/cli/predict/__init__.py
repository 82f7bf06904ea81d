"""`dlt predict`. This package has a module for each kind of data that a model can label."""

import argparse
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from dlt.errors import DltError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("model", type=Path, help="a saved model, or its run's folder")
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="input",
        help="pictures, tables, .npy, .npz or IDX arrays, sentences, text files, or folders",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="write every class's probability to this new CSV file, or to standard output if -; "
        "for masks, their folder (a new one, predictions-N), or one mask's file",
    )
    parser.add_argument(
        "--save-pictures",
        type=Path,
        metavar="DIR",
        help="save each image as the model was given it, in this new folder",
    )
    parser.add_argument("--lines", action="store_true", help="each line of a file is a text")
    parser.add_argument("--label", metavar="COLUMN", help="a table's column of labels, to skip")
    parser.add_argument("--ignore", nargs="+", default=[], metavar="COLUMN", help="others to skip")


def run(args: argparse.Namespace) -> None:
    """Hand the inputs to the module for the data that the model learnt from."""
    from dlt.storage import load

    model = load(args.model)
    medium = model.schema.medium if model.schema else "rows"
    for path in filter(None, (args.out, args.save_pictures)):
        if path.exists() and not (medium == "masks" and path.is_dir()):  # new files may join it
            raise DltError(f"{path} exists already; remove it or choose another name")
    module = f"{__name__}.{medium}"
    if not find_spec(module):
        raise DltError(f"{args.model} holds a {type(model).__name__}, which predicts no labels")
    import_module(module).run(model, args)
