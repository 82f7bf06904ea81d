"""`dlt sample`: new tunes from an RNN-RBM, or new rows from an RBM."""

import argparse
from itertools import count
from pathlib import Path
from typing import Any

from dlt.cli.output import say
from dlt.errors import DltError, random_seed, whole_number

MIDI_SUFFIXES = (".mid", ".midi")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    number: dict[str, Any] = {"type": int, "metavar": "N"}
    parser.add_argument("model", type=Path, help="a saved rnnrbm or rbm, or its run's folder")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="the .mid or .png file, or a folder for it (the first free sample-N here)",
    )
    parser.add_argument("--frames", **number, help="rnnrbm: the tune's frames of 0.3 s (200)")
    parser.add_argument("--count", **number, help="rbm: how many rows to draw (100)")
    parser.add_argument("--data", metavar="PATH", help="rbm: begin at this data's test rows")
    parser.add_argument("--gibbs-steps", **number, help="for each frame (25) or row (5000)")
    parser.add_argument("--seed", **number, help="the same seed gives the same sample (a new one)")


def run(args: argparse.Namespace) -> None:
    import secrets

    from dlt import plots
    from dlt.data.midi import midi_file
    from dlt.models.rbm import RBM
    from dlt.models.rnnrbm import RNNRBM
    from dlt.storage import load
    from dlt.storage.archive import replacing

    model = load(args.model)
    if not isinstance(model, RBM | RNNRBM):
        raise DltError(f"{args.model} holds a {type(model).__name__}; only rbm and rnnrbm sample")
    is_music = isinstance(model, RNNRBM)
    for name in ("count", "data") if is_music else ("frames",):
        if getattr(args, name) is not None:
            raise DltError(f"--{name} is for {'rbm' if is_music else 'rnnrbm'}")
    *midi, picture = paths = _new_files(args.out, [".mid", ".png"] if is_music else [".png"])
    seed = secrets.randbelow(10**6) if args.seed is None else random_seed(args.seed)

    if isinstance(model, RNNRBM):
        roll = model.sample(_or(args.frames, 200), _or(args.gibbs_steps, 25), seed)
        drawing: tuple = plots.piano_roll, roll
        with replacing(midi[0]) as file:
            file.write(midi_file(roll))
    else:
        start = _start(model, whole_number("--count", _or(args.count, 100)), args.data, seed)
        (rows,) = model.sample(start, steps=_or(args.gibbs_steps, 5000), seed=seed)
        drawing = plots.digits, rows, None, model.schema and model.schema.image_shape
    with replacing(picture) as file:
        plots.save(file, *drawing)
    print(f"saved {' and '.join(map(str, paths))}, from --seed {seed}")


def _start(model: Any, chains: int, path: str | None, seed: int) -> Any:
    """Real rows for the chains if there are any, since from noise some may never find the data."""
    import numpy as np

    from dlt.data.loading import load_test_split
    from dlt.data.mnist import MNIST_SCHEMA, load_mnist
    from dlt.data.prepared import mark

    if path is None and model.schema != MNIST_SCHEMA:
        say("the chains begin from noise; --data would begin them at real rows")
        return chains
    rows = model.prepare(load_test_split(path, model.schema) if path else load_mnist().test)
    return mark(rows[np.random.default_rng(seed).integers(len(rows), size=chains)], model.schema)


def _or(given: int | None, default: int) -> int:
    return default if given is None else given


def _new_files(out: Path | None, suffixes: list[str]) -> list[Path]:
    """A path for each suffix, all of one stem, and none of them taken."""
    out = (out or Path()).expanduser()
    if out.is_dir() or not out.suffix:
        out.mkdir(parents=True, exist_ok=True)
        numbered = ([out / f"sample-{n}{suffix}" for suffix in suffixes] for n in count(1))
        return next(paths for paths in numbered if not any(map(Path.exists, paths)))
    kind = ".mid" if out.suffix.lower() in MIDI_SUFFIXES else out.suffix.lower()
    if kind not in suffixes:
        raise DltError(f"--out must be a folder or a {' or '.join(suffixes)} file, not {out}")
    paths = [out if suffix == kind else out.with_suffix(suffix) for suffix in suffixes]
    for path in filter(Path.exists, paths):
        raise DltError(f"{path} exists already; remove it or choose another name")
    return paths
