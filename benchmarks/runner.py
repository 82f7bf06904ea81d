"""Starts each contender in a process of its own, and measures it."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

from benchmarks.cases import Case

ROOT = Path(__file__).parent.parent
CONTENDERS = {"dlt": "dlt", "off": "dlt, kernels off", "torch": "PyTorch", "jax": "JAX"}
PEER_STYLES = {"torch": ["eager", "compile"], "jax": ["scan", "jit"]}
# Unless glibc keeps freed memory, the peers pay a page fault for every large temporary array.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**32)}


class ContenderError(Exception):
    """A contender's process failed."""


@dataclass(frozen=True)
class Result:
    """One measurement. `answer` is the cost, labels or test error that contenders must share."""

    seconds: float
    answer: Any
    variant: str = ""
    megabytes: float = 0


@dataclass(frozen=True)
class Runner:
    """Runs the peers with `peer_python`, and keeps data and caches in `folder`."""

    peer_python: str
    folder: Path
    all_variants: bool = False

    def fastest(self, contender: str, case: Case) -> Result:
        """The contender's best variant on the case, in seconds per `case.scaled_to` rows."""
        results = [self._pass(contender, case, name) for name in self._variants(contender, case)]
        if self.all_variants and contender in PEER_STYLES:
            times = ", ".join(f"{result.variant} {result.seconds:.3g} s" for result in results)
            print(f"{contender}: {times}", file=sys.stderr)
        return min(results, key=lambda result: result.seconds)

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

    def _pass(self, contender: str, case: Case, variant: str) -> Result:
        job = {
            "case": asdict(case),
            "folder": str(self.folder),
            "framework": contender if variant else "dlt",
            "style": variant.split("/")[0],
        }
        arguments = ["-m", "benchmarks.worker", json.dumps(job)]
        report, _ = self.process(
            contender, variant, arguments, KEEP_FREED_MEMORY if variant else {}
        )
        return Result(report["seconds"] * case.scaled_to / case.rows, report["answer"], variant)

    def process(
        self, contender: str, variant: str, arguments: list[str], settings: dict[str, str]
    ) -> tuple[Any, float]:
        """The JSON that the process prints, and its peak memory in megabytes."""
        python, environment = sys.executable, {**os.environ, **settings}
        environment.pop("DLT_KERNELS", None)
        if contender == "off":
            environment["DLT_KERNELS"] = "off"
        if contender in PEER_STYLES:
            python, threads = self.peer_python, variant.split("/")[1]
            environment |= {"OMP_NUM_THREADS": threads, "PJRT_NPROC": threads}
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                [python, *arguments], cwd=ROOT, env=environment, stdout=out, stderr=errors
            )
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            errors.seek(0)
            if process.returncode:
                reason = errors.read().decode(errors="replace")[-2000:]
                raise ContenderError(
                    f"{contender} {variant} exited {process.returncode}:\n{reason}"
                )
            return json.load(out), usage.ru_maxrss * 1024 / 1e6


@contextmanager
def busy_process() -> Iterator[None]:
    """Keep one other process spinning."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()
