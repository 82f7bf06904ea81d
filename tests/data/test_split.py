"""A split holds arrays of any rank and type, and an objective takes any number of them."""

import numpy as np
import pytest
from observed import train

import dlt

import theano
import theano.tensor as T

IMAGES = np.random.RandomState(0).randint(256, size=(10, 3, 4, 5)).astype("uint8")


def test_each_array_keeps_its_rank_and_its_kind():
    split = dlt.shared_dataset((IMAGES, IMAGES[:, 0] > 99, np.arange(10.0)))
    expected = [(4, "uint8"), (3, "int32"), (1, "float32")]
    assert [(array.ndim, array.dtype) for array in split.arrays] == expected
    assert [(variable.ndim, variable.dtype) for variable in split.variables] == expected


def test_flat_rows_and_labels_suit_a_hand_written_step_whatever_their_types():
    split = dlt.shared_dataset((np.eye(3, dtype=int), np.arange(3.0)))
    assert (split.x.dtype, split.y.dtype) == ("float32", "int32")


@pytest.mark.parametrize("chunk_rows", [None, 4])
@pytest.mark.parametrize("x", [T.matrix(), T.tensor4()])
def test_an_objective_takes_any_number_of_inputs_in_its_own_ranks(x, chunk_rows):
    y, weights = T.ivector(), T.vector()
    w = theano.shared(np.float32(1))
    cost = w * T.mean(x.flatten(2).sum(axis=1) * weights + y)
    split = dlt.shared_dataset((IMAGES, np.arange(10), np.arange(10) / 4), chunk_rows)
    expected = np.mean(IMAGES.sum(axis=(1, 2, 3)) * np.arange(10) / 4 + np.arange(10))
    assert dlt.evaluate(dlt.Objective([x, y, weights], cost, [w]), split) == pytest.approx(expected)


def test_a_minibatch_of_sequences_is_padded_to_its_own_longest():
    split = dlt.Split(dlt.Sequences([[1, 2], [3] * 1000, [4]]), [7, 8, 9])
    x, mask, y = (array.tolist() for array in split.minibatch(np.array([2, 0])))
    assert (x, mask, y) == ([[4, 0], [1, 2]], [[1, 0], [1, 1]], [9, 7])


def test_fractions_never_enter_an_integer_input():
    x, w = T.imatrix("tokens"), theano.shared(np.float32(1))
    with pytest.raises(dlt.DltError, match="tokens takes whole numbers"):
        train(dlt.Objective([x], w * x.mean(), [w]), np.full((3, 2), 0.5))
