"""A compiled program serves only the graph that it was made from."""

import numpy as np
import pytest

from dlt.compiler import compile_graph
from dlt.engine.graph import detach
from dlt.kernels import graph_cache

import theano
import theano.tensor as T
from theano.gof import MissingInputError, local_optimizer

ROW = np.float32([1, 10, 100])


def weighted(x, weights):
    return T.sum(x * T.sqr(weights))


def weighted_in_a_loop(x, weights):
    with theano.change_flags(cxx=""):
        return theano.map(lambda row: weighted(row, weights), T.stack([x]))[0][0]


@pytest.mark.parametrize("form", [weighted, weighted_in_a_loop])
def test_an_array_that_was_shuffled_in_place_makes_another_graph(form):
    x, weights = T.fvector(), np.float32([1, 2, 3])
    assert compile_graph([x], [form(x, weights)])(ROW) == [941]
    weights[:] = [3, 2, 1]
    assert compile_graph([x], [form(x, weights)])(ROW) == [149]
    assert compile_graph([x], [form(x, np.float32([1, 2, 3]))])(ROW) == [941]


def name_on_disk(function=T.exp):
    x = T.fvector()
    return graph_cache._name(detach([x], [function(x)], [], [])[0])


def test_flags_are_part_of_the_key():
    name = name_on_disk()
    with theano.change_flags({"optdb.position_cutoff": 1.0}):
        assert name_on_disk() != name
    assert name and name_on_disk() == name


class Negation(theano.scalar.Neg):
    pass


def test_the_users_code_is_never_kept_on_disk(monkeypatch):
    number = theano.scalar.float32()
    hidden = theano.scalar.Composite([number], [Negation(theano.scalar.same_out)(number)])
    assert name_on_disk(T.Elemwise(hidden)) is None
    rewrites = theano.gof.EquilibriumDB()
    rewrites.register("the user's", local_optimizer([T.exp])(lambda node: None), "fast_run")
    monkeypatch.setattr(theano.compile, "optdb", rewrites)
    assert name_on_disk() is None


def test_a_missing_input_gets_theanos_own_error():
    x, y = T.fvector(), T.fvector()
    with pytest.raises(MissingInputError):
        compile_graph([x], [x + y])
