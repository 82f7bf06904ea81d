"""Wherever the bounds between the threads' shares lie, the results are the same to the bit."""

import numpy as np
import pytest

from dlt.kernels.balance import LEAST_SHARE, WHOLE, Bounds
from dlt.kernels.native import bound

SKEWED = """
import hashlib, sys, numpy as np, dlt, theano, theano.tensor as T
from dlt.kernels import cores
threads = int(sys.argv[1])
cores.thread_count = lambda: threads
from dlt.kernels import balance, team

rng = np.random.default_rng(0)
a, b, images, filters = T.fmatrix(), T.fmatrix(), T.ftensor4(), T.ftensor4()
products = theano.function([a, b], T.dot(a, b) + b[0])
maps = T.nnet.conv2d(images, filters, border_mode="half")
maps = T.tanh(maps - maps.mean((0, 2, 3), keepdims=True))
strided = T.nnet.conv2d(maps, filters, subsample=(2, 2))
convolutions = theano.function([images, filters], [maps * 2 + 1, maps.sum(0), strided])

def draw(*shape, density=1, order="C"):
    return (rng.standard_normal(shape) * (rng.random(shape) < density)).astype("float32", order)

calls = [(convolutions, draw(37, 16, 30, 31), draw(16, 16, 3, 3))]
for m, k, n, order in [(501, 130, 203, "C"), (70, 900, 403, "C"), (131, 1100, 77, "F")]:
    calls += [(products, draw(m, k, density=d, order=order), draw(k, n)) for d in (0.2, 1)]
for function, *arguments in calls:
    digests = set()
    for _ in range(6):
        spare = threads * (balance.WHOLE - balance.LEAST_SHARE)
        shares = balance.LEAST_SHARE + rng.dirichlet([0.5] * threads) * spare
        for thread, end in enumerate(np.cumsum(shares - balance.WHOLE)[:-1], 1):
            team.the_team()._board[team.SHIFTS + thread] = int(end)
        results = function(*arguments)
        digests.add(hashlib.sha256(np.concatenate([np.ravel(x) for x in results])).hexdigest())
    print(*digests)
    if function is products:
        x, y = arguments
        np.testing.assert_allclose(results, x @ y + y[0], atol=1e-3)
"""


def test_results_do_not_depend_on_the_shares(python):
    runs = [python("-c", SKEWED, str(threads)) for threads in (1, 2, 3)]
    assert [run.status for run in runs] == [0, 0, 0], runs[-1].err
    assert len(runs[0].out.split()) == 7
    assert runs[0].out == runs[1].out == runs[2].out


def _relieving(last_task, shifts, threads):
    Bounds(shifts, threads).relieve(last_task, threads)


@pytest.mark.parametrize("speeds", [[1, 1], [3, 2], [1, 20], [5, 5, 2, 2], [2, 3] * 4])
def test_the_shares_come_to_follow_the_speeds(speeds):
    shifts = np.zeros(len(speeds) + 1, "int64")
    relieve = bound((_relieving,), shifts=shifts, threads=len(speeds))
    for _ in range(500):
        relieve(int(np.argmax((WHOLE + np.diff(shifts)) / speeds)))
    wanted = np.divide(speeds, np.mean(speeds)) * WHOLE
    wanted = np.clip(wanted, LEAST_SHARE, 2 * WHOLE - LEAST_SHARE)
    np.testing.assert_allclose(WHOLE + np.diff(shifts), wanted, atol=0.02 * WHOLE)
    assert shifts[0] == shifts[-1] == 0
