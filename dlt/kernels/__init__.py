"""Makes graphs fast on the CPU: a mode for Theano, and the kernels that it swaps in.

`partition` finds the regions of a graph that the kernels cover, and `rewrites` restates each in a
few general operations. For given shapes, `lowering` turns these into a plan, a list of kernel
calls, which `team` runs without Python.
"""

import theano  # noqa: F401  (starting it imports `mode`, which must not be half loaded by then)
