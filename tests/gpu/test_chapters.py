"""Each chapter trains on the device as it does on the CPU, and leaves the host out of it."""

import numpy as np
import pytest

import dlt
from tests.gpu import chapters


@pytest.mark.parametrize("chunked", [False, True], ids=["resident", "chunked"])
@pytest.mark.parametrize("name", chapters.MODELS)
def test_training_matches_the_cpu(name, chunked, on_the_cpu, steps):
    _, results = chapters.run(name, chunk_rows=14 * chapters.BATCH if chunked else None)
    expected = on_the_cpu(name)
    np.testing.assert_allclose(results["costs"], expected["costs"], rtol=2e-5)
    rounding = 2e-5 if name == "rnnrbm" else 1e-9  # it validates on a cost, and not on a count
    np.testing.assert_allclose(results["errors"], expected["errors"], rtol=rounding)
    np.testing.assert_allclose(results["parameters"], expected["parameters"], atol=2e-5)
    assert steps and [step.obstacle for step in steps] == [None] * len(steps)


def test_hmc_samples_a_gaussian_on_the_device(steps):
    centre = np.array([3, -1], "float32")
    start = np.zeros((500, 2), "float32")
    sampler = dlt.HMC(lambda x: 2 * ((x - centre) ** 2).sum(axis=1), start, 0.25, leapfrog_steps=3)
    sampler.burn_in(8)
    (samples,) = sampler.sample(1)
    np.testing.assert_allclose(samples.mean(axis=0), centre, atol=0.1)
    np.testing.assert_allclose(np.cov(samples.T), np.eye(2) / 4, atol=0.06)
    assert steps and [step.obstacle for step in steps] == [None] * len(steps)
