import numpy as np
import pytest

from dlt.compiler import compile_graph
from dlt.engine.device import shared
from dlt.kernels.region import Region

import theano

UNOPTIMISED = theano.Mode(linker="py", optimizer=None)


def _no_fallback(*_):
    raise AssertionError("a region fell back to Theano")


@pytest.fixture
def on_kernels(monkeypatch):
    """Compiles a graph for the kernels, and fails if any of it would be left to Theano."""
    monkeypatch.delenv("DLT_KERNELS", raising=False)
    monkeypatch.setattr(Region, "on_theano", _no_fallback)

    def compile_(inputs, outputs, updates=()):
        function = compile_graph(inputs, outputs, list(updates))
        head = function.fn.head
        assert not head, [str(node.op) for node in head.maker.fgraph.toposort()]
        return function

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
