"""Hamiltonian Monte Carlo, against distributions whose moments are known."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import dlt

import theano
import theano.tensor as T

START = np.random.RandomState(0).rand(200, 2) + 0.5


def gaussian(x):
    return T.sum(x**2, axis=1) / 2


def test_the_script_recovers_the_tutorials_gaussian(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["hmc.py", "--samples", "5000"])
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/hmc.py"))
    np.testing.assert_allclose(script["mean"], [6.965, 2.861, 2.269, 5.513, 7.195], atol=1e-3)
    np.testing.assert_allclose(script["draws"].mean(axis=0), script["mean"], atol=0.05)
    np.testing.assert_allclose(np.cov(script["draws"].T), script["covariance"], atol=0.08)
    assert script["sampler"].acceptance.mean() == pytest.approx(0.9, abs=0.04)
    assert (tmp_path / "hmc-trace.png").stat().st_size > 10_000


@pytest.mark.parametrize("scale", [1e-4, 300])
def test_the_step_finds_any_scale_and_stays_after_the_burn_in(scale):
    sampler = dlt.HMC(lambda x: gaussian(x / scale), scale * START)
    sampler.burn_in()
    step, samples = sampler.step_size, sampler.sample(20, thin=3)
    assert sampler.step_size == step
    assert samples.shape == (20, 200, 2)
    assert stats.kstest(samples[::4].ravel() / scale, "norm").pvalue > 0.001


def test_paths_into_nan_are_rejected():
    """A gamma distribution, whose energy is not defined below zero."""
    sampler = dlt.HMC(lambda x: T.sum(x - 2 * T.log(x), axis=1), START.astype("float32"))
    samples = sampler.sample(5, thin=20)
    assert samples.dtype == "float32"
    assert stats.kstest(samples.ravel(), stats.gamma(3).cdf).pvalue > 0.001


def test_the_leapfrog_follows_an_orbit_and_runs_backwards():
    x, v = T.dmatrices("x", "v")
    sampler = dlt.HMC(gaussian, START, leapfrog_steps=100)
    path = theano.function([x, v], sampler.leapfrog(x, v, T.constant(np.float64(0.01))))
    end, velocity = path(START, START[::-1])
    np.testing.assert_allclose(end, START * np.cos(1) + START[::-1] * np.sin(1), atol=1e-4)
    np.testing.assert_allclose(path(end, -velocity)[0], START, atol=1e-12)


@pytest.mark.parametrize(
    ("energy", "start", "cause"),
    [
        (gaussian, START[0], "chains, dimensions"),
        (lambda x: T.sum(x**2), START, "a value for each row"),
        (lambda x: np.zeros(200), START, "Theano expression"),
        (lambda x: T.log(x[:, 0]), [[1, 1], [-1, 1]], "not finite where chain 1"),
    ],
)
def test_an_energy_or_a_start_that_cannot_work_is_refused(energy, start, cause):
    with pytest.raises(dlt.DltError, match=cause):
        dlt.HMC(energy, start)
