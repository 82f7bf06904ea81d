"""`dlt doctor`, on a sound installation and on broken ones."""

import pytest

import theano

WITH_C = pytest.mark.skipif(not theano.config.cxx, reason="Theano's C code is off")


def test_a_sound_installation_passes(cli):
    outcome = cli("doctor")
    verdicts = {line.split()[1]: line.split()[0] for line in outcome.out.splitlines()}
    assert [verdicts[subject] for subject in ("llvmlite", "compiler", "device", "cache")] == [
        "ok"
    ] * 4
    assert outcome.status == 0


@pytest.mark.parametrize(
    "flags, subject, remedy",
    [
        pytest.param("blas.ldflags=", "blas", "scipy-openblas32", marks=WITH_C),
        pytest.param("blas.ldflags=-lno_such_blas", "blas", "no_such_blas", marks=WITH_C),
        ("device=gpu", "theano", "device=cuda"),
        ("base_compiledir=a_file/cache", "theano", "base_compiledir"),
    ],
)
def test_a_fault_comes_with_its_remedy(python, tmp_path, flags, subject, remedy):
    (tmp_path / "a_file").touch()
    outcome = python("-m", "dlt", "doctor", flags=flags)
    assert outcome.status == 1
    assert remedy in outcome.out.partition(f"FAIL {subject}")[2]
    assert "Traceback" not in outcome.err


def test_having_no_compiler_is_no_fault(python):
    outcome = python("-m", "dlt", "doctor", flags="cxx=")
    assert outcome.status == 0 and "not needed" in outcome.out


def test_a_package_that_does_not_load_is_named(python, tmp_path):
    (tmp_path / "llvmlite.py").write_text("raise ImportError('no library')")
    outcome = python("-m", "dlt", "doctor")
    assert (
        "pip install" in outcome.out.partition("FAIL llvmlite")[2] and "no library" in outcome.out
    )
