"""Each chapter trains on the device as it does on the CPU, and leaves the host out of it."""

import numpy as np
import pytest

from dlt.engine import function
from tests.gpu import chapters

import theano
from theano.gpuarray.basic_ops import GpuFromHost, HostFromGpu


@pytest.fixture
def programs(monkeypatch):
    """Collects every compiled step of training and validation."""
    found, compile_ = [], function._compile
    monkeypatch.setattr(function, "_compile", lambda g: found.append(compile_(g)) or found[-1])
    return found


@pytest.mark.parametrize("chunked", [False, True], ids=["resident", "chunked"])
@pytest.mark.parametrize("name", chapters.MODELS)
def test_training_matches_the_cpu(name, chunked, batches, on_the_cpu, programs):
    _, results = chapters.run(name, batches, 7 * batches if chunked else None)
    expected = on_the_cpu(name)
    np.testing.assert_allclose(results["costs"], expected["costs"], rtol=2e-5)
    np.testing.assert_allclose(results["errors"], expected["errors"], rtol=1e-9)
    np.testing.assert_allclose(results["parameters"], expected["parameters"], atol=2e-5)

    assert programs
    for program in programs:
        nodes = program.function.maker.fgraph.apply_nodes
        assert not [node for node in nodes if isinstance(node.op, GpuFromHost | HostFromGpu)]
        if theano.config.device.startswith("cuda"):
            assert program.replay.works
