"""The two chapters from end to end, on small data whose answers are plain."""

import csv
import io
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import dlt
from dlt.cli.main import main
from dlt.training.descent import MinibatchDescent

MOODS = {"neg": ["dull", "awful", "weak"], "pos": ["great", "lovely", "fine"]}
FILLERS, CITIES = ["the", "film", "was", "so", "plot"], ["Paris", "Rome", "New York", "Oslo"]
OPTIONS = {"lstm": ["--epochs", 6], "slu": ["--epochs", 6, "--hidden", 50, "--window", 5]}


def review(rng):
    mood = rng.choice(list(MOODS))
    words = [*rng.choice(FILLERS, rng.randint(4)), rng.choice(MOODS[mood])]
    return f"{' '.join(rng.permutation(words))},{mood}\n"


def journey(rng):
    lines = ["fly O"] * rng.randint(2)
    for way in rng.permutation(["from", "to"])[: rng.randint(1, 3)]:
        city = zip(rng.choice(CITIES).split(), "BI", strict=False)
        lines += [f"{way} O", *(f"{word} {place}-{way}" for word, place in city)]
    return "\n".join(lines) + "\n\n"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """For each chapter: its `data`, the `command` that trains on it, and that run's folder."""
    rng, folder, found = np.random.RandomState(0), tmp_path_factory.mktemp("text"), {}
    for chapter, name, row in [("lstm", "reviews.csv", review), ("slu", "trips.txt", journey)]:
        (data := folder / name).write_text("".join(row(rng) for _ in range(150)))
        command, out = ["train", chapter, "--data", data, *OPTIONS[chapter]], folder / chapter
        assert main([*map(str, command), "--out", str(out)]) == 0
        found[chapter] = SimpleNamespace(data=data, command=command, out=out)
    return SimpleNamespace(**found)


def test_runs_learn_and_draw(runs, cli):
    for run, pictures in [(runs.lstm, 3), (runs.slu, 3)]:
        result = cli("evaluate", run.out, "--data", run.data, "--json").json
        assert result["metrics"]["test"]["f1"] == 1 and result["rows"] in (25, 26)
        assert len(list(run.out.glob("*.png"))) == pictures


@pytest.mark.parametrize("chapter", OPTIONS)
def test_an_interrupted_run_resumes_exactly(runs, cli, monkeypatch, chapter):
    run, take_steps = getattr(runs, chapter), MinibatchDescent.take_steps

    def interrupted(self, first, *others):
        if first == 2 * self.steps_per_epoch:
            raise KeyboardInterrupt
        return take_steps(self, first, *others)

    with monkeypatch.context() as patch:
        patch.setattr(MinibatchDescent, "take_steps", interrupted)
        assert cli(*run.command, "--out", "again", "--no-plots").status == 130
    history = cli(*run.command, "--out", "again", "--no-plots", "--resume", "--json").json[
        "history"
    ]
    expected = pd.read_csv(run.out / "history.csv", converters={"cost": float})
    assert [record["cost"] for record in history] == expected["cost"].tolist()


def test_one_text_has_one_answer_however_it_is_given(runs, cli, tmp_path):
    texts = ["GREAT", "the zzz plot was awful, so awful!", "+fine film " * 9]
    model = dlt.load(runs.lstm.out)
    assert model.predict(texts).tolist() == ["pos", "neg", "pos"]
    expected = [model.predict_proba(text)[0, 1] for text in texts]
    assert model.predict_proba(pd.Series(texts[::-1]))[::-1, 1] == pytest.approx(expected, 1e-4)

    (tmp_path / "each").mkdir()
    for number, text in enumerate(texts):
        (tmp_path / "each" / f"{number}.txt").write_text(text)
    (tmp_path / "lines.txt").write_text("\n\n".join(texts))
    pd.Series(texts).to_csv("bare.csv", header=False, index=False)
    pd.DataFrame({"comment": texts}).to_excel("book.xlsx")
    for inputs in [texts, ["each"], ["lines.txt", "--lines"], ["bare.csv"], ["book.xlsx"]]:
        table = cli("predict", runs.lstm.out, *inputs, "--out", "-").out
        rows = list(csv.DictReader(io.StringIO(table)))
        assert [float(row["p(pos)"]) for row in rows] == pytest.approx(expected, 1e-4)
        assert not rows[2]["input"].startswith("+")
    assert cli("predict", runs.lstm.out, "so dull").out.startswith("so dull\tneg\t")


def test_each_word_gets_a_tag(runs, cli, tmp_path):
    sentence, tags = "Fly to New York, from Oslo.", ["O", "O", "B-to", "I-to", "O", "B-from"]
    found = dlt.load(runs.slu.out).predict([sentence, "to", sentence.split()])
    assert [row.tolist() for row in found] == [tags, ["O"], tags]
    printed = "".join(f"{word}\t{tag}\n" for word, tag in zip(sentence.split(), tags, strict=True))
    (tmp_path / "lines.txt").write_text(f"{sentence}\nto\n")
    (tmp_path / "columns.txt").write_text(f"{printed}\nto\tO\n")
    (tmp_path / "words.txt").write_text(sentence.replace(" ", "\n") + "\n\nto\n")
    for inputs in [[sentence, "to"], ["lines.txt"], ["columns.txt"], ["words.txt"]]:
        assert cli("predict", runs.slu.out, *inputs).out == f"{printed}\nto\tO\n\n"


def test_a_very_long_text_pads_no_others(runs):
    model, texts = dlt.load(runs.lstm.out), ["so awful " * 50_000, *["great"] * 63]
    tracemalloc.start()
    labels = model.predict(texts).tolist()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert labels == ["neg", *["pos"] * 63] and peak < 500e6


def test_mistakes_are_refused_with_the_cause(runs, cli, tmp_path):
    (tmp_path / "blank.txt").write_text(" \n")
    for run in (runs.lstm, runs.slu):
        assert cli("predict", run.out, "fine", "blank.txt").refused("blank.txt", "empty text")
        assert cli("predict", run.out, "").refused("empty text")
        assert cli("predict", run.out, "mistyped.txt").refused("mistyped.txt does not exist")
        with pytest.raises(dlt.DltError, match="row 1 of the input is an empty text"):
            dlt.load(run.out).predict(["to", None])
    with pytest.raises(dlt.DltError, match="another vocabulary"):
        dlt.evaluate(dlt.load(runs.slu.out), dlt.load_texts(runs.lstm.data).test)


def test_the_published_recipe_keeps_short_reviews_and_your_own_keeps_all(tmp_path):
    rows = (f"{'so ' * n}w{n},{n % 2}\n" for n in range(60, 180))  # 39 have under 100 words
    (tmp_path / "texts.csv").write_text("".join(rows))
    data = dlt.load_texts(tmp_path / "texts.csv")
    assert len(dlt.Experiment("lstm", data).data.train) == len(data.train) == 84
    published = dlt.Experiment("lstm", dlt.Dataset(**vars(data) | {"builtin": True}), words=9).data
    short = sum(np.sum(split.arrays[0].lengths < 100) for split in (data.train, data.valid))
    assert (len(published.train), len(published.valid)) == (short - 2, 2)
    assert len(published.test) == 20 and published.test.value_range == (0, 1)
    assert len(published.schema.vocabulary) == 9
