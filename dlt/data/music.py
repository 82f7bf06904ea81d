"""A folder or an archive of MIDI files, as a data set of piano rolls."""

from dataclasses import replace
from os import PathLike
from pathlib import Path, PurePosixPath

import numpy as np

from dlt.data.archives import is_archive, members
from dlt.data.arrays import checksum
from dlt.data.dataset import Dataset
from dlt.data.formats.files import reading
from dlt.data.formats.source import SPLIT_NAMES
from dlt.data.midi import KEYS, midi_file, piano_roll
from dlt.data.schema import Schema, listing
from dlt.data.sequences import Sequences
from dlt.data.split import Split
from dlt.data.splitting import SPLITS, plan_splits
from dlt.errors import DltError, random_seed, whole_number

SUFFIXES = (".mid", ".midi", ".kar")

Tunes = dict[str, list[np.ndarray]]  # the rolls of each split


def load_music(path: str | PathLike, seed: int = 0) -> Dataset:
    """The MIDI files at `path`, each a row of shape (frames, 88). A frame lasts 0.3 s.

    Folders named train, valid and test are the splits; `seed` draws the tunes of any other.
    """
    tunes, notes = _read(path := Path(path).expanduser())
    if "training" not in tunes:
        raise DltError(f"{path} has no training split, only {' and '.join(tunes)}")
    every = tunes["training"]
    plan = plan_splits(len(every), None, tunes, random_seed(seed))
    tunes |= {name: _chosen(every, rows) for name, rows in plan.rows.items()}
    if not all(tunes.values()):
        raise DltError(f"{path} has too few tunes to split for validation and test: {len(every)}")
    train, valid, test = (
        Split(Sequences(tunes[name]), name=f"the {name} split of {path}") for name in SPLITS
    )
    known_by = checksum(*every) if "test" in plan.rows else None
    schema = Schema(KEYS, medium="music", seed=seed, checksum=known_by)
    notes.append(f"the training tunes have {len(train.arrays[0].values):,} frames of 0.3 s")
    return Dataset(train, valid, test, schema, str(path), (*notes, plan.note))


def load_test_music(path: str | PathLike, schema: Schema) -> Split:
    """The test split at `path`, or the tunes that were held out from it, or else all of them."""
    tunes, _ = _read(path := Path(path).expanduser())
    name = next(name for name in SPLITS[::-1] if name in tunes)
    every = tunes.get("training", [])
    if name != "test" and schema.checksum == checksum(*every):
        held_out = _chosen(every, plan_splits(len(every), None, tunes, schema.seed).rows["test"])
        return Split(Sequences(held_out), name=f"the tunes of {path} held out for test")
    return Split(Sequences(tunes[name]), name=f"the {len(tunes[name])} tunes of {path}")


def in_pieces(data: Dataset, frames: int) -> Dataset:
    """`data` with each training tune cut into consecutive pieces of at most that many `frames`."""
    frames = whole_number("the length of a piece", frames)
    tunes = data.train.arrays[0]
    pieces = Sequences(tune[i : i + frames] for tune in tunes for i in range(0, len(tune), frames))
    note = f"the training rows are pieces of {len(tunes):,} tunes, of at most {frames} frames"
    return replace(data, train=Split(pieces, name=data.train.name), notes=(*data.notes, note))


def read_midi(path: str | PathLike) -> np.ndarray:
    """The piano roll, (frames, 88), of the MIDI file at `path`."""
    with reading(path := Path(path).expanduser()):
        return piano_roll(path.read_bytes(), str(path))


def write_midi(roll: np.ndarray, path: str | PathLike) -> None:
    """Save the piano `roll`, (frames, 88), as a MIDI file."""
    Path(path).expanduser().write_bytes(midi_file(roll))


def _read(path: Path) -> tuple[Tunes, list[str]]:
    """The rolls by split, in order of name, and a note on any file that was left out."""
    if path.is_dir() or is_archive(path):
        files = members(path, lambda name: name.suffix.lower() in SUFFIXES)
        rolls = {name: piano_roll(contents, str(path / name)) for name, contents in files}
    else:
        rolls = {PurePosixPath(path.name): read_midi(path)}
    tunes: Tunes = {}
    for name, roll in sorted(rolls.items()):
        if roll.any():
            folders = (SPLIT_NAMES.get(folder.lower()) for folder in name.parent.parts)
            tunes.setdefault(next(filter(None, folders), "training"), []).append(roll)
    if not tunes:
        raise DltError(f"{path} holds no MIDI files ({', '.join(SUFFIXES)}) with notes in them")
    silent = sorted(str(name) for name, roll in rolls.items() if not roll.any())
    return tunes, [f"left out, as they have no piano notes: {listing(silent)}"] if silent else []


def _chosen(rolls: list[np.ndarray], rows: np.ndarray | slice) -> list[np.ndarray]:
    return [rolls[row] for row in np.arange(len(rolls))[rows]]
