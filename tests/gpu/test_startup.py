"""A GPU that cannot start stops the run, with the cause and the remedy."""

import pytest

import dlt
from dlt.engine.gpu import cuda

import theano

TRAIN = "from dlt.cli.main import main; raise SystemExit(main(['train', 'logreg']))"
NO_PYGPU = "import sys; sys.modules['pygpu'] = None; "


@pytest.mark.parametrize(
    ("device", "setup", "words"),
    [
        ("gpu", "", ["device=gpu", "device=cuda"]),
        ("cuda", NO_PYGPU, ["pygpu", "make gpu-env"]),
        ("cuda", "", ["NVIDIA driver", "device=cpu"]),
        ("cuda7", "", ["no cuda7", "1 GPU"]),
    ],
)
def test_the_command_stops_and_explains(device, setup, words, python):
    visible = "" if device == "cuda" else "0"
    process = python("-c", setup + TRAIN, flags=f"device={device}", CUDA_VISIBLE_DEVICES=visible)
    _, errors = process.communicate()
    assert process.returncode != 0
    assert "Traceback" not in errors
    assert all(word in errors for word in words), errors


@pytest.mark.parametrize("name", ["nvrtc", "cublas"])
def test_a_missing_library_is_named(name, monkeypatch):
    from cuda import pathfinder

    def missing(name):
        raise pathfinder.DynamicLibNotFoundError(name)

    monkeypatch.setattr(pathfinder, "load_nvidia_dynamic_lib", missing)
    with pytest.raises(dlt.DltError, match=f"lib{name}.*make gpu-env"):
        cuda._answer_to_bare_name(name)


@pytest.mark.parametrize(("capability", "expected"), [(75, 75), (90, 90), (100, 100), (121, 120)])
def test_kernels_are_compiled_for_the_newest_architecture_that_fits(capability, expected):
    assert cuda.choose_architecture(capability, [75, 80, 90, 100, 120]) == expected


def test_a_gpu_older_than_the_compiler_is_refused():
    with pytest.raises(dlt.DltError, match=r"sm_70.*CUDA=12"):
        cuda.choose_architecture(70, [75, 80, 90])


def test_a_compiler_newer_than_the_driver_is_refused():
    cuda.check_versions(driver=(13, 0), nvrtc=(12, 9))
    with pytest.raises(dlt.DltError, match=r"12\.9.*12\.4.*make gpu-env"):
        cuda.check_versions(driver=(12, 4), nvrtc=(12, 9))


def test_a_new_process_can_open_the_device_too(python):
    process = python("-c", "import dlt.engine.device as d; print(d.describe_device())")
    output, errors = process.communicate()
    assert output.startswith(theano.config.device), errors
