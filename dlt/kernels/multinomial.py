"""Turns uniform numbers into counts from multinomial distributions, as Theano's C code does."""

import numpy as np

from dlt.kernels.balance import share_of
from dlt.kernels.formula import fill, with_contiguous_rows
from dlt.kernels.plan import CallPlan, Unsupported, cut, emits
from dlt.kernels.product_plan import matrix
from dlt.kernels.simd import Lanes, Pointer, Register, as_long_as, constant, loop, when
from dlt.kernels.tiles import Matrix

import theano
from theano.sandbox.multinomial import MultinomialFromUniform


def _multinomial_kernel(
    task: Lanes,
    share: Lanes,
    shape: tuple[Lanes, Lanes],
    draws: Lanes,
    chances: Matrix,
    uniform: Pointer,
    out: Matrix,
) -> None:
    rows, outcomes = shape
    with loop(*share_of(task, share, rows)) as row, loop(0, draws) as draw:
        threshold = uniform[draw * rows + row].astype("float64")
        total, passed = Register(constant(0, "float64")), Register(0)
        with as_long_as(lambda: (passed.get() < outcomes) & ~(total.get() > threshold)):
            total.set(total.get() + chances.below(row, passed.get()).start[0].astype("float64"))
            passed.set(passed.get() + 1)
        with when((total.get() > threshold) & (passed.get() > 0)):
            count = out.below(row, passed.get() - 1).start
            count.store(count[0].astype("float64") + 1)


@emits(MultinomialFromUniform, known=slice(2, None), applies=lambda node, _: len(node.inputs) == 3)
def _emit(
    plan: CallPlan, node: theano.Apply, chances: np.ndarray, uniform: np.ndarray, draws: np.ndarray
) -> list[np.ndarray]:
    if len(uniform) != len(chances) * int(draws) or not chances.size:
        raise Unsupported
    fill(plan, out := plan.empty(chances.shape, node.outputs[0].dtype), 0)
    cycles = chances.size * int(draws)
    share, tasks = cut(len(chances), plan.task_count(cycles))
    plan.call(
        (_multinomial_kernel,),
        tasks,
        cycles,
        share=share,
        shape=chances.shape,
        draws=int(draws),
        chances=matrix(chances),
        uniform=with_contiguous_rows(plan, uniform),
        out=matrix(out),
    )
    return [out]
