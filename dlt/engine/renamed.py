"""Names that old programs use and Theano 1.0 no longer has, with what took their place."""

from types import ModuleType

_PROFILE = "theano.function(..., profile=True), or dlt.explain(function)"
_CONV3D = "theano.tensor.nnet.conv3d"
MODULES = {
    "theano.tensor.signal.downsample": "theano.tensor.signal.pool, where max_pool_2d is pool_2d",
    "theano.sandbox.cuda": "theano.gpuarray, with THEANO_FLAGS=device=cuda",
    "theano.sandbox.gpuarray": "theano.gpuarray",
    "theano.sandbox.scan": "theano.scan",
    "theano.sandbox.scan_module": "theano.scan_module",
    "theano.compile.profilemode": _PROFILE,
    "theano.compat.python2x": "Python's own collections and functools",
    "theano.compat.six": "six",
    "theano.tensor.nnet.Conv3D": _CONV3D,
    "theano.tensor.nnet.ConvGrad3D": _CONV3D,
    "theano.tensor.nnet.ConvTransp3D": f"{_CONV3D}'s gradient, conv3d_grad_wrt_inputs",
}
_NAMES = {
    "theano.ProfileMode": _PROFILE,
    "theano.tensor.nnet.conv3D": _CONV3D,
    "theano.tensor.signal.pool.max_pool_2d": "pool_2d",
    "theano.tensor.signal.pool.DownsampleFactorMax": "Pool",
    "theano.tensor.signal.pool.DownsampleFactorMaxGrad": "MaxPoolGrad",
}
_OWNERS = {name.rpartition(".")[0] for name in MODULES | _NAMES}


def advice(name: str) -> str:
    """What to say to a program that uses `name`."""
    return f"Theano 1.0 has no {name}. Use {(MODULES | _NAMES)[name]}."


def explain_missing_names(module: ModuleType) -> None:
    """Have `module` give the advice when it is asked for one of its former attributes."""

    def missing(attribute: str) -> None:
        name = f"{module.__name__}.{attribute}"
        plain = f"module {module.__name__!r} has no attribute {attribute!r}"
        raise AttributeError(advice(name) if name in MODULES or name in _NAMES else plain)

    if module.__name__ in _OWNERS:
        vars(module)["__getattr__"] = missing
