"""Theano's MRG31k3p generator (L'Ecuyer and Touzin, 2000), many streams to a vector.

It gives exactly Theano's numbers: element i comes from stream i modulo the number of streams.
"""

import math

import numpy as np

from dlt.kernels.balance import share_of
from dlt.kernels.formula import copy
from dlt.kernels.plan import CallPlan, Unsupported, cut, emits
from dlt.kernels.simd import (
    FirstLanes,
    Lanes,
    Pointer,
    each_vector,
    least,
    loop,
    on_stack,
    vector_length,
    where,
)

import theano
from theano.sandbox.rng_mrg import mrg_uniform

M1, M2 = 2**31 - 1, 2**31 - 21069
# 2³¹ falls just short of one in float32 only with this.
SCALE = {"float32": 4.6566126e-10, "float64": 2.0**-31}
STATE_WORDS = 6
WIDTH = 2 * vector_length("int32")  # two chains of dependent steps keep the processor busy
BLOCK = 512  # streams that take their turns together, so that the numbers are stored in runs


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
    b = _reduce(_times_2_15_mod_m2(_reduce(b1 + b3, M2)) + b3, M2)
    return [a, a1, a2, b, b1, b2]


def _draw(words: list[Pointer], out: Pointer, mask: FirstLanes | None) -> None:
    old = [word.load(WIDTH) for word in words]
    new = _advance(old)
    for word, before, after in zip(words, old, new, strict=True):
        word.store(where(mask, after, before) if mask else after)
    below = new[0] - new[3] - 1
    number = below.apply("umin", below + M1) + 1  # the difference, from 1 to M1
    out.store(number.astype(out.dtype) * SCALE[out.dtype.name], mask)


def _uniform_kernel(
    task: Lanes, share: Lanes, streams: Lanes, state: Pointer, out: Pointer, size: Lanes
) -> None:
    # A stream's words lie together in `state`. Here each word gets a row.
    width, rows = WIDTH, on_stack(STATE_WORDS * BLOCK, "int32")
    start, stop = share_of(task, share, streams)

    def words(at: Lanes) -> list[Pointer]:
        return [rows + at + i * BLOCK for i in range(STATE_WORDS)]

    def stored(first: Lanes) -> list[tuple[Pointer, FirstLanes]]:
        places = range(0, STATE_WORDS * width, width)
        left = (stop - first) * STATE_WORDS
        return [(state + first * STATE_WORDS + i, FirstLanes(left - i, width)) for i in places]

    with loop(start, stop, BLOCK) as first:
        count = least(stop - first, BLOCK)
        with loop(0, count, width, rolled=True) as at:
            block = [place.load(width, mask) for place, mask in stored(first + at)]
            for word, vector in zip(words(at), _transpose(block, STATE_WORDS), strict=True):
                word.store(vector)
        with loop(first, size, streams) as turn:
            for at, mask in each_vector(0, least(count, size - turn), width, rolled=True):
                (out + turn + at + streams).claim(width)  # for the next turn
                _draw(words(at), out + turn + at, mask)
        with loop(0, count, width, rolled=True) as at:
            block = _transpose([word.load(width) for word in words(at)], width)
            for vector, (place, mask) in zip(block, stored(first + at), strict=True):
                place.store(vector, mask)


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
