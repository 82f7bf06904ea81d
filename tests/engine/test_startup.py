"""What `import dlt` does for Theano, as a new interpreter sees it."""

from pathlib import Path

import numpy as np
import pytest

from dlt.engine.flags import why_no_c_code

import theano
import theano.tensor as T

EXAMPLE = Path(__file__).parents[2] / ".theanorc.example"
WITH_C = pytest.mark.skipif(not theano.config.cxx, reason="Theano's C code is off")
SHOW = """
import dlt, json, os, theano
c = theano.config
print(json.dumps([c.floatX, c.blas.ldflags, c.gcc.cxxflags, os.environ["THEANO_FLAGS"]]))
"""


def test_the_defaults_are_float32_and_a_real_blas_and_the_example_keeps_them(python):
    floatX, ldflags, _, inherited = python("-c", SHOW, THEANORC=str(EXAMPLE)).json
    assert floatX == theano.config.floatX == "float32"
    assert ("openblas" in ldflags) == (not why_no_c_code({}))
    assert "blas" not in inherited


def test_the_users_flags_win(python):
    floatX, ldflags, cxxflags, _ = python("-c", SHOW, flags="floatX=float64,blas.ldflags=").json
    assert (floatX, ldflags, cxxflags.strip()) == ("float64", "", "")


def test_the_users_theanorc_wins_and_its_compiler_flags_are_kept(python, tmp_path):
    (tmp_path / "rc").write_text("[global]\nfloatX = float64\n[gcc]\ncxxflags = -DMINE=1\n")
    floatX, _, cxxflags, _ = python("-c", SHOW, THEANORC="rc").json
    assert floatX == "float64"
    assert cxxflags.split()[0] == "-DMINE=1"
    assert "-Dsgemm_=scipy_sgemm_" in cxxflags or why_no_c_code({})


@WITH_C
def test_a_product_compiles_to_c_that_calls_blas():
    a, b = T.matrices("a", "b")
    product = theano.function([a, b], T.dot(a, b), mode="FAST_RUN")
    x = np.random.RandomState(0).rand(5, 5).astype("float32")
    np.testing.assert_allclose(product(x, x), x @ x, rtol=1e-5)
    assert [hasattr(thunk, "cthunk") for thunk in product.fn.thunks] == [True]
    assert isinstance(product.maker.fgraph.outputs[0].owner.op, T.blas.Dot22)


def test_scan_works_and_nothing_warns(python):
    program = """
import dlt, theano, theano.tensor as T
x = T.vector()
sums, _ = theano.scan(lambda item, total: total + item, x, T.zeros_like(x[0]))
print(theano.function([x], sums)([1, 2, 3]).tolist())
"""
    outcome = python("-c", program)
    assert outcome.json == [1, 3, 6]
    assert [line for line in outcome.err.splitlines() if "dlt: compiling" not in line] == []


@pytest.mark.parametrize(
    "kernels, options",
    [("on", "logreg"), ("off", "logreg"), ("off", "lenet --filters 2,2 --hidden 16")],
)
def test_training_runs_without_a_compiler(python, few_digits, kernels, options):
    arguments = *options.split(), "--data", few_digits, "--learning-rate", 0.05, "--epochs", 4
    outcome = python(
        "-m", "dlt", "train", *arguments, "--json", "--no-plots", flags="cxx=", DLT_KERNELS=kernels
    )
    first, *_, last = outcome.json["history"]
    assert last["cost"] < first["cost"] - 0.05
    assert "g++" not in outcome.err


def test_someone_who_imported_theano_first_is_told_what_to_do(python):
    program = f"""
import sys; sys.path.append({str(Path(theano.__file__).parents[1])!r})  # as if installed by itself
try:
    import theano
except Exception:
    pass  # on its own it fails half-way, and a notebook lives on
import dlt
"""
    outcome = python("-c", program)
    assert outcome.status == 1
    assert "put `import dlt` above `import theano`" in outcome.err


def test_scipys_slow_modules_load_only_when_they_are_used(python):
    program = """
import dlt, json, sys, theano
loaded = "scipy.stats" in sys.modules or "scipy.signal" in sys.modules
print(json.dumps([loaded, theano.scalar.basic_scipy.Chi2SF.st_impl(1.0, 2)]))
"""
    assert python("-c", program).json == [False, pytest.approx(np.exp(-0.5))]


def test_theanos_python_convolution_finds_scipy():
    images, filters = np.float32(np.random.RandomState(0).rand(2, 1, 1, 3, 3))
    convolution = T.nnet.abstract_conv.AbstractConv2d()
    result = convolution.conv(images, filters, mode="valid")
    assert result.item() == pytest.approx(np.sum(images * filters[..., ::-1, ::-1]))


def test_a_flag_that_theano_refuses_is_named_without_a_traceback(python):
    run = python("-m", "dlt", "train", "logreg", flags="floatX=float31")
    assert run.status == 1
    assert "float31" in run.err and "THEANO_FLAGS" in run.err and "Traceback" not in run.err


def test_a_home_folder_that_cannot_be_written_to_gets_a_private_cache_elsewhere(python, tmp_path):
    def cache():
        program = "import dlt, theano; print(theano.config.base_compiledir)"
        program = "import os; os.environ['THEANO_FLAGS'] = 'cxx='; " + program
        return Path(python("-c", program, HOME=home, TMPDIR=str(tmp_path)).out.strip())

    (tmp_path / "file").touch()
    home = str(tmp_path / "file" / "home")  # which stops root too
    first = cache()
    assert first.parent == tmp_path and cache() == first
    first.chmod(0o777)
    assert cache() != first


def test_output_survives_any_code_page(python, tmp_path):
    rows = [f"{i * 7 % 13}.5,{i % 5},{'猫' if i % 2 else 'пёс'}" for i in range(60)]
    (tmp_path / "pets.csv").write_text("\n".join(["size,age,label", *rows]), "utf-8")
    for command in [
        "train logreg --data pets.csv --epochs 1 --no-plots --out run",
        "predict run pets.csv",
        "train --help",
    ]:
        outcome = python("-m", "dlt", *command.split(), PYTHONIOENCODING="cp437")
        assert outcome.status == 0, outcome.err


def test_scipy_loads_only_when_theanos_own_code_needs_it(python):
    outcome = python(
        "-c",
        "import sys, dlt, numpy as np, theano, theano.tensor as T\n"
        "assert not {'scipy.special', 'scipy.linalg'} & sys.modules.keys()\n"
        "A, v = T.dmatrix(), T.dvector()\n"
        "f = theano.function([A, v], [v + 2 * A.dot(v), A + T.outer(v, v), T.erf(v)], 'FAST_RUN')\n"
        "print(*(round(result.sum(), 4) for result in f(np.eye(2), [0, 1])))",
        flags="cxx=",
    )
    assert outcome.out == "3.0 3.0 0.8427\n", outcome.err
