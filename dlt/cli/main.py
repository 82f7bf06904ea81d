"""Chooses the command, and turns a user's mistake into a message."""

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import dlt
from dlt.cli import doctor, evaluate, predict, sample, train
from dlt.cli.output import say
from dlt.errors import DltError

COMMANDS = {
    "train": (train, "train one of the tutorial's chapters"),
    "predict": (predict, "label images, tables or arrays with a saved model"),
    "evaluate": (evaluate, "score a saved model on test data"),
    "sample": (sample, "draw a new tune or new images from a saved rnnrbm or rbm"),
    "doctor": (doctor, "check the compiler, BLAS, device and cache"),
}


def program(*command: str) -> NoReturn:
    """Be the whole process: run `command` with the process's arguments after it, and exit."""
    # The imports make a great many lasting objects, which are slow to search for garbage.
    gc.set_threshold(1_000_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows redirects in a code page of 256 letters
        sys.stdout.reconfigure(errors="backslashreplace")
    status = main([*command, *sys.argv[1:]])
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str]) -> int:
    """Run the command line `arguments`, and return the exit status."""
    parser = argparse.ArgumentParser("dlt", description="The Deep Learning Tutorials on Theano.")
    parser.add_argument("--version", action="version", version=f"dlt {dlt.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    args = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack a label's letters
    try:
        status = COMMANDS[args.command][0].run(args)
        sys.stdout.flush()
        return status or 0
    except BrokenPipeError:  # the reader, `head` perhaps, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # what shells give for SIGPIPE, which Windows lacks
    except (DltError, OSError) as error:
        say(f"dlt: error: {error}")
    except MemoryError as error:
        say(f"dlt: error: out of memory ({error}); try a smaller model or batch, or --chunk-rows")
    except KeyboardInterrupt:
        say("dlt: interrupted")
        return 128 + signal.SIGINT
    return 1
