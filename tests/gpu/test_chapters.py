"""Each chapter trains on the device as it does on the CPU, and leaves the host out of it."""

import numpy as np
import pytest

from tests.gpu import chapters


@pytest.mark.parametrize("chunked", [False, True], ids=["resident", "chunked"])
@pytest.mark.parametrize("name", chapters.MODELS)
def test_training_matches_the_cpu(name, chunked, on_the_cpu, steps):
    _, results = chapters.run(name, chunk_rows=14 * chapters.BATCH if chunked else None)
    expected = on_the_cpu(name)
    np.testing.assert_allclose(results["costs"], expected["costs"], rtol=2e-5)
    np.testing.assert_allclose(results["errors"], expected["errors"], rtol=1e-9)
    np.testing.assert_allclose(results["parameters"], expected["parameters"], atol=2e-5)
    assert steps and [step.obstacle for step in steps] == [None] * len(steps)
