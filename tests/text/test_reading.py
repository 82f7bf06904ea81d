"""Texts and CoNLL files as people save them."""

import gzip
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

import dlt
from dlt.data.text.words import words_of

REVIEWS = [
    (f'Film {i}: "{"bad" if i % 3 else "good"}", café; so', "neg" if i % 3 else "pos")
    for i in range(24)
]
SENTENCES = [
    [("to", "O"), ("Köln" if i % 2 else "#", "B-to"), *[("now", "I-to")] * (i % 3)]
    for i in range(18)
]


def contents(data):
    """Every row of a data set in its own words, in order."""
    words, classes = np.array(data.schema.vocabulary), np.array(data.class_names)
    splits = data.train, data.valid, data.test
    pairs = (pair for split in splits for pair in zip(*split.arrays, strict=True))
    return sorted((words[x].tolist(), classes[y].tolist()) for x, y in pairs)


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It’s GREAT!<br /><br />(10/10)", "it's great ! ( 10 / 10 )"),
        ("Cafe\u0301\x85'naïve'", "café ' naïve '"),
        ("很好 नमस्ते😀", "很 好 नमस्ते 😀"),
    ],
)
def test_words(text, words):
    assert words_of(text) == words.split()


FRAME = pd.DataFrame(REVIEWS, columns=["body", "mood"])
TABLES = {
    "excel.csv": lambda path: FRAME.to_csv(path, sep=";", encoding="cp1252"),
    "more.csv": lambda path: FRAME.assign(id=range(24), site="a b").to_csv(path, index=False),
    "bare.tsv": lambda path: write(path, "".join(f"{y}\t{x}\n" for x, y in REVIEWS)),
    "book.xlsx": FRAME.to_excel,
    "table.parquet": FRAME.to_parquet,
}


@pytest.mark.parametrize("name", TABLES)
def test_any_table_gives_the_plain_ones_texts(tmp_path, name):
    FRAME.to_csv(tmp_path / "plain.csv", index=False)
    TABLES[name](tmp_path / name)
    plain, data = dlt.load_texts(tmp_path / "plain.csv"), dlt.load_texts(tmp_path / name)
    assert contents(data) == contents(plain) and len(contents(data)) == 24
    assert (["film", "<UNK>", ":", '"', "good", '"', ",", "café", ";", "so"], "pos") in contents(
        data
    )
    held_out = dlt.load_test_texts(tmp_path / name, plain.schema)
    assert held_out.arrays[0].values.tolist() == plain.test.arrays[0].values.tolist()


@pytest.mark.parametrize("archive", [None, "gztar", "zip"])
def test_imdb_as_it_is_downloaded(tmp_path, archive):
    root = tmp_path / "download" / "aclImdb"
    for i, (text, label) in enumerate(REVIEWS):
        write(root / ("train" if i < 18 else "test") / label / f"{i}_7.txt", text)
    for loose in ("README", "imdb.vocab", "train/urls_pos.txt", "train/unsup/0_0.txt"):
        write(root / loose, "stray")
    data = dlt.load_texts(shutil.make_archive(root, archive, root.parent) if archive else root)
    assert (len(data.train), len(data.valid), len(data.test)) == (15, 3, 6)
    assert data.class_names == ["neg", "pos"] and "stray" not in data.schema.vocabulary
    assert len(dlt.load_test_texts(root / "test", data.schema)) == 6


def conll(line, sentences=SENTENCES, before="", end="\n"):
    rows = ([line.format(i=i, w=w, t=t) for i, (w, t) in enumerate(s, start=1)] for s in sentences)
    return (2 * end).join(before + end.join(lines) for lines in rows)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("-DOCSTART- -X- -X- O\n\n" + conll("{w} NN I-NP {t}"), "latin1"),
        (conll("{w}\t{t}\t", end="\r\n").replace("\r\n\r\n", "\r\n \r\n\t\r\n"), "utf-8-sig"),
        (conll("{t}\t{w}"), "utf-16"),
        (conll("{w} _ _ {t}", before="# id 7 domain=en\n"), "utf-8"),
        (
            conll("{i}\t{w}\t_\t{t}" + "\t_" * 6, before="# text = a\n1-2" + "\t_" * 9 + "\n"),
            "utf-8",
        ),
    ],
    ids=["2003", "windows", "tag first", "comments", "CoNLL-U"],
)
def test_any_conll_file_gives_its_sentences(tmp_path, text, encoding):
    data = dlt.load_tagged(write(tmp_path / "data.txt", text, encoding))
    assert contents(data) == sorted(tuple(map(list, zip(*s, strict=True))) for s in SENTENCES)


@pytest.mark.parametrize("names", ["eng.train eng.testa eng.testb", "train.txt dev.txt test.txt"])
def test_a_folder_of_conll_files_brings_its_splits(tmp_path, names):
    for name, count in zip(names.split(), (9, 5, 3), strict=True):
        write(tmp_path / name, conll("{w} {t} X", SENTENCES[:count]))
    write(tmp_path / "README", "The data\nof a shared task")
    data = dlt.load_tagged(tmp_path, label="2")
    assert (len(data.train), len(data.valid), len(data.test)) == (9, 5, 3)
    assert len(dlt.load_test_texts(tmp_path, data.schema)) == 3  # by the column that was saved


def test_the_atis_pickle_keeps_its_numbers(tmp_path):
    x, y = ([np.array(row, "int32") for row in rows] for rows in ([[2, 0], [1]], [[0, 1], [1]]))
    names = {"words2idx": {"to": 2, "<UNK>": 1, "DIGIT": 0}, "labels2idx": {"O": 0, "B-n": 1}}
    path = tmp_path / "atis.fold0.pkl.gz"
    path.write_bytes(gzip.compress(pickle.dumps((*[(x, x, y)] * 3, names), 2)))
    data = dlt.load_tagged(path)
    assert [array.values.tolist() for array in data.test.arrays] == [[2, 0, 1], [0, 1, 1]]
    assert (data.schema.vocabulary, data.class_names) == (("DIGIT", "<UNK>", "to"), ["O", "B-n"])
    path.write_bytes(pickle.dumps((*[(x, x, y)] * 3, print)))
    with pytest.raises(dlt.DltError, match="atis.fold0.pkl.gz is refused"):
        dlt.load_tagged(path)


ROWS = "text,label\n" + "a good one,pos\na bad one,neg\n" * 6
WORDS = conll("{w} {t}")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.csv": ROWS + " ,pos\n"}, r"a.csv, row 14, column 'text' is an empty text"),
        ({"pos/a.txt": "good", "neg/b.txt": "\n"}, r"b.txt is an empty text"),
        ({"pos/a.txt": "good", "neg/b.png": "\0\0"}, r"b.png is not a text file"),
        ({"pos/a.txt": "good", "neg/b.txt": "a " * 500_001}, r"b.txt has 500,001 words"),
        ({"pos/a.txt": "good", "neg/b.txt": "bad"}, "too few texts"),
        ({"pos.txt": "good", "neg.txt": "bad"}, "neither a table nor a folder"),
        ({"a.csv": "text,u,v\n" + "a b,1,x\nb c,2,y\n" * 6}, "could be column 'u' or column 'v'"),
        ({"a.csv": "x,label\n" + "1.5,yes\n2,no\n" * 6}, "a.csv has no column of texts"),
        ({"a.conll": WORDS.replace("now I-to", "now", 1)}, r"a.conll, line 6 has 1 column"),
        ({"a.conll": WORDS.replace("to O", "to 0", 1)}, r"a.conll, line 1 has the tag '0'"),
        ({"a.conll": "\n\n"}, "a.conll holds no sentences"),
    ],
)
def test_bad_input_is_named(tmp_path, files, cause):
    for name, text in files.items():
        write(tmp_path / name, text)
    with pytest.raises(dlt.DltError, match=cause):
        (dlt.load_tagged if "a.conll" in files else dlt.load_texts)(tmp_path)
