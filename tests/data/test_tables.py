import csv
import io

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dlt
from dlt.data.formats.cells import read_numbers
from dlt.data.formats.delimited import read_delimited


def contents(data):
    splits = (data.train, data.valid, data.test)
    return data.class_names, [array.tolist() for split in splits for array in split.arrays]


def numbered(rows, name, numbers):
    return [[*name, *rows[0]], *([n, *row] for n, row in zip(numbers, rows[1:], strict=False))]


def commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


def grouped(rows):
    return [rows[0], *([a, b, f"{float(c):,.4f}", kind] for a, b, c, kind in rows[1:])]


def one_hot(rows):
    kinds = ["cat", "dog", "émeu"]
    body = ([*row[:3], *(row[3] == kind for kind in kinds)] for row in rows[1:])
    return [[*rows[0][:3], *(f"kind_{kind}" for kind in kinds)], *body]


FORMS = {
    "semicolons and decimal commas": (commas, {"delimiter": ";"}),
    "decimal commas, no header": (lambda rows: commas(rows[1:]), {"delimiter": ";"}),
    "quoted decimal commas": (commas, {}),
    "thousands separators": (grouped, {}),
    "tabs": (list, {"delimiter": "\t"}),
    "spaces": (list, {"delimiter": " "}),
    "BOM": (list, {"encoding": "utf-8-sig"}),
    "BOM, no header": (lambda rows: rows[1:], {"encoding": "utf-8-sig"}),
    "UTF-16": (list, {"encoding": "utf-16", "delimiter": "\t"}),
    "Windows": (list, {"encoding": "cp1252", "lineterminator": "\r\n"}),
    "all quoted": (list, {"quoting": csv.QUOTE_ALL}),
    "blank lines": (lambda rows: [[], *rows[:9], [], [""] * 4, *rows[9:], []], {}),
    "title": (lambda rows: [["Survey of 2024"], [], *rows], {}),
    "padded title": (lambda rows: [["Survey", "", "", ""], *rows], {}),
    "title, no header": (lambda rows: [["Survey"], *rows[1:]], {}),
    "no header": (lambda rows: rows[1:], {}),
    "numbers for a header": (lambda rows: [range(4), *rows[1:]], {}),
    "label first": (lambda rows: [[row[3], *row[:3]] for row in rows], {}),
    "one-hot labels": (one_hot, {}),
    "trailing delimiter": (lambda rows: [[*row, ""] for row in rows], {}),
    "some trailing delimiters": (lambda rows: [r + [""] * (i % 3) for i, r in enumerate(rows)], {}),
    "pandas index": (lambda rows: numbered(rows, [""], range(150)), {}),
    "index saved twice": (
        lambda rows: numbered(numbered(rows, ["Unnamed: 0"], range(150)), [""], range(150)),
        {},
    ),
    "R row names": (lambda rows: numbered(rows, [], range(1, 151)), {}),
    "named index": (lambda rows: numbered(rows, ["Specimen"], range(1001, 1151)), {}),
    "sparse ids": (lambda rows: numbered(rows, ["AnimalId"], range(0, 1500, 7)), {}),
    "ids, and a row of units": (
        lambda rows: numbered([rows[0], ["-"] * 3 + [""], *rows[1:]], ["No"], ["", *range(150)]),
        {},
    ),
    "index, no header": (lambda rows: numbered(rows, [""], range(0, 1500, 7))[1:], {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_tables_as_people_save_them(animals, write, form):
    change, dialect = FORMS[form]
    data = dlt.load_dataset(write(change(animals), "saved.csv", **dialect))
    assert contents(data) == contents(dlt.load_dataset(write(animals)))
    assert data.n_features == 3 and data.class_names == ["cat", "dog", "émeu"]


@pytest.mark.parametrize("seed", range(3))
def test_a_small_sorted_table_matches_scikit_learn_by_default(animals, write, cli, seed):
    path = write(animals)
    error = cli("train", "logreg", "--data", path, "--seed", seed, "--json", "--no-plots").json
    data = dlt.load_dataset(path, seed=seed)
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(*data.train.arrays)
    assert error["test_error"] <= 1 - peer.score(*data.test.arrays) + 0.03


def test_pixel_columns_are_images_that_lenet_trains_on(digits, write, cli):
    x, y = digits
    rows = np.column_stack([y, x.reshape(-1, 784)])[:200].tolist()
    for table in (rows, [["label", *(f"pixel{i}" for i in range(784))], *rows]):
        data = dlt.load_dataset(write(table))
        assert (data.image_shape, data.n_classes) == ((1, 28, 28), 10)
        assert data.train.value_range == (0, 255 / 256) and data.schema.handwriting
    run = cli("train", "lenet", "--data", "table.csv", "--epochs", 3, "--json", "--no-plots")
    assert run.json["test_error"] < 0.6 and "1×28×28 images" in run.err


@pytest.mark.parametrize(
    "row, column, cell, message",
    [
        (7, 1, "1e300", "row 8, column 'tail': '1e300' is too large"),
        (7, 1, "inf", "row 8, column 'tail': 'inf' is not a number"),
        (1, 2, "heavy", "row 2, column 'body mass': 'heavy' is not a number"),
        (90, 0, "1_0", "row 91, column 'ear': '1_0' is not"),
        (90, 0, "0,5", "row 91, column 'ear': '0,5' is not"),
        (7, 3, "Cat", "row 8, column 'kind': 'Cat' is elsewhere spelt 'cat'"),
        (150, 3, "Total", "row 151, column 'kind': no other row has the class 'Total'"),
        (0, 1, "ear", "more than one column named 'ear'"),
    ],
)
def test_a_bad_cell_is_named(animals, write, row, column, cell, message):
    animals[row][column] = cell
    with pytest.raises(dlt.DltError, match=message):
        dlt.load_dataset(write(animals))


def test_a_bad_first_row_is_not_taken_for_a_header(animals, write):
    animals[1][0] = "big"
    with pytest.raises(dlt.DltError, match="row 1, column 1: 'big' is not a number"):
        dlt.load_dataset(write(animals[1:]))


def test_other_bad_tables(animals, write):
    for rows, message in [
        (animals[:51], "single class 'cat'"),
        (animals[:1], "no rows of data"),
        ([*animals, ["1", "2"]], "row 152 has 2 cells, where others have 4"),
        ([row[:3] for row in animals], "none is plainly a label"),
    ]:
        with pytest.raises(dlt.DltError, match=message):
            dlt.load_dataset(write(rows))


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_lone_quote_does_not_swallow_the_rows_below(tmp_path, delimiter):
    notes = ['"tall', "short", 'said "no" twice', '6" wide'] * 6
    rows = [f"{'ab'[i % 2]}{delimiter}{i / 7}{delimiter}{note}" for i, note in enumerate(notes)]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    data = dlt.load_dataset(tmp_path / "a.csv", label="1")
    assert len(data.train) + len(data.valid) + len(data.test) == 24
    assert set(data.schema.features[1].categories) == set(notes)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    st.lists(st.sampled_from([[], ["Survey"], ["Two\nlines"], ['6" pipes']]), max_size=3),
    st.lists(st.sampled_from(["a", "b c", "d,e", 'f"g', "h\ni", "j; k"]), min_size=5, max_size=9),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(",;\t|"),
)
def test_the_cells_read_are_those_written(titles, notes, ending, delimiter):
    rows = [[f"{i}", note, f"{i % 2}"] for i, note in enumerate(notes)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending)
    writer.writerows([*titles, ["size", "note", "label"], *rows])
    table = read_delimited(text.getvalue().encode, "a table", None)
    assert [list(row) for row in zip(*(c.to_pylist() for c in table.columns), strict=True)] == rows
    assert table.names == ["size", "note", "label"] and table.line(1) == len(titles) + 3


@pytest.mark.parametrize(
    "text, row",
    [
        ("East Coast\t\t5\t1\nNorth\t7\t6\t0\n", ["East Coast", "", "5", "1"]),
        ('18.0   8   307.0\t"chevy malibu"\n', ["18.0", "8", "307.0", "chevy malibu"]),
        ("15.2\t14.8\t\t1\n" + "14.1\t13.2\t2\n" * 4, ["15.2", "14.8", "1"]),
        ("a\tphone\tlabel\n" + "1\t0171 2345\tyes\n" * 60, ["1", "0171 2345", "yes"]),
        ("5,1 3,5 1\n", ["5,1", "3,5", "1"]),
    ],
)
def test_tabs_and_spaces_are_told_apart(text, row):
    table = read_delimited((text * 5).encode, "a table", None)
    assert [column[0].as_py() for column in table.columns] == row


def test_an_ambiguous_separator_is_not_guessed(write):
    rows = [["mass", "kind"], *([f"{i + 1}.250", "ab"[i % 2]] for i in range(20))]
    with pytest.raises(
        dlt.DltError, match="row 2, column 'mass': '1.250' could have a decimal mark"
    ):
        dlt.load_dataset(write(rows, delimiter=";"))


@pytest.mark.parametrize("name", ["−1°", "μ", "猫", "кот", "é", "€"])
def test_utf_8_is_never_taken_for_another_encoding(write, name):
    rows = [["mass", "kind"], *([f"−{i}.5", [name, "b"][i % 2]] for i in range(12))]
    assert dlt.load_dataset(write(rows)).class_names == ["b", name]


def test_choosing_the_label(write):
    path = write([["legs", "mass", "sick"], *([i % 3, i / 7, i % 2] for i in range(30))])
    with pytest.raises(dlt.DltError, match="could be column 'legs' or column 'sick'.*--label"):
        dlt.load_dataset(path)
    with pytest.raises(dlt.DltError, match="no column 'age'; its columns are 'legs', 'mass'"):
        dlt.load_dataset(path, label="age")
    assert dlt.load_dataset(path, label="Sick").schema.columns == ("legs", "mass")
    assert dlt.load_dataset(path, label="1").schema.columns == ("mass", "sick")
    unlabelled = dlt.load_dataset(path, label="none")
    assert (unlabelled.n_features, unlabelled.n_classes, unlabelled.train.y) == (3, 0, None)


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(-1e12, 1e12), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]))
def test_numbers_survive_any_national_spelling(value, marks):
    text = f"{value:,.3f}".translate(str.maketrans(",.", marks))
    assert read_numbers(pa.array([text]), marks[1])[0] == float(f"{value:.3f}")
