"""A short check of an installed dlt, for systems on which the tests cannot be run.

`.ci/emulated` runs it on Windows under Wine and on Arm under QEMU.
"""

import io
import json
import os
import pickle
import platform
import signal
import sys
import tempfile
from contextlib import redirect_stdout
from unittest.mock import patch

import numpy as np
from scipy.special import erfc, gammaln

import dlt
from dlt.cli.main import main
from dlt.training.progress import Progress

import theano
import theano.tensor as T

SMALL = {
    "mlp": "--hidden 16",
    "lenet": "--filters 4,4 --hidden 16",
    "da": "--hidden 16",
    "ca": "--hidden 16",
    "rbm": "--hidden 16",
    "sda": "--hidden 16,8 --pretrain-epochs 1",
    "dbn": "--hidden 16,8 --pretrain-epochs 1",
}


def train(options, status=0):
    with redirect_stdout(io.StringIO()) as out:
        assert main(["train", *options.split(), "--json"]) == status, options
    return json.loads(out.getvalue())


def check_the_c_library():
    """The kernels find these functions by name."""
    x, numbers = T.dvector(), np.array([0.25, 0.5])
    names = ["tan", "sinh", "exp2", "log2", "arcsin", "arccos", "arctan", "arcsinh", "arctanh"]
    outputs = [getattr(T, name)(x) for name in names]
    others = [T.arccosh(x + 1), T.arctan2(x, 1), T.gammaln(x), T.erfc(x)]
    wanted = [getattr(np, name)(numbers) for name in names]
    wanted += [np.arccosh(numbers + 1), np.arctan(numbers), gammaln(numbers), erfc(numbers)]
    np.testing.assert_allclose(theano.function([x], outputs + others)(numbers), wanted)


def check():
    assert main(["doctor"]) == 0
    check_the_c_library()
    mnist = dlt.load_mnist()
    train("logreg --out logreg")
    error = dlt.evaluate(dlt.load("logreg/model.npz"), mnist.test, whole_batches_of=600)
    print(f"logreg: {100 * error:.6f} %", flush=True)
    assert round(9600 * error) == 719

    with open("few.pkl", "wb") as file:
        pickle.dump(
            [[a[:100] for a in s.arrays] for s in (mnist.train, mnist.valid, mnist.test)], file
        )
    for chapter, options in SMALL.items():
        result = train(f"{chapter} {options} --data few.pkl --epochs 1 --no-plots --out {chapter}")
        print(f"{chapter}: cost {result['history'][-1]['cost']:.5f}", flush=True)

    def ctrl_c(progress, record):
        if record.epoch == 3:
            signal.raise_signal(signal.SIGINT)

    run = "mlp --hidden 16 --data few.pkl --epochs 6 --no-plots --out"
    with patch.object(Progress, "show", ctrl_c):
        train(f"{run} stopped", status=130)
    resumed, whole = train(f"{run} stopped --resume"), train(f"{run} whole")
    assert [r["cost"] for r in resumed["history"]] == [r["cost"] for r in whole["history"]]
    print(f"stopped and resumed. All is well on {sys.platform}, {platform.machine()}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.chdir(folder)
        check()
