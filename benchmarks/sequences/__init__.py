"""The chapters on sequences: their cases, and the data and weights that all contenders share.

The real data may not ship, so rows are drawn with about its lengths and its frequencies of words.
"""

from dataclasses import replace

import numpy as np

from benchmarks.cases import Case

WINDOW = 7
Row = tuple[np.ndarray, np.ndarray]  # a sequence, and its label or labels

# In `hidden`: the words, the classes, the mean length, and the sizes of an embedding and a state.
lstm = Case("lstm", 1.0, 16, 2000, 4, 2000, "sequences", (10_000, 2, 70, 128, 128))
lstm = replace(lstm, optimizer="adadelta", tolerance=0.01, jax="jit/2")
slu = Case("slu", 0.097, 1, 3983, 4, 3983, "sequences", (572, 127, 11, 50, 200))
slu = replace(slu, tolerance=0.01, torch="eager/1", jax="jit/1 scan/1")
# In `hidden`: the keys, and the hidden and recurrent units.
rnnrbm = Case("rnnrbm", 0.001, 1, 400, 4, 1912, "sequences", (88, 150, 100), gibbs_steps=15)
rnnrbm = replace(rnnrbm, tolerance=0.02, torch="eager/1 eager/2", jax="jit/1 jit/2")
SEQUENCES = {
    "lstm-reviews": lstm,
    "slu": slu,
    "rnnrbm": rnnrbm,
    "lstm-long-texts": replace(
        lstm, optimizer="adam", rate=0.003, batch=32, rows=512, hidden=(20_000, 5, 270, 64, 64)
    ),
    "slu-news": replace(slu, rows=1000, hidden=(12_000, 9, 15, 50, 200)),
    "rnnrbm-larger": replace(rnnrbm, rows=100, hidden=(88, 400, 250), gibbs_steps=5),
}


def rows(case: Case) -> list[Row]:
    """Words of Zipf's frequencies, with labels that follow from them; or piano rolls."""
    if case.model == "rnnrbm":
        return _piano_rolls(case)
    rng, (words, classes, mean, *_) = np.random.RandomState(1), case.hidden
    lengths = 1 + rng.gamma(6, (mean - 1) / 6, case.rows).round().astype(int)
    if case.model == "lstm" and mean < 100:  # the tutorial keeps the reviews under 100 words
        lengths = rng.triangular(10, 100, 100, case.rows).astype(int)
    elif case.model == "lstm":  # long texts go in minibatches of like length
        lengths = rng.permutation(np.sort(lengths).reshape(-1, case.batch)).ravel()
    frequencies = 1 / np.arange(1, words + 1)
    drawn = rng.choice(words, lengths.sum(), p=frequencies / frequencies.sum()).astype("int32")
    texts = np.split(drawn, np.cumsum(lengths)[:-1])
    if case.model == "slu":
        return [(text, text % classes) for text in texts]
    return [(text, np.bincount(text % classes).argmax()) for text in texts]


def _piano_rolls(case: Case) -> list[Row]:
    """Pieces of 77 frames on average, most of them the full 100, with about four keys down."""
    rng, keys = np.random.RandomState(1), case.hidden[0]
    lengths = np.where(rng.rand(case.rows) < 0.52, 100, 4 * rng.randint(1, 26, case.rows))
    down = 0.16 * np.exp(-(np.linspace(-3, 3, keys) ** 2))
    return [((rng.rand(n, keys) < down).astype("float32"), np.zeros(0)) for n in lengths]


def padded(case: Case, rows: list[Row]) -> list[tuple[np.ndarray, ...]]:
    """Minibatches of texts, with time first: the words, the mask and the labels."""
    batches = []
    for start in range(0, len(rows), case.batch):
        texts, labels = zip(*rows[start : start + case.batch], strict=True)
        mask = np.arange(max(map(len, texts))) < np.array([[len(text)] for text in texts])
        words = np.zeros(mask.shape, "int64")
        words[mask] = np.concatenate(texts)
        batches.append((words.T.copy(), mask.T.astype("float32", order="C"), np.array(labels)))
    return batches


def windows(case: Case, words: np.ndarray) -> np.ndarray:
    """The words around each word, (time, WINDOW). The peers are given these ready made."""
    ends = np.pad(words.astype("int64"), WINDOW // 2, constant_values=case.hidden[0])
    return np.lib.stride_tricks.sliding_window_view(ends, WINDOW).copy()


def initial_weights(case: Case) -> list[np.ndarray]:
    """In dlt's order: E, W, U, b, for slu h0, and then the softmax's V and d; or the RNN-RBM's."""
    if case.model == "rnnrbm":
        rng, (v, h, u) = np.random.RandomState(0), case.hidden
        shapes = [(v, h), (u, h), (u, v), (v, u), (u, u), (v,), (h,), (u,)]
        return [(rng.normal(0, 0.01, s) * (len(s) > 1)).astype("float32") for s in shapes]
    rng, (words, classes, _, size, n) = np.random.RandomState(0), case.hidden
    shapes = [(words, size), (size, 4 * n), (n, 4 * n), (4 * n,), (n, classes), (classes,)]
    if case.model == "slu":
        shapes = [(words + 1, size), (WINDOW * size, n), (n, n), (n,), (n,), *shapes[-2:]]
    E, *others = (rng.uniform(-0.1, 0.1, shape) * (len(shape) > 1) for shape in shapes)
    return [x.astype("float32") for x in (E / np.linalg.norm(E, axis=1, keepdims=True), *others)]
