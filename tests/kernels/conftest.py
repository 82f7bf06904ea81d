import numpy as np
import pytest

from dlt.engine.device import shared
from dlt.engine.graph import detach
from dlt.kernels.function import KernelFunction
from dlt.kernels.rewrites import rewrite

import theano

UNOPTIMISED = theano.Mode(linker="py", optimizer=None)


def _no_fallback(*_):
    raise AssertionError("the graph fell back to Theano")


@pytest.fixture
def on_kernels(monkeypatch):
    """Compiles a graph for the kernels, and fails if any of it would be left to Theano."""
    monkeypatch.setattr("dlt.kernels.function.TheanoFunction", _no_fallback)

    def compile_(inputs, outputs, updates=()):
        graph, variables = detach(inputs, outputs, list(updates), [])
        program = rewrite(graph)
        assert program is not None
        return KernelFunction(graph, program, variables)

    return compile_


@pytest.fixture
def agrees(on_kernels):
    """Checks the kernels against the graph that they replace, on each list of arguments."""

    def check(inputs, outputs, cases, rtol=1e-5, atol=1e-6, mode=UNOPTIMISED):
        ours = on_kernels(inputs, outputs)
        with theano.change_flags(cxx="" if mode is UNOPTIMISED else theano.config.cxx):
            theirs = theano.function(inputs, outputs, mode=mode, on_unused_input="ignore")
        for arguments in cases:
            with np.errstate(all="ignore"):
                expected = theirs(*arguments)
            for output, got, wanted in zip(outputs, ours(*arguments), expected, strict=True):
                assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
                np.testing.assert_allclose(got, wanted, rtol, atol, err_msg=str(output))

    return check


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def variable(rng):
    """Makes a float32 shared variable of random numbers."""
    return lambda *shape: shared(rng.standard_normal(shape, "float32"))
