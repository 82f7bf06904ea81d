"""Text, gaps, ids and dates; the choice of the label; and the files that tables come in."""

import datetime
import zipfile
from itertools import cycle

import numpy as np
import pandas as pd
import pytest

import dlt


@pytest.fixture
def birds():
    rng, n = np.random.RandomState(0), 120
    y = np.arange(n) % 2
    return pd.DataFrame(
        {
            "name": [f"bird {i}x" for i in range(n)],
            "island": rng.choice(["Dream", "Biscoe's, east", None], n),
            "mass": np.where(rng.rand(n) < 0.1, np.nan, (rng.randn(n) + 4 * y).round(2)),
            "seen": [datetime.date(2024, 1, 1) + datetime.timedelta(i * i % 97) for i in range(n)],
            "ringed": rng.rand(n) < 0.5,
            "class": np.array(["gull", "tern"])[y],
        }
    )


def rows_of(data):
    return np.vstack([split.arrays[0] for split in (data.train, data.valid, data.test)])


def test_filling_and_encoding_come_from_the_training_rows(tmp_path):
    train = "size,colour,label\n" + "1,red,a\n3,Blue,b\n?,red,a\n8,blue,b\n8,,a\n" + "99,pink,b\n"
    (tmp_path / "train.csv").write_text(train)
    (tmp_path / "test.csv").write_text("label,colour,size\na,RED,NA\nb.,green,1\n")
    data = dlt.load_dataset(tmp_path)
    assert data.schema.feature_names == ["size", "colour=", "colour=blue", "colour=red"]
    sizes = np.array([1, 3, 5.5, 8, 8])
    z = (np.array([5.5, 1]) - sizes.mean()) / sizes.std()
    np.testing.assert_allclose(data.test.arrays[0], [[z[0], 0, 0, 1], [z[1], 0, 0, 0]], rtol=1e-6)
    assert data.valid.arrays[0][0, 1:].tolist() == [0, 0, 0] and data.class_names == ["a", "b"]
    assert "1 missing, filled with the training median 5.5" in data.describe()


def as_arff(frame, path):
    head = "% birds\n@RELATION birds\n" + "".join(f"@ATTRIBUTE '{c}' string\n" for c in frame)
    quoted = frame.map(lambda v: "?" if pd.isna(v) else "'" + str(v).replace("'", "\\'") + "'")
    path.write_text(head + "@DATA\n% none\n" + "\n".join(map(",".join, quoted.to_numpy())))


def as_zip(frame, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("birds/all.csv", frame.to_csv(index=False))
        archive.writestr("birds/README.txt", "Counted in 2024.")
        archive.writestr("__MACOSX/._all.csv", "\0")


DATE_FORMS = ["%d %B %Y", "%b %d, %Y", "%d.%m.%Y", "%Y/%m/%d 12:00 AM", "%Y-%m-%dT00:00:00Z"]
WRITERS = {
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "a.parquet": lambda frame, path: frame.set_axis(frame.index * 7 % 120).to_parquet(path),
    "a.arff": as_arff,
    "a.zip": as_zip,
    "a.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", na_rep="NA"),
    "a.tsv": lambda frame, path: frame.assign(
        seen=[f"{day:{form}}" for day, form in zip(frame.seen, cycle(DATE_FORMS))]
    ).to_csv(path, sep="\t", index=False),
    "a.txt": lambda frame, path: frame.assign(
        seen=[f"{day:%m/%d/%Y}" for day in frame.seen]
    ).to_csv(path, sep="\t", index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_rows_of_the_frame(tmp_path, birds, name):
    WRITERS[name](birds, tmp_path / name)
    data, expected = dlt.load_dataset(tmp_path / name), dlt.load_dataset(birds)
    assert data.schema.feature_names == expected.schema.feature_names
    assert data.schema.columns == ("island", "mass", "seen", "ringed") and data.n_features == 6
    np.testing.assert_array_equal(rows_of(data), rows_of(expected))
    assert (
        data.schema.scaling.low[2] == (datetime.date(2024, 1, 1) - datetime.date(1970, 1, 1)).days
    )


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.zip"])
def test_a_truncated_file_is_named(tmp_path, birds, name):
    WRITERS[name](birds, tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-90])
    with pytest.raises(dlt.DltError, match=f"{name} is truncated or damaged"):
        dlt.load_dataset(tmp_path / name)


@pytest.mark.parametrize(
    "name, save, message",
    [
        ("a.csv.bz2", pd.DataFrame.to_csv, "bzip2 or xz"),
        ("a.csv.xz", pd.DataFrame.to_csv, "bzip2 or xz"),
        ("a.json", lambda frame, path: frame[["mass"]].to_json(path, orient="records"), "is JSON"),
        ("a.csv", lambda frame, path: frame[["name", "class"]].to_csv(path), "ignoring column"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, birds, name, save, message):
    save(birds, tmp_path / name)
    with pytest.raises(dlt.DltError, match=message):
        dlt.load_dataset(tmp_path / name)


def test_ignore(cli, birds):
    birds.to_csv("a.csv", index=False)
    run = cli("train", "logreg", "--data", "a.csv", "--ignore", "Island", "4,5", "--no-plots")
    assert "1 features" in run.err and "column 'ringed', as asked" in run.err
    assert cli("train", "logreg", "--data", "a.csv", "--ignore", "wing").refused("no column 'wing'")


@pytest.mark.parametrize(
    "cells, message",
    [
        ([1, 2, 3] * 39 + [1, 2, "three"], "'three' is not a number"),
        ([*np.arange(50) / 7, *["unknown"] * 70], "'unknown' is not a number"),
        ([f"{i / 100}{'-' * (i % 3 == 1)}" for i in range(120)], "'0.01-' is not a number"),
        ([f"<{i}" if i % 2 else f"{i} kg" for i in range(120)], "'0 kg' is not a number"),
        ([f"{i % 40 / 4}*" for i in range(120)], r"'0.0\*' is not a number"),
        (["2024-02-28"] * 119 + ["2024-02-30"], "'2024-02-30' is not a date"),
        (["01/02/2024", "03/04/2024"] * 60, "day or the month first"),
    ],
)
def test_a_stray_word_does_not_make_categories(birds, cells, message):
    with pytest.raises(dlt.DltError, match=message):
        dlt.load_dataset(birds.assign(mass=cells))


def test_a_few_numerals_beside_a_word_are_categories(birds):
    data = dlt.load_dataset(birds[["class"]].assign(doors=[2, 3, 4, "more"] * 30))
    assert data.schema.feature_names == ["doors=2", "doors=3", "doors=4", "doors=more"]


def test_too_many_categories():
    codes = [f"c{i % 3000}" for i in range(9000)]
    with pytest.raises(dlt.DltError, match="'shop' has 3,000 different texts.*--ignore"):
        dlt.load_dataset(pd.DataFrame({"shop": codes, "label": np.arange(9000) % 2}))


def with_labels(labels):
    return pd.DataFrame({"a": np.arange(240) / 7, "label": np.resize(labels, 240)})


@pytest.mark.parametrize(
    "labels, classes",
    [
        (["1.1", "1.10", "2.1", "other"], ("1.1", "1.10", "2.1", "other")),
        (["1.1", "1.10", "2.1"], ("1.1", "1.10", "2.1")),
        (["01", "001", "010", "10"], ("001", "01", "010", "10")),
        (["1", "1.0", "2"], (1, 2)),
        (["yes", "yes.", "no", "no."], ("no", "yes")),
        (["a", "A", "none", "?"], ("A", "a", "none")),
        (list(range(40)), tuple(range(40))),
    ],
)
def test_classes(labels, classes):
    assert dlt.load_dataset(with_labels(labels)).schema.classes == classes


@pytest.mark.parametrize("labels", [np.arange(25, 300, 3), [0.5, 1.5, 2.5]])
def test_a_quantity_is_not_taken_for_classes(labels):
    with pytest.raises(dlt.DltError, match="--regression.*--no-regression"):
        dlt.load_dataset(with_labels(labels))
    assert dlt.load_dataset(with_labels(labels), regression=False).n_classes == len(labels)
    assert dlt.load_dataset(with_labels(labels), regression=True).n_classes == 0


def test_a_flag_or_a_pixel_is_not_taken_for_the_label(digits):
    i = np.arange(120)
    flagged = pd.DataFrame({"smoker": i % 2, "age": i / 7, "cost": i * 3.3})
    assert dlt.load_dataset(flagged.assign(y=i // 3)).schema.label_columns == ("y",)
    pixels = pd.DataFrame(digits[0][:120].reshape(-1, 784))
    pixels.iloc[:3, -1] = 9
    many_classes = pd.DataFrame(np.column_stack([i % 47, pixels]))
    for frame in (flagged, pixels, many_classes):
        with pytest.raises(dlt.DltError, match="--label"):
            dlt.load_dataset(frame)


@pytest.mark.parametrize("chapter", ["da", "rbm"])
def test_binary_units_take_a_table(birds, chapter):
    data = dlt.load_dataset(birds)
    experiment = dlt.Experiment(chapter, data, hidden=4, epochs=1)
    experiment.run(progress=False)
    model, train = experiment.model, experiment.data.train.arrays[0]
    assert set(train.min(axis=0)) == {0} and set(train.max(axis=0)) == {1}
    np.testing.assert_array_equal(model.encode(data.test), model.encode(experiment.data.test))
    prepared = model.prepare(birds.assign(mass=1e6))
    assert set(prepared[:, 3]) == {1}
    assert sorted(map(tuple, model.prepare(birds))) == sorted(map(tuple, rows_of(experiment.data)))
