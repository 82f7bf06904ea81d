"""The product for sums of very few terms, such as the gradient of weights from a single row.

It is bound by the pass over C, so it goes straight along each row of C.
"""

import functools
import operator

from dlt.kernels.simd import Lanes, each_vector, loop, vector_length, watching, when, word
from dlt.kernels.tiles import Operands, Tile, additions, has_only_finite


def outer_product_kernel(tile: Tile, terms: int, task: Lanes, operands: Operands) -> None:
    for (m, n, _), a, b, to in operands.of_task(tile, task):
        lanes = vector_length(a.start.dtype)
        skips = to.ignores_zeros() & has_only_finite(b, word(terms), n)
        for applies, add in additions(to):
            with (
                when(applies),
                watching(to.c.finite, a.start.dtype, lanes) as watch,
                loop(0, m) as i,
            ):
                factors, row = [a.below(i, k).start.load() for k in range(terms)], to.below(i, 0)
                used = functools.reduce(operator.or_, (x.differs(0) for x in factors))
                with when(used | ~skips):
                    for j, mask in each_vector(0, n, lanes, rolled=True):
                        first, *rest = (b.below(k, j).start.load(lanes, mask) for k in range(terms))
                        total = first * factors[0]
                        for numbers, factor in zip(rest, factors[1:], strict=True):
                            total = numbers.times_plus(factor, total)
                        result = add(total, functools.partial((row.z.start + j).load, lanes, mask))
                        (row.c.start + j).store(result, mask)
                        watch(result)
