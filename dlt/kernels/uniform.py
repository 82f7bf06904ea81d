"""Theano's MRG31k3p generator (L'Ecuyer and Touzin, 2000), many streams to a vector.

It gives exactly Theano's numbers: element i comes from stream i modulo the number of streams.
"""

import math

import numpy as np

from dlt.kernels.formula import copy
from dlt.kernels.plan import CallPlan, Unsupported, cut, emits
from dlt.kernels.processor import CPU
from dlt.kernels.simd import (
    FirstLanes,
    Lanes,
    Pointer,
    Register,
    least,
    loop,
    share_of,
    vector_length,
    where,
)

import theano
from theano.sandbox.rng_mrg import mrg_uniform

M1, M2 = 2**31 - 1, 2**31 - 21069
# 2³¹ falls just short of one in float32 only with this.
SCALE = {"float32": 4.6566126e-10, "float64": 2.0**-31}
STATE_WORDS = 6


def _reduce(y: Lanes, modulus: int) -> Lanes:
    return y.apply("umin", y - modulus)


def _times_2_15_mod_m2(x: Lanes) -> Lanes:
    return _reduce(((x & 0xFFFF) << 15) + (2**31 - M2) * (x >> 16), M2)


def _advance(state: list[Lanes]) -> list[Lanes]:
    a1, a2, a3, b1, b2, b3 = state
    # a = 2²²a₂ + (2⁷ + 1)a₃ mod M1, where multiplying by a power of two is a rotation.
    rotated = ((a2 & 0x1FF) << 22) + (a2 >> 9) + ((a3 & 0xFFFFFF) << 7) + (a3 >> 24)
    a = _reduce(_reduce(rotated, M1) + a3, M1)
    # b = 2¹⁵b₁ + (2¹⁵ + 1)b₃ mod M2
    b = _reduce(_reduce(_times_2_15_mod_m2(b3) + b3, M2) + _times_2_15_mod_m2(b1), M2)
    return [a, a1, a2, b, b1, b2]


def _draw(registers: list[Register], out: Pointer, mask: FirstLanes | None) -> None:
    new = _advance([register.get() for register in registers])
    for register, word in zip(registers, new, strict=True):
        register.set(where(mask, word, register.get()) if mask else word)
    number = where(new[0] > new[3], new[0] - new[3], new[0] - new[3] + M1)
    out.store(number.astype(out.dtype) * SCALE[out.dtype.name], mask)


def _uniform_kernel(
    task: Lanes, share: Lanes, streams: Lanes, state: Pointer, out: Pointer, size: Lanes
) -> None:
    # Two chains of dependent steps keep the processor busy, if it has the registers for them.
    width = CPU.registers // 16 * vector_length("int32")
    with loop(*share_of(task, share, streams), width) as first:
        own, count = state + first * STATE_WORDS, least(streams - first, width)
        masks = [FirstLanes(count * STATE_WORDS - i * width, width) for i in range(STATE_WORDS)]
        # A stream's words lie together in memory. Here each word gets a vector.
        block = [(own + i * width).load(width, mask) for i, mask in enumerate(masks)]
        registers = [Register(word) for word in _transpose(block, STATE_WORDS)]
        # Only the last turn, or a last group of streams that is short, needs masks.
        whole = where(count.equals(width), (size - first - width + streams) // streams, 0)
        with loop(0, whole, rolled=True) as turn:
            _draw(registers, out + first + turn * streams, None)
        with loop(first + whole * streams, size, streams, rolled=True) as at:
            _draw(registers, out + at, FirstLanes(least(count, size - at), width))
        block = _transpose([register.get() for register in registers], width)
        for i, (vector, mask) in enumerate(zip(block, masks, strict=True)):
            (own + i * width).store(vector, mask)


def _transpose(vectors: list[Lanes], columns: int) -> list[Lanes]:
    """Read `vectors` end to end as a matrix with that many `columns`, and transpose it."""
    width, size = vectors[0].width, len(vectors) * vectors[0].width
    whole = vectors[0].pick([lane % width for lane in range(size)])
    for i, vector in enumerate(vectors):
        widened = vector.pick([lane % width for lane in range(size)])
        whole = whole.pick([lane + size * (lane // width == i) for lane in range(size)], widened)
    order = np.arange(size).reshape(-1, columns).T.reshape(-1, width)
    return [whole.pick(lanes) for lanes in order.tolist()]


@emits(mrg_uniform, known=slice(1, None))
def _emit(
    plan: CallPlan, node: theano.Apply, state: np.ndarray, shape: np.ndarray
) -> list[np.ndarray]:
    numbers, size = node.outputs[1], math.prod(shape.tolist())
    if state.shape[1:] != (STATE_WORDS,) or not len(state) or shape.shape != (numbers.ndim,):
        raise Unsupported
    if not 0 < size <= M1 or min(shape, default=0) < 0:
        raise Unsupported
    if not (state.flags.c_contiguous and plan.may_overwrite(state, [])):
        state = copy(plan, state)
    out, streams = plan.empty(shape.tolist(), numbers.dtype, padded=False), min(size, len(state))
    cycles = 8 * size / vector_length("int32")
    share, tasks = cut(streams, plan.task_count(cycles), 32)
    plan.call(
        (_uniform_kernel,),
        tasks,
        cycles,
        share=share,
        streams=streams,
        state=state,
        out=out,
        size=size,
    )
    return [state, out]
