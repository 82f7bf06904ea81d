"""Start the GPU that the ``device`` flag asks for, or stop and say why it cannot start.

``prepare`` runs just before Theano is imported and ``finish`` just after.
"""

import logging
import os
import re

from dlt.engine.gpu import cuda
from dlt.errors import DltError

_failures: list[BaseException] = []


def prepare(device: str) -> dict[str, str]:
    """Load the libraries that `device` needs, and return the Theano flags that suit it."""
    if not re.fullmatch(r"cuda\d*", device):
        raise DltError(
            f"device={device} is not a device that dlt runs on. Write device=cpu, or device=cuda "
            "(or cuda0, cuda1, ...), which replaced device=gpu."
        )
    try:
        import pygpu  # noqa: F401
    except ImportError as error:
        raise DltError(
            f"device={device} needs pygpu, which this Python cannot import ({error}). It is not "
            "on PyPI: run `make gpu-env`, then use .gpu-env/bin/python."
        ) from None
    cuda.prepare(device)
    # Theano leaves this to stop forked children, but a new interpreter may open the GPU too.
    os.environ.pop("THEANO_GPU_IS_ALREADY_ACTIVE", None)
    logging.getLogger("theano.gpuarray").addFilter(_hold_back_failure)
    # cuDNN 9 passes Theano's check, yet lacks functions that Theano calls.
    return {"dnn.enabled": "False", "print_active_device": "False"}


def finish(device: str) -> None:
    """Check that Theano did open `device`, then add our repairs and rewrites."""
    import theano.gpuarray

    logging.getLogger("theano.gpuarray").removeFilter(_hold_back_failure)
    if not theano.gpuarray.pygpu_activated:
        cause = str(_failures[-1]) if _failures else "Theano gave no reason"
        raise DltError(
            f"device={device} could not start: {cause}\nCheck that g++ is installed, and that the "
            "device exists and has memory to spare; or set device=cpu."
        )
    from dlt.engine.gpu import kernel_edits, ordering, rewrites, threads

    threads.share_the_device()
    kernel_edits.install()
    ordering.use_workspace(ordering.workspaces()[0])
    rewrites.register()


def _hold_back_failure(record: logging.LogRecord) -> bool:
    """Keep the exception that Theano would only log before carrying on with the CPU."""
    error = record.exc_info and record.exc_info[1]
    if error:
        _failures.append(error)
    return not error
