"""Progress on standard error: a bar in a terminal or notebook, plain lines in a log file."""

import sys
import time
from contextlib import suppress

from tqdm import tqdm

from dlt.training.record import Record

SECONDS_BETWEEN_LINES = 5


class Progress:
    """Shows each record of a stage as it arrives."""

    def __init__(self, stage: str, epochs: int, visible: bool) -> None:
        redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._bar = tqdm(desc=stage, total=epochs, unit="epoch", disable=not (visible and redraws))
        self._prints_lines = visible and not redraws
        self._unprinted: str | None = None
        self._printed_at = -float("inf")

    def show(self, record: Record) -> None:
        figures = f"cost {record.cost:.6g}"
        if record.valid_error is not None:
            figures += f", validation {record.valid_error:.6g}"
        self._bar.set_postfix_str(figures, refresh=False)
        self._bar.update(record.epoch - self._bar.n)
        self._unprinted = f"{record.stage}: epoch {record.epoch}, {figures}"
        if time.monotonic() - self._printed_at >= SECONDS_BETWEEN_LINES:
            self._print_line()

    def close(self) -> None:
        self._bar.close()
        self._print_line()

    def _print_line(self) -> None:
        if self._prints_lines and self._unprinted:
            with suppress(OSError):  # Ctrl-C also ends a `| tee`, and the run has yet to be saved
                print(self._unprinted, file=sys.stderr, flush=True)
        self._unprinted, self._printed_at = None, time.monotonic()
