"""MIDI files as piano rolls, and folders of them as data sets."""

import io
import shutil

import mido
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import dlt
from dlt.data.midi import midi_file, piano_roll
from dlt.data.music import in_pieces, load_test_music


def on(note, wait=0, **more):
    return mido.Message("note_on", note=note, time=wait, **{"velocity": 64, **more})


def off(note, wait=0, **more):
    return mido.Message("note_off", note=note, time=wait, **more)


def contents(*tracks, **header):
    """At the usual tempo a tick lasts 0.1 s, so a frame is three."""
    header = {"ticks_per_beat": 5, **header}
    mido.MidiFile(tracks=list(map(mido.MidiTrack, tracks)), **header).save(file=(f := io.BytesIO()))
    return f.getvalue()


def frames_by_pitch(*tracks):
    roll = piano_roll(contents(*tracks), "tune")
    return {21 + key: np.flatnonzero(roll[:, key]).tolist() for key in set(np.nonzero(roll)[1])}


def test_a_note_fills_the_frames_that_begin_while_it_sounds():
    track = [on(60), off(60, 6), on(62, 1), off(62, 1), on(64), on(64, 5, velocity=0)]
    assert frames_by_pitch(track) == {60: [0, 1], 64: [3, 4]}


def test_a_change_of_tempo_reaches_every_track():
    slower = [mido.MetaMessage("set_tempo", tempo=1_500_000, time=3)]
    assert frames_by_pitch(slower, [on(60), off(60, 6)]) == {60: [0, 1, 2, 3]}


def test_notes_that_touch_or_share_a_pitch_across_channels_are_kept():
    assert frames_by_pitch([on(60), on(60, 3), off(60), off(60, 3)]) == {60: [0, 1]}
    both = [on(60), on(60, 3, channel=1), off(60, 3, channel=1), off(60, 3)]
    assert frames_by_pitch(both) == {60: [0, 1, 2]}


def test_drums_unclosed_notes_and_pitches_off_the_piano_are_left_out():
    track = [on(40, channel=9), on(20), on(109), on(70), on(21), on(108), off(40, 3, channel=9)]
    assert frames_by_pitch(track + list(map(off, [20, 109, 21, 108]))) == {21: [0], 108: [0]}


@settings(derandomize=True, max_examples=30, deadline=None)
@given(arrays("uint8", st.tuples(st.integers(1, 40), st.just(88)), elements=st.integers(0, 1)))
def test_a_written_roll_reads_back(roll):
    roll[-1, 0] = 1  # a file ends with its last note
    np.testing.assert_array_equal(piano_roll(midi_file(roll), "tune"), roll)
    assert mido.MidiFile(file=io.BytesIO(midi_file(roll))).length == pytest.approx(0.3 * len(roll))


def test_no_damage_to_a_file_gets_past_as_another_error():
    whole, rng = midi_file(np.eye(88)[::9]), np.random.default_rng(0)
    whole = whole[:22] + b"\x00\xff\x59\x02\x00\x00" + whole[22:]
    refused = 0
    for _ in range(500):
        damaged = np.frombuffer(whole, "uint8").copy()
        damaged[rng.integers(len(whole), size=2)] = rng.integers(256, size=2)
        try:
            piano_roll(damaged.tobytes()[: rng.choice([None, 40])], "tune.mid")
        except dlt.DltError as error:
            refused += "tune.mid" in str(error)
    assert refused > 250


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "damaged"),
        (b"X:1\nT:a tune in ABC", "no MIDI file"),
        (contents([on(60), off(60, 2**27)]), "limit"),
        (contents([on(60), off(60, 3)], type=2), "type 0 or 1"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tunes, file, cause):
    (tunes / "odd.mid").write_bytes(file)
    with pytest.raises(dlt.DltError, match=f"odd.mid.*{cause}"):
        dlt.load_music(tunes)


@pytest.fixture
def tunes(tmp_path):
    """Twelve tunes. The n-th is n + 1 frames of the n-th key."""
    (folder := tmp_path / "tunes" / "jigs").mkdir(parents=True)
    for n in range(12):
        dlt.write_midi(np.eye(88)[[n] * (n + 1)], folder / f"{n}.{'MID' if n % 2 else 'midi'}")
    (folder / "notes.txt").write_text("not music")
    (folder / "._0.midi").write_text("what macOS leaves")
    return folder.parent


def lengths(data):
    return [split.arrays[0].lengths.tolist() for split in (data.train, data.valid, data.test)]


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_whole_tunes_are_held_out_alike_from_a_folder_and_an_archive(tunes, kind):
    data = dlt.load_music(tunes, seed=3)
    assert sorted(sum(lengths(data), [])) == list(range(1, 13))
    archive = shutil.make_archive(tunes.with_name("packed"), kind, tunes)
    assert lengths(dlt.load_music(archive, seed=3)) == lengths(data)
    assert load_test_music(tunes, data.schema).arrays[0].lengths.tolist() == lengths(data)[2]


def test_folders_name_the_splits_and_a_silent_file_is_reported(tunes):
    for name, n in [("Valid", 2), ("test", 4)]:
        (tunes / name).mkdir()
        (tunes / "jigs" / f"{n}.midi").rename(tunes / name / "a.mid")
    (tunes / "drums.mid").write_bytes(contents([on(40, channel=9), off(40, 9, channel=9)]))
    data = dlt.load_music(tunes)
    assert lengths(data)[1:] == [[3], [5]]
    assert "drums.mid" in data.describe()


def test_pieces_hold_every_frame_in_order(tunes):
    data = dlt.load_music(tunes)
    pieces = in_pieces(data, 5).train.arrays[0]
    assert pieces.lengths.max() == 5
    np.testing.assert_array_equal(pieces.values, data.train.arrays[0].values)


def test_too_little_music_is_refused(tunes, tmp_path):
    with pytest.raises(dlt.DltError, match="too few tunes"):
        dlt.load_music(tunes / "jigs" / "0.midi")
    (tmp_path / "empty").mkdir()
    with pytest.raises(dlt.DltError, match="no MIDI files"):
        dlt.load_music(tmp_path / "empty")
