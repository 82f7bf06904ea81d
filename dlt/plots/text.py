"""Pictures of models that read words."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dlt import metrics
from dlt.data.sequences import Sequences
from dlt.data.split import Split
from dlt.errors import DltError
from dlt.figures import axes
from dlt.model import ClassificationModel
from dlt.plots.drawing import MOST_NAMES, name_ticks, short

WORDS_TRIED, CLASSES_SHOWN, ROWS_SHOWN, LETTERS_ACROSS = 1000, 6, 10, 100
LETTERING: dict[str, Any] = {
    "family": "monospace",
    "size": 7,
    "parse_math": False,
    "in_layout": False,
}


def telling_words(model: ClassificationModel, split: Split, ax: Axes | None = None) -> Axes:
    """For each class, the common words of `split` that raise its score most, as texts alone."""
    vocabulary, classes = _names(model)
    counts = np.bincount(split.arrays[0].values)
    words = np.argsort(-counts, kind="stable")[: min(WORDS_TRIED, np.count_nonzero(counts))]
    scores = np.log(model.predict_proba(Sequences(words[:, None])) + 1e-30)
    scores -= scores.mean(axis=1, keepdims=True)
    scores -= np.median(scores, axis=0)
    ax, names, shown = axes(ax), list[str](), classes[:CLASSES_SHOWN]
    for k in range(len(shown)):
        best = np.argsort(-scores[:, k])[: min(24, len(words)) // len(shown)]
        ax.barh(len(names) + np.arange(len(best)), scores[best, k])
        names += [short(vocabulary[word]) for word in words[best]]
    name_ticks(ax, down=names)
    for text in ax.legend(ax.containers, list(map(short, shown))).get_texts():
        text.set_parse_math(False)
    ax.set(xlabel="the class's score, above that for a middling word", ylim=(len(names), -1))
    return ax


def tagged_sentences(model: ClassificationModel, split: Split, ax: Axes | None = None) -> Axes:
    """The first sentences with their predicted tags. A wrong one is red, above the right one."""
    (vocabulary, tags), (x, y), ax = _names(model), split.arrays, axes(ax)
    x, row = x.take(np.arange(min(ROWS_SHOWN, len(x)))), 0.0
    for words, labels, p in zip(x, y, model.predict_proba(x), strict=False):
        at = 0
        for word, true, guess in zip(words, labels, p.argmax(axis=1), strict=True):
            below = [tags[guess]] if guess == true else [tags[guess], tags[true]]
            lines = [short(vocabulary[word]), *([] if below == ["O"] else below)]
            if at + (width := max(map(len, lines))) > LETTERS_ACROSS:
                at, row = 2, row + 0.8
            if row > ROWS_SHOWN - 1:
                break
            colours = "black", "tab:blue" if guess == true else "tab:red", "tab:green"
            for line, (text, colour) in enumerate(zip(lines, colours, strict=False)):
                ax.text(at, row + line / 4, text, color=colour, **LETTERING)
            at += width + 1
        row += 1
    ax.set(xlim=(0, LETTERS_ACROSS), ylim=(ROWS_SHOWN, -0.3))
    ax.set_axis_off()
    return ax


def chunk_scores(model: ClassificationModel, split: Split, ax: Axes | None = None) -> Axes:
    """F1 for each of the commonest kinds of chunk; or for each tag, if they mark no chunks."""
    tags, y, ax = _names(model)[1], split.arrays[1], axes(ax)
    guesses = Sequences.cut(np.asarray(model.predict_proba(split)).argmax(axis=1), y.lengths)
    tags = tags if metrics.mark_chunks(tags) else [f"S-{tag}" for tag in tags]
    true, guessed = metrics.chunks(y, tags), metrics.chunks(guesses, tags)
    n_true, n_guessed, hits = (Counter(c[2] for c in cs) for cs in (true, guessed, true & guessed))
    kinds = sorted(n_true, key=lambda kind: (-n_true[kind], kind))[:MOST_NAMES]
    ax.barh(range(len(kinds)), [200 * hits[k] / (n_true[k] + n_guessed[k]) for k in kinds])
    name_ticks(ax, down=[f"{kind:.32} ({n_true[kind]:,})" for kind in kinds])
    ax.tick_params(axis="y", labelsize=8)
    ax.set(xlabel="F1, in %", xlim=(0, 100), ylim=(len(kinds), -1))
    return ax


def _names(model: ClassificationModel) -> tuple[tuple[str, ...], list[str]]:
    if not (model.schema and model.schema.vocabulary):
        raise DltError("the model has no vocabulary; train it on dlt.load_texts or dlt.load_tagged")
    return model.schema.vocabulary, model.schema.class_names
