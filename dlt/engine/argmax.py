"""argmax from plain reductions, which the kernels and the GPU both have."""

from typing import Any

import numpy as np

import theano.tensor as T
from theano import scalar
from theano.tensor.elemwise import CAReduce


def first_maximum(x: Any, axis: int, places: Any) -> tuple[Any, Any]:
    """The maximum along `axis`, and the first of its indices, `places`, that holds it or a NaN."""
    greatest = CAReduce(scalar.maximum, axis)(x)
    found = T.eq(x, T.shape_padaxis(greatest, axis)) | T.neq(x, x)
    places = places.dimshuffle([0 if i == axis else "x" for i in range(x.ndim)])
    candidates = T.switch(found, places, np.int32(np.iinfo("int32").max))
    return greatest, CAReduce(scalar.minimum, axis)(candidates).astype("int64")
