"""The kernels as a mode of Theano's. LLVM is loaded only when a graph is linked.

Theano simplifies and stabilises the mathematics, and the linker decides how to compute it. So a
function's graph holds only Theano's own operations, and can be printed, copied and pickled.
"""

import copyreg
import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from dlt.engine.locks import Guarded, compiling
from dlt.errors import one_of
from dlt.kernels.layout import expose, lend
from dlt.kernels.static import SHAPE_ARITHMETIC, TrackShapes

import theano
import theano.tensor as T
from theano.compile.function_module import Function, FunctionMaker
from theano.gof.vm import VM_Linker

LEFT_TO_THE_LINKER = [
    *("cxx_only", "BlasOpt", "fusion", "inplace", "gpuarray", "AbstractConvCheck", "conv_opts"),
    *("local_reshape_lift", "local_pow_specialize_device", "ShapeOpt"),
]
_theanos_call = Function.__call__


def kernels_enabled() -> bool:
    """Not with DLT_KERNELS=off, with a GPU, or if the user has told Theano how to compile."""
    switch = one_of("DLT_KERNELS", os.environ.get("DLT_KERNELS", "on").lower(), ["on", "off"])
    config = theano.config
    return (
        switch == "on"
        and (config.device, config.init_gpu_device, config.contexts) == ("cpu", "", "")
        and config.mode in ("Mode", "FAST_RUN")
        and config.optimizer in ("o4", "fast_run")
        and config.linker in ("cvm", "vm" * (not config.cxx))
        and not (config.profile or config.print_global_stats)
    )


class KernelLinker(VM_Linker):
    """Gives each region that the kernels cover to them, and the rest to Theano."""

    query: Any = "fast_run"

    def blueprint(self, cells: Sequence[Any]) -> Any:
        from dlt.kernels.machine import Blueprint

        place = {variable: i for i, variable in enumerate(self.fgraph.inputs)}
        keys = {v: (id(cell), v.type) for v, cell in zip(self.fgraph.inputs, cells, strict=True)}
        updated = {key: v for v, key in keys.items() if v in self.updated_vars}
        twins = {v: updated[key] for v, key in keys.items() if updated.get(key, v) is not v}
        with compiling, theano.change_flags(compute_test_value="off"):
            places = sorted(map(place.__getitem__, self.updated_vars))
            return Blueprint(self.fgraph, places, self.query, twins)

    def make_all(
        self, profiler: Any = None, input_storage: Any = None, *_: Any, **__: Any
    ) -> tuple[Any, ...]:
        from dlt.kernels.machine import Machine

        inputs, outputs = self.fgraph.inputs, self.fgraph.outputs
        cells = input_storage or [[None] for _ in inputs]
        state = [i for i, v in enumerate(inputs) if isinstance(v, theano.compile.SharedVariable)]
        with compiling:
            machine = Machine(self.blueprint(cells), cells, state)
        container = theano.gof.Container
        return (
            machine,
            list(map(container, inputs, cells)),
            [container(*pair, True) for pair in zip(outputs, machine.outputs, strict=True)],
            [],
            [],
        )


class _Function(Function, Guarded):
    """Callers take turns, because the kernels let other threads run while they use its memory."""

    def __init__(self, *parts: Any, **named: Any) -> None:
        Function.__init__(self, *parts, **named)
        Guarded.__init__(self)
        self._arguments = [container for container in self.input_storage if container.required]
        self._is_plain = (
            getattr(self.fn, "direct", None)
            and self.output_keys is None
            and not any(input_.mutable for input_ in self.maker.inputs[: len(self._arguments)])
            and all(c.implicit for c in self.input_storage[len(self._arguments) :])
            and not any(refeed for _, refeed, _ in self.defaults)
        )

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        with self.lock:
            if named or not (self._is_plain and self._accepts(arguments)):
                return _theanos_call(self, *arguments, **named)
            try:  # Theano's bookkeeping would take as long as a small step
                results = self.fn.run()
            finally:
                for container in self._arguments:
                    container.storage[0] = None
        single = self.unpack_single and len(results) == 1
        return None if self.return_none else results[0] if single else results

    def _accepts(self, arguments: Sequence[Any]) -> bool:
        """Take the arguments in. The kernels check an array's shape for themselves."""
        try:
            for container, value in zip(self._arguments, arguments, strict=True):
                type_ = container.type
                ready = type(value) is np.ndarray and value.dtype is type_.numpy_dtype
                if not (ready and value.ndim == type_.ndim and value.flags.aligned):
                    value = _as_argument(value, container)
                container.storage[0] = value
        except Exception:  # Theano will raise it in its own words
            return False
        return True


def _as_argument(value: Any, container: Any) -> Any:
    """Theano takes longer to check an index than a small step takes."""
    type_ = container.type
    if isinstance(value, int | np.integer) and not (type_.ndim or container.strict):
        array = np.array(value).astype(type_.numpy_dtype)
        if array.item() == int(value):
            return array
    return type_.filter(value, container.strict, container.allow_downcast)


copyreg.pickle(_Function, copyreg.dispatch_table[Function])


class KernelMode(theano.Mode):
    """Theano's FAST_RUN, with the kernels in place of its C code wherever they apply."""

    def __init__(self, linker: Any = None, optimizer: Any = "fast_run") -> None:
        super().__init__(linker or KernelLinker(), optimizer)

    @property
    def optimizer(self) -> Any:
        query = self.provided_optimizer
        if not isinstance(query, theano.gof.Query) or not isinstance(self.linker, KernelLinker):
            return super().optimizer
        shapes = [] if "ShapeOpt" in query.exclude else [(TrackShapes(), 0.1)]
        return theano.compile.optdb.query(query.excluding(*LEFT_TO_THE_LINKER).register(*shapes))

    def function_maker(self, inputs: Any, outputs: Any, mode: Any, **options: Any) -> Any:
        with compiling:
            if not options.get("profile"):
                maker = FunctionMaker(inputs, outputs, mode, function_builder=_Function, **options)
                maker.linker.query = self.provided_optimizer
                if not any(getattr(n.op, "destroy_map", None) for n in maker.fgraph.apply_nodes):
                    return maker
            # Only Theano can profile, or honour operations that the user put in place.
            own = theano.Mode(theano.config.linker, self.provided_optimizer)
            return FunctionMaker(inputs, outputs, own, **options)


def default_mode() -> KernelMode:
    """With the optimisations that the user's flags add or take away."""
    mode = KernelMode()
    for change in ("excluding", "including", "requiring"):
        if tags := getattr(theano.config, f"optimizer_{change}"):
            mode = getattr(mode, change)(*tags.split(":"))
    return mode


def install() -> None:
    """Make the kernels Theano's default, for as long as `kernels_enabled`."""
    theanos_mode, get_value = theano.compile.get_mode, theano.compile.SharedVariable.get_value

    def get_mode(orig_string: Any) -> Any:
        ours = orig_string in (None, "Mode") and kernels_enabled()
        return default_mode() if ours else theanos_mode(orig_string)

    def lend_value(self: Any, borrow: bool = False, return_internal_type: bool = False) -> Any:
        if borrow:
            lend(self.container.storage)
        return get_value(self, borrow, return_internal_type)

    @functools.wraps(_theanos_call)
    def call_without_kernels(self: Any, *arguments: Any, **named: Any) -> Any:
        for input_, container in zip(self.maker.inputs, self.input_storage, strict=True):
            if input_.mutable:
                expose(container.storage[0])
        return _theanos_call(self, *arguments, **named)

    Function.__call__ = call_without_kernels
    theano.compile.get_mode = theano.compile.mode.get_mode = get_mode
    T.sharedvar.TensorSharedVariable.get_value = lend_value
    for op in (*SHAPE_ARITHMETIC, T.Alloc):  # or Theano would build C code for each constant
        op.python_constant_folding = lambda self, node: kernels_enabled()
