"""Several calls of a Theano function that has no arguments, recorded as one CUDA graph."""

from collections.abc import Hashable
from typing import Any

from dlt.engine.gpu import parts, patches, pooling, upload
from dlt.engine.gpu.capture import CudaGraph
from dlt.engine.gpu.libgpuarray import buffer_of
from dlt.engine.gpu.ordering import Ordering
from dlt.errors import DltError

from pygpu.gpuarray import GpuArray
from theano.compile import ops
from theano.gpuarray import basic_ops, elemwise, nnet, pool, rng_mrg, subtensor
from theano.gpuarray.type import GpuArrayType
from theano.scan_module.scan_op import Scan

# These modules' operations never call cuBLAS, and so need none of its workspaces.
_WITHOUT_BLAS = {
    module.__name__
    for module in (ops, basic_ops, elemwise, nnet, pool, rng_mrg, subtensor)
    + (parts, patches, pooling, upload)
}


def record(
    function: Any, values: list[Any], most_calls: int, most_bytes: int
) -> tuple[CudaGraph, int]:
    """A graph that updates `values`, one for each input, in place; and the calls that it makes.

    Each call gets memory of its own, so that it can start while the one before is finishing.
    There is at least one, and no more once the graph holds `most_bytes`.
    """
    fgraph, storage = function.maker.fgraph, function.fn.storage_map
    graph, current, calls = CudaGraph(), list(values), 0
    forget_results(function)
    with graph.recording():
        ordering = Ordering(graph)
        while calls < most_calls and graph.bytes_held <= most_bytes:
            for variable, value in zip(fgraph.inputs, current, strict=True):
                storage[variable][0] = value
            for node, thunk in zip(function.fn.nodes, function.fn.thunks, strict=True):
                try:
                    _record_node(node, thunk, storage, ordering)
                except Exception as error:  # of any kind, since an ordinary call went through
                    raise DltError(f"{node.op} cannot be recorded") from error
            for new, old in fgraph.update_mapping.items():
                current[old] = storage[fgraph.outputs[new]][0]
            forget_results(function)
            calls += 1
        _store(current, values, ordering)
        ordering.finish()
    return graph, calls


def forget_results(function: Any) -> None:
    """Drop the memory that `function`, and any loop in it, has kept from its last call."""
    for variable, cell in function.fn.storage_map.items():
        if variable.owner:
            cell[0] = None
    for node in function.fn.nodes:
        if isinstance(node.op, Scan):
            forget_results(node.op.fn)


def overwrite(target: Any, value: Any) -> None:
    """`target[...] = value`, which pygpu cannot do for a scalar."""
    (target if target.ndim else target.reshape((1,)))[...] = value


def place(array: Any) -> Hashable:
    """Equal for two arrays that are the same numbers in the same memory."""
    return buffer_of(array), array.offset, array.shape, array.strides


def on_device(variable: Any) -> bool:
    return isinstance(variable.type, GpuArrayType)


def _record_node(node: Any, thunk: Any, storage: Any, ordering: Ordering) -> None:
    def buffers(variables: list[Any]) -> set[Hashable]:
        return {buffer_of(storage[v][0]) for v in variables if on_device(v)}

    if not any(map(on_device, node.outputs)):
        thunk()
        return
    destroyed = [i for each in getattr(node.op, "destroy_map", {}).values() for i in each]
    reads, writes = buffers(node.inputs), buffers([node.inputs[i] for i in destroyed])
    if type(node.op).__module__ not in _WITHOUT_BLAS:
        writes.add(ordering.take_workspace())
    if isinstance(node.op, Scan):
        forget_results(node.op.fn)
    with ordering.task(reads, writes):
        thunk()
        writes |= buffers(node.outputs) - reads


def _store(news: list[Any], olds: list[Any], ordering: Ordering) -> None:
    """Copy each new value over the old one, which is where the next launch will look."""

    def copy(target: Any, source: Any) -> Any:
        with ordering.task({buffer_of(source)}, {buffer_of(target)}):
            overwrite(target, source)
        return target

    pairs = [
        (old, new)
        for old, new in zip(olds, news, strict=True)
        if isinstance(old, GpuArray) and place(old) != place(new)
    ]
    if any(old.shape != new.shape for old, new in pairs):
        raise DltError("a variable changes its shape")
    doomed = {buffer_of(old) for old, _ in pairs}
    safe = [
        copy(new._empty_like_me(), new) if buffer_of(new) in doomed else new for _, new in pairs
    ]
    for (old, _), new in zip(pairs, safe, strict=True):
        copy(old, new)
