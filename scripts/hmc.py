#!/usr/bin/env python3
"""Sample the tutorial's five-dimensional Gaussian by Hamiltonian Monte Carlo.

To sample another distribution, copy this file and change `energy`.
"""

import argparse
from pathlib import Path

import numpy as np

import dlt

import theano.tensor as T

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--samples", type=int, default=1000, help="draws from each of three chains")
parser.add_argument("--out", type=Path, default="hmc-trace.png", help="the picture of the traces")
args = parser.parse_args()

rng = np.random.RandomState(123)
mean, covariance = 10 * rng.rand(5), rng.rand(5, 5)
covariance = (covariance + covariance.T) / 2
np.fill_diagonal(covariance, 1)  # which is positive definite for this seed, but not for all
precision = np.linalg.inv(covariance)


def energy(x):
    """E(x) = (x − μ)ᵀ Σ⁻¹ (x − μ) / 2, for each row of x."""
    return T.sum(T.dot(x - mean, precision) * (x - mean), axis=1) / 2


sampler = dlt.HMC(energy, start=rng.randn(3, 5), step_size=0.001)
sampler.burn_in(1000)
samples = sampler.sample(args.samples)

draws = samples.reshape(-1, 5)
with np.printoptions(precision=3, suppress=True):
    print(f"step size {sampler.step_size:.4f}, acceptance {sampler.acceptance.mean():.4f}")
    print(f"target mean  {mean}\nsample mean  {draws.mean(axis=0)}")
    print(f"target covariance\n{covariance}\nsample covariance\n{np.cov(draws.T)}")
dlt.plots.save(args.out, dlt.plots.trace, samples)
print(f"saved {args.out}")
