"""The compile cache, as separate processes share it."""

import re

PRODUCT = """
import sys
import dlt, numpy as np, theano.tensor as T
from dlt.compiler import compile_graph

x, y = T.matrices("x", "y")
a, b = (np.ones((40, n), "float32") for n in (40, int(sys.argv[1])))
print(compile_graph([x, y], [T.dot(x, y)])(a, b)[0].mean())
"""


def test_kernels_that_different_processes_compiled_share_no_symbol(python, tmp_path):
    # If they did, a process that loaded both could run one kernel's code for the other.
    for width in (3, 64):
        assert python("-c", PRODUCT, width, flags=f"base_compiledir={tmp_path},cxx=").json == 40
    narrow, wide = (
        set(re.findall(rb"_ZN3dlt7kernels\w+locals\w+", path.read_bytes()))
        for path in tmp_path.rglob("*product_kernel*.nbc")
    )
    assert narrow and wide
    assert not narrow & wide
