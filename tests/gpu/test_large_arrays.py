"""Addresses past 4 GiB. Only the rows that are used get touched, so this costs little memory."""

import numpy as np
import pytest

from dlt.engine.device import shared

import pygpu
import theano
import theano.tensor as T

ROWS, WIDTH = 1_400_000, 784
APART = 100_000  # the last of these rows lies past 4 GiB


@pytest.fixture(scope="module")
def huge():
    """Row i * APART + APART - 1 is full of i."""
    array = pygpu.empty((ROWS, WIDTH), "float32", context=theano.gpuarray.get_context(None))
    for i in range(ROWS // APART):
        array[i * APART + APART - 1].write(np.full(WIDTH, i, "float32"))
    return theano.shared(array, borrow=True)


def test_rows_are_gathered(huge):
    rows = shared(np.array([ROWS - 1, APART - 1, -1]))
    np.testing.assert_array_equal(
        np.asarray(huge[rows].eval())[:, ::500], [[13] * 2, [0] * 2, [13] * 2]
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_view_is_read(huge, order):
    view, expected = huge[APART - 1 :: APART, :3][::order], np.arange(14)[::order]
    results = theano.function([], [view + 1, view.sum(axis=1), view.T.max(axis=0), view.copy()])()
    for result, answer in zip(
        results, [expected + 1, 3 * expected, expected, expected], strict=True
    ):
        np.testing.assert_array_equal(np.asarray(result).reshape(14, -1)[:, -1], answer)


def test_a_view_is_written(huge):
    array = huge.get_value(borrow=True, return_internal_type=True)
    array[APART - 1 :: APART, 700:702] = -np.arange(28, dtype="float32").reshape(14, 2)
    np.testing.assert_array_equal(np.asarray(array[ROWS - 1])[699:703], [13, -26, -27, 13])


def test_rows_are_added_to(huge):
    added = T.inc_subtensor(huge[T.as_tensor(np.array([ROWS - 2]))], T.ones((1, WIDTH)))
    array = huge.get_value(borrow=True, return_internal_type=True)
    array[ROWS - 2].write(np.full(WIDTH, 5, "float32"))
    theano.function([], updates=[(huge, added)])()
    array = huge.get_value(borrow=True, return_internal_type=True)
    np.testing.assert_array_equal(np.asarray(array[ROWS - 2]), np.full(WIDTH, 6))
