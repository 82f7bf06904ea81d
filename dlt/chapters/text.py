"""The chapters on words: a label for a text, and a tag for each word of a sentence."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from dlt.chapters.chapter import SUPERVISED, Settings, Setup, chapter, classification, only
from dlt.chapters.settings import FEW_ROWS, TUNING
from dlt.data.downloads import ATIS, IMDB
from dlt.errors import DltError, one_of, whole_number

if TYPE_CHECKING:
    from dlt.data.dataset import Dataset

VALIDATION_SHARE = 0.05  # of the short reviews, in the published experiment
MANY_TEXTS, MANY_WORDS = 5000, 200_000
FEW_ROWS_STEPS = 300  # where the validation rows are too few to stop by


def _for_own_texts(data: "Dataset", given: Settings) -> Settings:
    """All the rows; and under Adam, a network that learns from single words before their order."""
    from dlt.data.sequences import STEPS_AT_ONCE

    lengths, many = data.train.arrays[0].lengths, len(data.train) >= MANY_TEXTS
    batch_size = min(32 if many else 16, math.ceil(STEPS_AT_ONCE / lengths.mean()))
    own: Settings = dict(max_length=None, batch_size=batch_size)
    own["by_length"] = bool(lengths.sum() >= MANY_WORDS)
    if given.get("optimizer", "adam") != "adam":
        return own
    own |= dict(words=20_000, hidden=[64], optimizer="adam", patience=1000)
    own["learning_rate"], own["recurrent_share"] = (0.01, 0.01) if many else (0.03, 0.001)
    if len(lengths) < FEW_ROWS and not given.keys() & TUNING:
        own |= dict(patience=None, epochs=math.ceil(FEW_ROWS_STEPS * batch_size / len(lengths)))
    return own


def _chosen_texts(s: Settings, data: "Dataset") -> "Dataset":
    """The commonest words, and the training texts that are short enough."""
    import numpy as np

    from dlt.data.sequences import Sequences
    from dlt.data.split import Split
    from dlt.data.text.loading import with_commonest_words

    data = with_commonest_words(data, s["words"])
    notes = [*data.notes, f"a vocabulary of {len(data.schema.vocabulary):,} words"]
    if s["max_length"] is None:
        return replace(data, notes=tuple(notes))
    limit = whole_number("the greatest length", s["max_length"], least=2)
    # The tutorial drops the long reviews first, and then takes its validation rows from the rest.
    pool = [data.train, data.valid] if data.builtin else [data.train]
    short = [
        pair for split in pool for pair in zip(*split.arrays, strict=True) if len(pair[0]) < limit
    ]
    if len({label for _, label in short}) < 2:
        raise DltError(f"--max-length {limit} leaves too few of the texts in {data.name}")
    n_valid = math.ceil(VALIDATION_SHARE * len(short)) if data.builtin else 0
    order = np.random.RandomState(s["seed"]).permutation(len(short))

    def split(rows: np.ndarray, like: Split) -> Split:
        x, y = zip(*(short[row] for row in rows), strict=True)
        return Split(Sequences(x), y, name=like.name)

    train, valid = split(order[n_valid:], data.train), data.valid
    notes.append(f"leaving out {sum(map(len, pool)) - len(short):,} texts of {limit} words or more")
    if n_valid:
        valid = split(order[:n_valid], data.valid)
        notes.append(f"{VALIDATION_SHARE:.0%} of the rest validate, in place of that sixth")
    return replace(data, train=train, valid=valid, notes=tuple(notes))


@chapter(
    "lstm", "LSTM that labels texts",
    SUPERVISED | dict(
        words=10_000, max_length=100, hidden=[128], dropout=0.5, seed=123, optimizer="adadelta",
        learning_rate=1.0, recurrent_share=None, batch_size=16, shuffle=True, by_length=False,
        epochs=100, patience=5000,
    ),
    ("confusion", "telling_words"),
    medium="texts", download=IMDB, select=_chosen_texts, for_own_data=_for_own_texts,
)  # fmt: skip
def lstm(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.lstm import LSTMClassifier
    from dlt.training.updates import UPDATE_RULES, slowed

    sizes = len(data.schema.vocabulary), data.n_classes, only("hidden", s)
    model = LSTMClassifier(*sizes, s["dropout"], s["seed"])
    loop = {"by_length": s["by_length"]}
    if s["recurrent_share"] is not None:
        rule = UPDATE_RULES[one_of("an optimizer with two rates", s["optimizer"], UPDATE_RULES)]
        loop["optimizer"] = slowed(rule, model.layers[1].params, s["recurrent_share"])
    return replace(classification(model, s, data), loop=loop)


def _for_own_sentences(data: "Dataset", given: Settings) -> Settings:
    from dlt.metrics import mark_chunks

    changes: Settings = {} if mark_chunks(data.class_names) else {"metric": "error"}
    if len(data.train) < FEW_ROWS and not given.keys() & {"optimizer", "learning_rate"}:
        changes |= {"optimizer": "adam", "learning_rate": 0.003}  # SGD has too few steps
    return changes


@chapter(
    "slu", "recurrent network that tags words",
    SUPERVISED | dict(
        embedding=50, window=7, hidden=[200], seed=345, learning_rate=0.0970806646812754,
        batch_size=1, shuffle=True, epochs=60, patience=None, plateau=10, metric="f1",
    ),
    ("tagged_sentences", "chunk_scores"),
    medium="tagged", download=ATIS, for_own_data=_for_own_sentences, patience_epochs=60,
)  # fmt: skip
def slu(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.slu import ElmanTagger
    from dlt.training.schedules import Plateau

    sizes = s["embedding"], s["window"], only("hidden", s)
    model = ElmanTagger(len(data.schema.vocabulary), data.n_classes, *sizes, s["seed"])
    plateau = s["plateau"] and Plateau(s["plateau"], back_to_best=s["patience"] is not None)
    return replace(classification(model, s, data), loop={"plateau": plateau})
