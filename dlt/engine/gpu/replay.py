"""Repeat a Theano function that has no inputs as a CUDA graph: one launch for each call.

A graph holds addresses, and pygpu may hand its scratch memory to someone else afterwards. So
each run of calls is recorded afresh, which costs about as much as a few calls.
"""

import sys
from typing import Any

import numpy as np

from dlt.engine.gpu.capture import CudaGraph
from dlt.engine.gpu.ops import TakeValidRows, UploadIfChanged
from dlt.errors import DltError

import pygpu
import theano
from theano.compile import ops as core
from theano.compile.function_module import infer_reuse_pattern
from theano.gpuarray import basic_ops, blas, elemwise, nnet, pool, rng_mrg, subtensor
from theano.gpuarray.type import GpuArrayType
from theano.tensor.opt import Assert

# These touch no memory but their inputs and outputs, so their kernels may run side by side.
_SELF_CONTAINED = (
    basic_ops.GpuAlloc,
    basic_ops.GpuAllocEmpty,
    basic_ops.GpuContiguous,
    core.Rebroadcast,
    core.Shape,
    core.Shape_i,
    core.SpecifyShape,
    core.ViewOp,
    elemwise.GpuCAReduceCuda,
    elemwise.GpuDimShuffle,
    elemwise.GpuElemwise,
    nnet.GpuCrossentropySoftmax1HotWithBiasDx,
    nnet.GpuCrossentropySoftmaxArgmax1HotWithBias,
    nnet.GpuSoftmax,
    nnet.GpuSoftmaxWithBias,
    pool.GpuMaxPoolGrad,
    pool.GpuPool,
    rng_mrg.GPUA_mrg_uniform,
    subtensor.GpuSubtensor,
    Assert,
    TakeValidRows,
    UploadIfChanged,
)
# These may borrow scratch memory from pygpu or cuBLAS, so they take turns.
_BORROWING = (
    basic_ops.GpuJoin,
    basic_ops.GpuReshape,
    blas.BaseGpuCorrMM,
    blas.GpuDot22,
    blas.GpuGemm,
    blas.GpuGemv,
    blas.GpuGer,
    core.DeepCopyOp,
    subtensor.GpuIncSubtensor,
)
_FEWEST_CALLS = 8  # that repay a recording


def can_replay(function: Any) -> bool:
    """Whether every call launches the same kernels, with no part for the host to play."""
    graph = function.maker.fgraph
    return (
        not getattr(function.fn, "allow_gc", True)
        and theano.config.gpuarray.single_stream
        and theano.config.gpuarray.preallocate >= 0  # else pygpu frees memory as it goes
        and bool(graph.outputs)
        and all(_on_device(out) and out.type.context.kind == b"cuda" for out in graph.outputs)
        and not any(thunk.lazy for thunk in function.fn.thunks)
        and all(
            isinstance(node.op, _SELF_CONTAINED + _BORROWING)
            for node in graph.apply_nodes
            if any(map(_on_device, node.inputs + node.outputs))
        )
    )


class Replay:
    """Stands in for many calls of `function`, which must satisfy `can_replay`."""

    def __init__(self, function: Any) -> None:
        graph, storage = function.maker.fgraph, function.fn.storage_map
        self.works = True
        self._checked = False
        self._function = function
        self._graph = CudaGraph(graph.outputs[0].type.context)
        self._prerequisites = _prerequisites(function)
        self._results = [storage[result] for result in _results(graph)]
        self._updates = [
            (storage[graph.inputs[old]], storage[graph.outputs[new]])
            for new, old in graph.update_mapping.items()
        ]

    def __call__(self, times: int) -> int:
        """Queue up to `times` calls without waiting for the device; return how many are left."""
        if times < _FEWEST_CALLS or not self.works:
            return times
        shapes = self._shapes()
        self._function()  # allocates the intermediate results, and uploads the scalars
        if shapes != self._shapes():
            return times - 1
        times -= 1
        try:
            if not self._checked:
                agree = self._call_both_ways()
                self._checked, times = True, times - 1
                if not agree:
                    raise DltError("A replayed step did not match an ordinary one.")
            self._record()
        except DltError as error:  # the state is that of ordinary calls, which can take over
            print(f"dlt: carrying on more slowly, without CUDA graphs. {error}", file=sys.stderr)
            self.works = False
            return times
        self._graph.launch(times)
        return 0

    def _call_both_ways(self) -> bool:
        """Try the graph, undo that, and make an ordinary call. Say whether the two agree."""
        before = [old[0].copy() for old, _ in self._updates]
        self._record()
        self._graph.launch(1)
        replayed = [np.asarray(old[0]) for old, _ in self._updates]
        for (old, _), value in zip(self._updates, before, strict=True):
            _overwrite(old[0], value)
        self._function()
        return all(
            np.allclose(value, np.asarray(old[0]), rtol=1e-4, atol=1e-6, equal_nan=True)
            for (old, _), value in zip(self._updates, replayed, strict=True)
        )

    def _shapes(self) -> list[tuple[int, ...]]:
        return [old[0].shape for old, _ in self._updates]

    def _record(self) -> None:
        for cell in self._results:
            cell[0] = None
        graph, machine = self._graph, self._function.fn
        kernels: dict[Any, set[int]] = {}
        with graph.recording():
            for node, thunk in zip(machine.nodes, machine.thunks, strict=True):
                if node in self._prerequisites:
                    graph.wait_for(
                        {k for other in self._prerequisites[node] for k in kernels[other]}
                    )
                    thunk()
                    kernels[node] = graph.last_kernels()
                else:
                    thunk()
            graph.wait_for(set().union(*kernels.values()))
            self._store_updates()

    def _store_updates(self) -> None:
        """Copy each new value over the old one, which is where the next call will look."""
        olds = [old[0] for old, _ in self._updates]
        moves = []
        for (old,), (new,) in self._updates:
            if new is not old:
                in_the_way = any(pygpu.gpuarray.may_share_memory(new, other) for other in olds)
                moves.append((old, new.copy() if in_the_way else new))
        for old, new in moves:
            _overwrite(old, new)


def _overwrite(target: Any, value: Any) -> None:
    if target.ndim == 0:  # which pygpu cannot index
        target = target.reshape((1,))
    target[...] = value


def _on_device(variable: Any) -> bool:
    return isinstance(variable.type, GpuArrayType)


def _results(graph: Any) -> set[Any]:
    """The variables that hold new values, for which each call allocates new memory."""
    return set(infer_reuse_pattern(graph, graph.outputs))


def _prerequisites(function: Any) -> dict[Any, set[Any]]:
    """For each node that may launch kernels, the nodes that must finish just before it."""
    graph = function.maker.fgraph
    overwrites, results = graph.orderings(), _results(graph)
    earlier: dict[Any, set[Any]] = {}
    direct: dict[Any, set[Any]] = {}
    last_borrower = None
    for node in function.fn.nodes:
        if not any(map(_on_device, node.outputs)):
            continue
        needed = {each.owner for each in node.inputs} | set(overwrites.get(node, ()))
        aliases = {*getattr(node.op, "view_map", ()), *getattr(node.op, "destroy_map", ())}
        if isinstance(node.op, basic_ops.GpuContiguous):  # an alias only if it can be
            aliases = set()
        allocates = any(out in results and out.index not in aliases for out in node.outputs)
        if allocates or isinstance(node.op, _BORROWING):
            needed.add(last_borrower)
            last_borrower = node
        needed &= direct.keys()
        implied = set().union(*(earlier[other] for other in needed))
        direct[node], earlier[node] = needed - implied, needed | implied
    return direct
