"""MIDI files to piano rolls, and back. A roll is (frames, 88), with 1 where a key is down."""

import io
from collections.abc import Iterator
from itertools import accumulate

import mido
import numpy as np
from numpy.typing import ArrayLike

from dlt.errors import DltError

LOWEST, KEYS = 21, 88  # the piano's, in MIDI's numbering
FRAME = 300_000  # microseconds
USUAL_TEMPO = 500_000  # microseconds a beat, until a file says otherwise
DRUMS = 9  # on this channel a note names an instrument, not a pitch
MOST_BYTES, MOST_FRAMES = 4 * 2**20, 100_000
# What mido raises on meeting bytes that make no sense.
DAMAGE = (OSError, EOFError, ValueError, LookupError, mido.KeySignatureError)


def piano_roll(contents: bytes, name: str) -> np.ndarray:
    """The roll of the MIDI file `name`. A note fills the frames that begin while it sounds."""
    midi = _parse(contents, name)
    notes = np.array([note for track in midi.tracks for note in _notes(track)]).reshape(-1, 3)
    spans = _frames(notes[:, 1:], midi)
    if (length := spans.max(initial=0)) > MOST_FRAMES:
        raise DltError(f"{name} lasts longer than the limit of {MOST_FRAMES:,} frames (8 hours)")
    roll = np.zeros((length, KEYS), "uint8")
    for key, (start, end) in zip(notes[:, 0], spans, strict=True):
        roll[start:end, key] = 1
    return roll


def midi_file(roll: ArrayLike) -> bytes:
    """A file that plays `roll` on the piano, a frame to the beat, holding each key while down."""
    keys = np.asarray(roll)
    if keys.shape[1:] != (KEYS,) or not np.isin(keys, (0, 1)).all():
        raise DltError(f"a piano roll holds only 0 and 1, in the shape (frames, {KEYS})")
    midi, now = mido.MidiFile(), 0
    track = midi.add_track()
    track.append(mido.MetaMessage("set_tempo", tempo=FRAME))
    changes = np.diff(keys.astype(int), axis=0, prepend=0, append=0)
    for frame, key in np.argwhere(changes).tolist():
        kind = "note_on" if changes[frame, key] > 0 else "note_off"
        wait, now = (frame - now) * midi.ticks_per_beat, frame
        track.append(mido.Message(kind, note=LOWEST + key, velocity=90, time=wait))
    midi.save(file=(file := io.BytesIO()))
    return file.getvalue()


def _parse(contents: bytes, name: str) -> mido.MidiFile:
    if len(contents) > MOST_BYTES:
        raise DltError(f"{name} is over the limit of {MOST_BYTES // 2**20} MiB for a MIDI file")
    try:
        midi = mido.MidiFile(file=io.BytesIO(contents), clip=True)
    except DAMAGE as error:
        cause = str(error) or "it ends too soon"
        raise DltError(f"{name} is damaged, or is no MIDI file: {cause}") from error
    if midi.type == 2 or midi.ticks_per_beat <= 0:
        raise DltError(f"{name} must be a MIDI file of type 0 or 1, timed in beats")
    return midi


def _timed(track: mido.MidiTrack) -> Iterator[tuple[int, mido.Message]]:
    return zip(accumulate(message.time for message in track), track, strict=True)


def _notes(track: mido.MidiTrack) -> Iterator[tuple[int, int, int]]:
    """(key, first tick, last tick). A release ends the key's latest note, as in the tutorial."""
    # Sorted, so that a key is released before it is struck again at the same tick.
    events = sorted(
        (tick, message.type == "note_on" and message.velocity > 0, message.channel, message.note)
        for tick, message in _timed(track)
        if message.type in ("note_on", "note_off") and message.channel != DRUMS
    )
    struck = {}
    for tick, down, channel, pitch in events:
        if down:
            struck[channel, pitch] = tick
        elif (channel, pitch) in struck and 0 <= pitch - LOWEST < KEYS:
            yield pitch - LOWEST, struck.pop((channel, pitch)), tick


def _frames(ticks: np.ndarray, midi: mido.MidiFile) -> np.ndarray:
    """The first frame that begins at or after each of `ticks`."""
    tempo_from = {0: USUAL_TEMPO}
    for track in midi.tracks:
        tempo_from |= {tick: m.tempo for tick, m in _timed(track) if m.type == "set_tempo"}
    # Floats hold these whole numbers exactly, so a note on a frame's edge stays on it.
    changes, tempi = np.array(sorted(tempo_from.items()), float).T
    elapsed = np.cumsum(np.diff(changes, prepend=0) * np.roll(tempi, 1))
    last = np.searchsorted(changes, ticks, side="right") - 1
    time = elapsed[last] + (ticks - changes[last]) * tempi[last]
    return np.ceil(time / (FRAME * midi.ticks_per_beat)).astype("int64")
