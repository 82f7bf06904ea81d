import numpy as np

from dlt.compiler import compile_graph
from dlt.sampling import STREAMS, Sampler

import theano.tensor as T


def draws(seed, p, calls=1):
    symbol = T.fmatrix()
    draw = compile_graph([symbol], [Sampler(seed).bernoulli(symbol)])
    return np.array([draw(p.astype("float32"))[0].copy() for _ in range(calls)])


def test_bits_come_up_with_their_own_probabilities():
    p = np.array([0, 0.01, 0.3, 0.5, 0.99, 1])
    bits = draws(0, np.tile(p, (20_000, 1)))[0]
    assert set(np.unique(bits)) == {0, 1}
    assert np.all(abs(bits.mean(axis=0) - p) <= 4 * np.sqrt(p * (1 - p) / len(bits)))


def test_bits_are_uncorrelated_between_neighbours_streams_calls_and_seeds():
    p = np.full((200, 200), 0.5)
    first, second = draws(0, p, calls=2).reshape(2, -1)
    others = [np.roll(first, 1), np.roll(first, STREAMS), second, draws(1, p).ravel()]
    assert np.all(abs(np.corrcoef([first, *others])[0, 1:]) < 4 / np.sqrt(p.size))


def test_one_seed_gives_one_sequence():
    p = np.full((5, 7), 0.5)
    np.testing.assert_array_equal(draws(3, p, calls=3), draws(3, p, calls=3))
