"""The published result on the device, and models that travel between it and the CPU."""

import numpy as np

import dlt
from dlt.engine.device import describe_device
from tests.gpu import chapters

ON_THE_CPU = """
import sys, numpy as np, dlt
folder = sys.argv[1]
model = dlt.load(folder + "/gpu.npz")
np.save(folder + "/p.npy", model.predict_proba(np.load(folder + "/x.npy")))
model.b.set_value(model.b.get_value() + np.arange(3, dtype="float32"))
dlt.save(model, folder + "/cpu.npz")
"""


def test_logistic_regression_follows_the_published_run():
    whole = "emulated" not in describe_device()  # where it takes minutes
    mnist, model = dlt.load_mnist(), dlt.LogisticRegression(784, 10)
    settings = {"learning_rate": 0.13, "batch_size": 600, "drop_last": True, "progress": False}
    history = dlt.train(
        model.objective(), mnist.train, mnist.valid, epochs=1000 if whole else 1, **settings
    )
    assert abs(9600 * history.records[0].valid_error - 1196) <= 2
    if whole:
        assert abs(9600 * dlt.evaluate(model, mnist.valid, whole_batches_of=600) - 720) <= 2
        assert abs(9600 * dlt.evaluate(model, mnist.test, whole_batches_of=600) - 719) <= 2


def test_a_model_goes_to_the_cpu_and_back(python, cpu_flags, tmp_path):
    (model, _), (x, _) = chapters.run("logreg"), chapters.arrays(20, 3)
    dlt.save(model, tmp_path / "gpu.npz")
    np.save(tmp_path / "x.npy", x)
    process = python("-c", ON_THE_CPU, tmp_path, flags=cpu_flags)
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    np.testing.assert_allclose(np.load(tmp_path / "p.npy"), model.predict_proba(x), atol=1e-6)

    returned = dlt.load(tmp_path / "cpu.npz")
    np.testing.assert_array_equal(returned.W.get_value(), model.W.get_value())
    shifted = model.predict_proba(x) * np.exp(np.arange(3))
    expected = shifted / shifted.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(returned.predict_proba(x), expected, atol=1e-6)
