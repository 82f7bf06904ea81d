"""How many threads the kernels use."""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

MOST_THREADS = 8  # a minibatch has too little work for more


@functools.cache
def thread_count() -> int:
    """One per core that the process may use, within its CPU quota and OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    limits = [cores or 1, int(asked) if asked.isdigit() else MOST_THREADS, MOST_THREADS]
    return max(1, min(*limits, *quotas(Path("/"))))


def quotas(root: Path) -> Iterator[int]:
    """The whole cores allowed by the process's Linux control groups and by their parents."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        mount, own = root / "sys/fs/cgroup" / controllers, Path(group.lstrip("/"))
        for folder in (mount / path for path in (own, *own.parents)):
            files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")  # version 2, version 1
            numbers = " ".join(_text(folder / name) for name in files).split()
            if len(numbers) == 2 and numbers[0].isdigit():
                yield math.floor(int(numbers[0]) / int(numbers[1]))


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
