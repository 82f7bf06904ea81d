"""Starts each contender in a process of its own, and measures it."""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from benchmarks.cases import Case

ROOT = Path(__file__).parent.parent
CONTENDERS = {"dlt": "dlt", "off": "dlt, kernels off", "torch": "PyTorch", "jax": "JAX"}
PEER_STYLES = {"torch": ["eager", "compile"], "jax": ["scan", "jit"]}
# Unless glibc keeps freed memory, the peers pay a page fault for every large temporary array.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**32)}
TURNS = 5
BEATEN = 1.6  # a peer that takes this many times as long as another gets no second turn

Entry = tuple[str, str, Case]  # a contender, its variant, and what it runs


class ContenderError(Exception):
    """A contender's process failed."""


@dataclass(frozen=True)
class Result:
    """One measurement. `answer` is the cost, labels or test error that contenders must share."""

    seconds: float
    answer: Any
    variant: str = ""
    megabytes: float = 0


def median_turn(turns: list[Result]) -> Result:
    """The first of `turns`, with the median of their times."""
    return replace(turns[0], seconds=median(turn.seconds for turn in turns))


@dataclass(frozen=True)
class Runner:
    """Runs the peers with `peer_python`, and keeps data and caches in `folder`."""

    peer_python: str
    folder: Path
    all_variants: bool = False

    def race(self, contenders: list[str], case: Case) -> dict[str, Result]:
        """Each contender's best variant on the case."""
        entries = [(name, x, case) for name in contenders for x in self._variants(name, case)]
        results: dict[str, list[Result]] = {name: [] for name in contenders}
        for (name, variant, _), result in zip(entries, self.in_turns(entries), strict=True):
            results[name].append(result)
            if self.all_variants:
                print(f"{name} {variant}: {result.seconds:.3g} s", file=sys.stderr)
        return {name: min(own, key=lambda x: x.seconds) for name, own in results.items()}

    def alone(self, case: Case) -> Result:
        """dlt on the case."""
        return self.race(["dlt"], case)["dlt"]

    def in_turns(self, entries: list[Entry]) -> list[Result]:
        """Each one's median seconds per `case.scaled_to` rows, and its first answer.

        A virtual machine's speed drifts by more than the margins at stake, so they take turns.
        """
        with ExitStack() as stack:
            workers = [stack.enter_context(closing(self._turns(*entry))) for entry in entries]
            turns = [[next(worker)] for worker in workers]
            best = min((own[0].seconds for own in turns if own[0].variant), default=math.inf)
            for _ in range(1, TURNS):
                for worker, own in zip(workers, turns, strict=True):
                    if not own[0].variant or own[0].seconds < BEATEN * best:
                        own.append(next(worker))
        return list(map(median_turn, turns))

    def logreg_command(self, contender: str, cache: Path) -> Result:
        """The whole published logreg experiment, from start to exit, compiling into `cache`."""
        out = tempfile.mkdtemp(dir=self.folder)
        variant = {"torch": "eager/2", "jax": "scan/1"}.get(contender, "")
        arguments = ["scripts/train_logreg.py", "--json", "--out", f"{out}/run"]
        if variant:
            arguments = ["-m", "benchmarks.peer_logreg", contender, variant.split("/")[0], out]
        caches = {
            "THEANO_FLAGS": f"{os.environ.get('THEANO_FLAGS', '')},base_compiledir={cache}",
            "JAX_COMPILATION_CACHE_DIR": str(cache / "jax"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        start = perf_counter()
        report, megabytes = self.process(contender, variant, arguments, caches)
        return Result(perf_counter() - start, report["test_error"], variant, megabytes)

    def _variants(self, contender: str, case: Case) -> list[str]:
        if contender not in PEER_STYLES:
            return [""]
        if not self.all_variants:
            return getattr(case, contender).split()
        styles = PEER_STYLES[contender]
        if case.predict or case.model in ("lenet", "dropout-cnn", "vgg", "resnet"):
            # Prediction has nothing to scan, and convolutions are many times slower in a scan.
            styles = [style for style in styles if style != "scan"]
        return [f"{style}/{threads}" for style in styles for threads in (1, 2)]

    def _turns(self, contender: str, variant: str, case: Case) -> Generator[Result, None, None]:
        job = {
            "case": asdict(case),
            "folder": str(self.folder),
            "framework": contender if variant else "dlt",
            "style": variant.split("/")[0],
        }
        arguments = ["-m", "benchmarks.worker", json.dumps(job)]
        settings = KEEP_FREED_MEMORY if variant else {}
        with self._started(contender, variant, arguments, settings) as worker:
            while line := worker.stdout.readline():
                worker.send_signal(signal.SIGSTOP)  # or its threads would spin on for a while
                report = json.loads(line)
                seconds = report["seconds"] * case.scaled_to / case.rows
                try:
                    yield Result(seconds, report["answer"], variant)
                finally:
                    worker.send_signal(signal.SIGCONT)
                with suppress(BrokenPipeError):  # it has died, and `_started` will say how
                    os.write(worker.stdin.fileno(), b"\n")

    def process(
        self, contender: str, variant: str, arguments: list[str], settings: dict[str, str]
    ) -> tuple[Any, float]:
        """The JSON that the process prints, and its peak memory in megabytes."""
        with self._started(contender, variant, arguments, settings) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        return json.loads(printed), usage.ru_maxrss * 1024 / 1e6

    @contextmanager
    def _started(
        self, contender: str, variant: str, arguments: list[str], settings: dict[str, str]
    ) -> Iterator[Any]:
        python, environment = sys.executable, {**os.environ, **settings}
        environment.pop("DLT_KERNELS", None)
        if contender == "off":
            environment["DLT_KERNELS"] = "off"
        if contender in PEER_STYLES:
            python, threads = self.peer_python, variant.split("/")[1]
            environment |= {"OMP_NUM_THREADS": threads, "PJRT_NPROC": threads}
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            with subprocess.Popen(
                [python, *arguments], cwd=ROOT, env=environment, text=True, **pipes
            ) as process:
                yield process
            if process.returncode:
                errors.seek(0)
                reason = errors.read()[-2000:]
                raise ContenderError(
                    f"{contender} {variant} exited {process.returncode}:\n{reason}"
                )


@contextmanager
def busy_process() -> Iterator[None]:
    """Keep one other process spinning."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()
