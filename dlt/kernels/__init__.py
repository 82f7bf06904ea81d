"""Makes graphs fast on the CPU: rewrites, and the Numba kernels that they swap in.

`rewrites` restates a graph in a few general operations. For given shapes, `plan` turns these
into a list of kernel calls over fixed buffers, and `team` runs that list without Python.
"""
