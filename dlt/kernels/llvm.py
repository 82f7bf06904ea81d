"""From LLVM's intermediate code to a function that this processor runs, through llvmlite.

Other processes import this file by itself, so it needs nothing else of dlt's.
"""

import functools
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import binding, ir

Processor = tuple[str, str]  # its name and its features

VERSION = binding.llvm_version_info, binding.get_process_triple()


def source(module: ir.Module, processor: Processor) -> str:
    machine = _machine(processor)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    return str(module)


def object_code(source: str, processor: Processor) -> bytes:
    """`source`, optimised and compiled."""
    machine, parsed = _machine(processor), binding.parse_assembly(source)
    parsed.verify()
    # Kernels are vectorised as they are traced, and compile sooner without this.
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(parsed, passes)
    with _in_the_order_written():
        return bytes(machine.emit_object(parsed))


def serve() -> None:
    """Be `object_code` for the process at the other end of the standard streams."""
    while True:
        pickle.dump(object_code(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()


@contextmanager
def _in_the_order_written() -> Iterator[None]:
    """LLVM's scheduler would start all of a tile's loads first, and run out of registers."""
    binding.set_option("", "-enable-misched=False")
    try:
        yield
    finally:
        binding.set_option("", "-enable-misched=True")  # Numba shares these options


def load(code: bytes, name: str, processor: Processor) -> int:
    """Bring `object_code` into the process for good, and return the address of a function in it."""
    engine = _engine(processor)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return int(engine.get_function_address(name))


def _machine(processor: Processor) -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(*processor, 3, relocation, jit=True)


@functools.cache
def _engine(processor: Processor) -> binding.ExecutionEngine:
    machine, empty = _machine(processor), binding.parse_assembly("")
    empty.triple = machine.triple
    return binding.create_mcjit_compiler(empty, machine)
