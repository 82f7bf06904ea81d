"""Locks that a forked child does not inherit in the hands of a thread that it lacks."""

import os
import threading
import weakref

# Neither Theano's compiler nor LLVM may be entered by two threads. A fork waits for them.
compiling = threading.RLock()
_guarded: weakref.WeakSet["Guarded"] = weakref.WeakSet()


class Guarded:
    """Has a `lock`, which is free again after a fork."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        _guarded.add(self)


def _free_all() -> None:
    compiling.release()
    for guarded in _guarded:
        guarded.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=compiling.acquire, after_in_parent=compiling.release, after_in_child=_free_all
    )
