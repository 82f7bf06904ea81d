"""Other processes give the code that this one would, and nothing depends on them."""

import sys
import threading

import pytest

from dlt.kernels import compilers, llvm
from dlt.kernels.processor import PROCESSOR

SOURCES = [f"define i64 @f{n}(i64 %x) {{\n%y = mul i64 %x, {n}\nret i64 %y\n}}" for n in range(6)]


@pytest.fixture(autouse=True)
def expected(monkeypatch):
    monkeypatch.setattr(compilers, "WORTH_A_PROCESS", 1)
    monkeypatch.setattr(compilers, "thread_count", lambda: 3)
    yield [llvm.object_code(source, PROCESSOR) for source in SOURCES]
    assert "dlt compiler" not in [thread.name for thread in threading.enumerate()]


def test_helpers_give_the_same_code_whatever_lies_in_the_folder(expected, monkeypatch, tmp_path):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    work_off = compilers._Backlog.work_off

    def only_for_helpers(backlog, object_code):
        if threading.current_thread().name == "dlt compiler":
            work_off(backlog, object_code)

    monkeypatch.setattr(compilers._Backlog, "work_off", only_for_helpers)
    monkeypatch.setattr(llvm, "object_code", None)
    assert compilers.object_codes(SOURCES) == expected


@pytest.mark.parametrize(
    "helper", ["pass", "print('Welcome')", "import sys; sys.stdin.buffer.read(1)"]
)
def test_a_helper_may_die(helper, expected, monkeypatch):
    monkeypatch.setattr(compilers, "SERVE", helper)
    assert compilers.object_codes(SOURCES) == expected


def test_python_may_be_gone(expected, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    assert compilers.object_codes(SOURCES) == expected


def test_an_application_that_embeds_python_is_not_started_again(expected, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/usr/bin/blender")
    monkeypatch.setattr(compilers.subprocess, "Popen", None)
    assert compilers.object_codes(SOURCES) == expected


def test_an_error_is_raised_here():
    with pytest.raises(RuntimeError, match="LLVM IR parsing error"):
        compilers.object_codes([*SOURCES, "nonsense " * 99, *SOURCES])


def test_an_interrupt_ends_the_helpers():
    def interrupted():
        yield from SOURCES
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compilers.object_codes(interrupted())
