"""From LLVM's intermediate code to a function that this processor runs, through llvmlite."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import binding, ir

from dlt.kernels.processor import CPU, FEATURES, NAME

TARGET = binding.llvm_version_info, binding.get_process_triple(), NAME, FEATURES, CPU


def object_code(module: ir.Module) -> bytes:
    """`module`, optimised and compiled."""
    machine = _machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    parsed = binding.parse_assembly(str(module))
    parsed.verify()
    # Kernels are vectorised as they are traced, and compile sooner without this.
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(parsed, passes)
    with _in_the_order_written():
        return bytes(machine.emit_object(parsed))


@contextmanager
def _in_the_order_written() -> Iterator[None]:
    """LLVM's scheduler would start all of a tile's loads first, and run out of registers."""
    binding.set_option("", "-enable-misched=False")
    try:
        yield
    finally:
        binding.set_option("", "-enable-misched=True")  # Numba shares these options


def load(code: bytes, name: str) -> int:
    """Bring `object_code` into the process for good, and return the address of a function in it."""
    engine = _engine()
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return int(engine.get_function_address(name))


def _machine() -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(NAME, FEATURES, 3, relocation, jit=True)


@functools.cache
def _engine() -> binding.ExecutionEngine:
    machine, empty = _machine(), binding.parse_assembly("")
    empty.triple = machine.triple
    return binding.create_mcjit_compiler(empty, machine)
