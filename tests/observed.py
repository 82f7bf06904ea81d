"""Reads values and gradients out of dlt by the routes that users take."""

import numpy as np
from by_hand import values

import dlt
from dlt.compiler import compile_graph

import theano.tensor as T


def value_of(build, *arrays):
    """`build(*symbols)`, evaluated at `arrays`."""
    arrays = [a.astype("float32" if a.dtype.kind == "f" else "int32") for a in arrays]
    symbols = [T.TensorType(a.dtype.name, [False] * a.ndim)() for a in arrays]
    return compile_graph(symbols, [build(*symbols)])(*arrays)[0]


def train(objective, data, valid=None, **settings):
    """`dlt.train` on arrays, in silence."""
    valid = None if valid is None else dlt.shared_dataset(valid)
    return dlt.train(objective, dlt.shared_dataset(data), valid, progress=False, **settings)


def cost_and_gradients(objective, data):
    """What one full-batch step at a rate of 1 logs, and what it takes off each parameter."""
    before = values(objective.params)
    history = train(objective, data, learning_rate=1, batch_size=10**6, epochs=1)
    return history.records[0].cost, list(map(np.subtract, before, values(objective.params)))


def assert_all_close(found, expected, tolerance=1e-5):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance)
