"""`dlt doctor`, on a sound installation and on broken ones."""

import pytest


def test_a_sound_installation_passes(cli):
    outcome = cli("doctor")
    verdicts = {line.split()[1]: line.split()[0] for line in outcome.out.splitlines()}
    assert [verdicts[subject] for subject in ("compiler", "blas", "device", "cache")] == ["ok"] * 4
    assert outcome.status == 0


@pytest.mark.parametrize(
    "flags, subject, remedy",
    [
        ("cxx=", "compiler", "Install g++"),
        ("blas.ldflags=", "blas", "scipy-openblas32"),
        ("blas.ldflags=-lno_such_blas", "blas", "no_such_blas"),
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
