"""Ctrl-C and SIGTERM, which may cut training short but never the saving that follows."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

ECHO_SECONDS = 2  # `timeout` and impatient fingers send one request twice


class StopSignals:
    """Within this context, the two signals are only noted, except while `interrupting`."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._interrupting = False
        self._raised_at = -float("inf")

    def __enter__(self) -> "StopSignals":
        self._before = {n: signal.signal(n, self._note) for n in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *exception: Any) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """Within this context, either signal raises KeyboardInterrupt."""
        self._interrupting = True
        try:
            yield
        finally:
            self._interrupting = False

    def interrupt_if_received(self) -> None:
        """Raise for an earlier signal: Python drops an exception that lands in a `__del__`."""
        if self.received:
            raise KeyboardInterrupt

    @property
    def exit_status(self) -> int:
        """The status that shells give to a process ended by the signal."""
        return 128 + (self.received or signal.SIGINT)

    def _note(self, number: int, frame: Any) -> None:
        self.received = number
        if self._interrupting and time.monotonic() - self._raised_at > ECHO_SECONDS:
            self._raised_at = time.monotonic()
            raise KeyboardInterrupt
