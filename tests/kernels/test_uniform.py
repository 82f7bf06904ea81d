import numpy as np
import pytest

from dlt.engine.device import shared

import theano
import theano.tensor as T
from theano.sandbox.rng_mrg import M2, MRG_RandomStreams, mrg_uniform


@pytest.mark.parametrize("streams, dtype", [(1024, "float32"), (37, "float32"), (5, "float64")])
def test_numbers_and_state_are_exactly_theanos(on_kernels, rng, streams, dtype):
    seeds = rng.integers(1, M2, (streams, 6), "int32")
    x, state = T.fmatrix(), shared(seeds.copy())
    new_state, numbers = mrg_uniform.new(state, 2, dtype, x.shape)
    cases = [np.zeros(shape, "float32") for shape in [(20, 500), (1, 3), (7, 11)]]

    def draws(function):
        state.set_value(seeds)
        return [function(case)[0] for case in cases], state.get_value()

    ours = draws(on_kernels([x], [numbers], [(state, new_state)]))
    theirs = draws(theano.function([x], [numbers], "FAST_RUN", updates=[(state, new_state)]))
    np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize("draws", [1, 7])
def test_multinomial_draws_are_exactly_theanos(on_kernels, rng, draws):
    p, chances = T.fmatrix(), rng.dirichlet(np.ones(13), 30).astype("float32")

    def counts():
        return [MRG_RandomStreams(5).multinomial(pvals=p, n=draws, nstreams=8)]

    ours, theirs = on_kernels([p], counts()), theano.function([p], counts(), "FAST_COMPILE")
    np.testing.assert_equal([ours(chances), ours(chances)], [theirs(chances), theirs(chances)])
