"""The options of `dlt train`."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dlt.chapters import CHAPTERS, Chapter
from dlt.chapters.chapter import option
from dlt.chapters.settings import check_names
from dlt.data import media
from dlt.errors import DltError

if TYPE_CHECKING:
    from dlt.data.dataset import Dataset


def _count(help: str) -> dict[str, Any]:
    return {"type": int, "metavar": "N", "help": help}


def _real(help: str) -> dict[str, Any]:
    return {"type": float, "metavar": "X", "help": help}


def _switch(help: str) -> dict[str, Any]:
    return {"action": argparse.BooleanOptionalAction, "help": help}


def whole_numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


# Lists may be written 500 300 or 500,300.
SIZES = {"type": whole_numbers, "nargs": "+"}
SETTINGS = {
    "epochs": _count("the most passes over the training rows"),
    "batch_size": _count("rows a step"),
    "learning_rate": _real("the size of a step"),
    "optimizer": {"metavar": "NAME", "help": "sgd, momentum, adam, cg, adadelta or rmsprop"},
    "schedule": {"metavar": "NAME", "help": "cosine: lower the rate to zero over the epochs"},
    "plateau": _count("halve the rate after this many validations without a new best"),
    "clip": _real("the greatest norm of the gradient"),
    "shift": _count("move each training image at random by up to this many pixels"),
    "crop": _count("train on random squares of this many pixels a side"),
    "flip": _switch("mirror the crops at random, both ways"),
    "distort": _switch("turn, shear and warp the crops at random"),
    "overlap": _real("weight of 1 − Jaccard in the cost"),
    "regression": _switch("the label is a quantity; with --no-, it is a class however it looks"),
    "standardise": _switch(
        "begin with a layer that does so; on for masks, or a table within [0, 1]"
    ),
    "dropout": _real("share of each dense hidden layer to drop in training"),
    "class_weight": {"metavar": "NAME", "help": "balanced: make every class count equally"},
    "metric": {"metavar": "NAME", "help": "validate on balanced_error, f1, jaccard or r2"},
    "l1": _real("weight of the L1 penalty"),
    "l2": _real("weight of the squared L2 penalty"),
    "validate_every": _count("steps from one validation to the next; by default an epoch"),
    "patience": _count("steps to take before stopping early"),
    "shuffle": _switch("visit the rows in a new order each epoch"),
    "drop_last": _switch("ignore the incomplete last minibatch; on for the built-in MNIST"),
    "seed": _count("seeds the weights, sampling, shuffling and the splitting of --data"),
    "by_length": _switch("make minibatches of texts of like length"),
    "recurrent_share": _real("the share of the learning rate that the LSTM's own weights get"),
    "max_length": _count("drop training texts of this many words or more; off for --data"),
    "words": _count("the size of the vocabulary"),
    "embedding": _count("the numbers that stand for each word"),
    "window": _count("the words that are read at once"),
    "hidden": _count("the size of each hidden layer") | SIZES,
    "activation": {"metavar": "NAME", "help": "tanh, sigmoid, relu, leaky_relu, elu or softplus"},
    "filters": _count("the number of filters in each convolution; for unet, in the first") | SIZES,
    "corruption": _real("share of inputs zeroed, for each layer") | SIZES | {"type": numbers},
    "contraction": _real("weight of the contractive penalty"),
    "gibbs_steps": _count("the k of CD-k"),
    "recurrent": _count("the number of recurrent units"),
    "piece_length": _count("cut the training tunes into pieces of at most this many frames"),
    "cooling_epochs": _count("further epochs at a falling rate; none if --epochs is given"),
    "persistent": _switch("keep the Gibbs chains from step to step"),
    "pretrain_epochs": _count("epochs of pre-training for each layer"),
    "pretrain_rate": _real("the learning rate of pre-training"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    chapters = parser.add_subparsers(dest="chapter", required=True, metavar="CHAPTER")
    for chapter, recipe in CHAPTERS.items():
        about = f"Train the {recipe.title}. With no options, this is the published experiment."
        options = chapters.add_parser(chapter, help=recipe.title, description=about)
        add_data_arguments(options)
        for name, spec in SETTINGS.items():
            # Settings of other chapters are hidden but parsed, so that `run` can explain them.
            applies = name in recipe.settings
            text = spec["help"] + _default(recipe.settings[name]) if applies else argparse.SUPPRESS
            options.add_argument(option(name), **spec).help = text
        options.add_argument(
            "--out", type=Path, metavar="DIR", help="the run's folder (a new one under runs/)"
        )
        options.add_argument(
            "--resume", action="store_true", help="continue the run that this command began"
        )
        options.add_argument("--no-plots", action="store_true", help="draw no pictures")


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `train` and `evaluate` share."""
    parser.add_argument(
        "--data", metavar="PATH", help="a file or folder, in place of the chapter's own"
    )
    parser.add_argument(
        "--label", metavar="COLUMN", help="a table's column of labels, or none; for unet, the masks"
    )
    parser.add_argument(
        "--ignore", nargs="+", action="extend", default=[], metavar="COLUMN", help="columns to drop"
    )
    parser.add_argument("--chunk-rows", **_count("hold only this many rows on the device"))
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def run(args: argparse.Namespace) -> int:
    given = {name: value for name in SETTINGS if (value := getattr(args, name)) is not None}
    given |= {name: sum(value, []) for name, value in given.items() if isinstance(value, list)}
    recipe = CHAPTERS[args.chapter]
    if not (args.regression and recipe.supervised):  # then it concerns only how the label is read
        given.pop("regression", None)
    check_names(args.chapter, given)
    if args.data is None:
        data = load_builtin(args, recipe, args.seed)
        given = given if recipe.download else {"drop_last": True} | given
    else:
        unasked = not recipe.supervised and recipe.medium == "rows"  # for whatever label there is
        regression = bool(args.regression) if unasked else args.regression
        options = data_options(args) | {"regression": regression}
        data = media.load(recipe.medium, args.data, args.seed or 0, **options)

    from dlt.cli.folder import open_folder
    from dlt.cli.painter import painter
    from dlt.cli.pictures import missing_pictures
    from dlt.cli.run import train_and_report
    from dlt.experiment import Experiment

    if args.resume:
        from dlt.cli.earlier import as_begun

        data, defaults = as_begun(args, data)
        given = defaults | given
    experiment = Experiment(args.chapter, data, **given)
    pictures = partial(missing_pictures, recipe, experiment.data.test)
    with (
        nullcontext() if args.no_plots else painter(pictures) as draw,
        open_folder(experiment, args.out, args.resume) as folder,
    ):
        status = train_and_report(experiment, folder, args.json)
        del experiment, data  # the training rows make room for Matplotlib
        if status == 0 and draw and folder.result:
            draw(folder.path, folder.result)
    return status


def data_options(args: argparse.Namespace) -> dict[str, Any]:
    """What the command line tells a reader."""
    return {"label": args.label, "ignore": args.ignore or None, "chunk_rows": args.chunk_rows}


def load_builtin(args: argparse.Namespace, recipe: Chapter, seed: int | None) -> "Dataset":
    """The chapter's published data. MNIST is unpacked on one core while Theano starts."""
    if args.label is not None or args.ignore:
        which = "--ignore" if args.ignore else "--label"
        raise DltError(f"{which} names a column of a table, so it needs --data")
    if recipe.download:
        from dlt.experiment import load_download

        return load_download(recipe, seed, **data_options(args))
    from dlt.data.mnist import load_mnist, read_mnist

    with ThreadPoolExecutor(1) as pool:
        arrays = pool.submit(read_mnist)
        import theano  # noqa: F401

        return load_mnist(args.chunk_rows, arrays.result())


def _default(value: Any) -> str:
    if value is None or value is False:
        return ""
    words = value if isinstance(value, list) else ["on" if value is True else value]
    return f" ({' '.join(map(str, words))})"
