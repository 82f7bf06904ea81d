"""The language that kernels are written in: vectors, pointers and control flow.

A compiler cannot be told to keep a tile of sums in vector registers. So a kernel is traced: it runs
once, at compile time, on `Lanes` and `Pointer` objects that record what it does for LLVM.
Its Python loops therefore unroll, and `loop` and `when` stand for the control flow
that remains.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from dlt.kernels.layout import LINE_BYTES
from dlt.kernels.processor import CPU

_WORD = ir.IntType(64)
KERNEL_TYPE = ir.FunctionType(_WORD, [_WORD.as_pointer(), _WORD])

_builders: list[ir.IRBuilder] = []


@contextmanager
def tracing(function: ir.Function) -> Iterator[None]:
    """Record what is done inside as the body of `function`."""
    _builders.append(ir.IRBuilder(function.append_basic_block()))
    try:
        yield
        builder().ret(_WORD(0))
    finally:
        _builders.pop()


def builder() -> ir.IRBuilder:
    return _builders[-1]


def vector_length(dtype: Any) -> int:
    return CPU.vector_bytes // np.dtype(dtype).itemsize


def _llvm_type(dtype: np.dtype, width: int | None) -> ir.Type:
    if dtype.kind == "f":
        element = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        element = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return ir.VectorType(element, width) if width else element


def _mangled(type_: ir.Type) -> str:
    if isinstance(type_, ir.VectorType):
        return f"v{type_.count}{_mangled(type_.element)}"
    return "p0" if isinstance(type_, ir.PointerType) else type_.intrinsic_name


def intrinsic(name: str, type_: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call the version for `type_` of one of LLVM's own functions."""
    return call(f"llvm.{name}.{_mangled(type_)}", type_, *arguments)


def call(name: str, returns: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic, or a function of the C library, by name."""
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    module = builder().module
    function = module.globals.get(name) or ir.Function(module, signature, name)
    return builder().call(function, arguments)


def _int32(value: int) -> ir.Constant:
    return ir.IntType(32)(value)


def _arithmetic(on_floats: str, on_ints: str, reflected: bool = False) -> Callable[..., "Lanes"]:
    def method(self: "Lanes", other: Any) -> "Lanes":
        a, b = self.paired(other)[:: -1 if reflected else 1]
        operation = getattr(builder(), on_floats if self.dtype.kind == "f" else on_ints)
        return Lanes(operation(a.value, b.value), self.dtype)

    return method


def _comparison(symbol: str) -> Callable[..., "Lanes"]:
    def method(self: "Lanes", other: Any) -> "Lanes":
        a, b = self.paired(other)
        on_floats = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        name = {"f": on_floats, "i": "icmp_signed"}.get(self.dtype.kind, "icmp_unsigned")
        return Lanes(getattr(builder(), name)(symbol, a.value, b.value), bool)

    return method


class Lanes:
    """A vector of `width` numbers, or one number if `width` is None."""

    def __init__(self, value: ir.Value, dtype: Any) -> None:
        self.value, self.dtype = value, np.dtype(dtype)
        self.width: Any = getattr(value.type, "count", None)

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", True)
    __floordiv__, __mod__ = _arithmetic("", "sdiv"), _arithmetic("", "srem")
    __and__, __or__, __xor__ = (_arithmetic("", name) for name in ("and_", "or_", "xor"))
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr")
    __lt__, __le__, __gt__, __ge__, equals, differs = map(
        _comparison, ["<", "<=", ">", ">=", "==", "!="]
    )

    def __neg__(self) -> "Lanes":
        return self * -1

    def __invert__(self) -> "Lanes":
        return self ^ (1 if self.dtype.kind == "b" else -1)

    def paired(self, other: Any) -> tuple["Lanes", "Lanes"]:
        """Both operands at one width. A Python number takes this one's type."""
        other = other if isinstance(other, Lanes) else constant(other, self.dtype)
        width = self.width or other.width
        return self.spread(width), other.spread(width)

    def spread(self, width: int | None) -> "Lanes":
        """One number in each of `width` lanes."""
        if self.width == width:
            return self
        blank = _llvm_type(self.dtype, width)(ir.Undefined)
        first = builder().insert_element(blank, self.value, _int32(0))
        return Lanes(first, self.dtype).pick([0] * (width or 1))

    def astype(self, dtype: Any) -> "Lanes":
        old, new = self.dtype, np.dtype(dtype)
        if old == new:
            return self
        if new.kind == "b":
            return self.differs(0)
        if old.kind == new.kind == "f":
            name = "fpext" if new.itemsize > old.itemsize else "fptrunc"
        elif old.kind == "f" and new.name not in ("int32", "int64", "uint64"):
            return self.astype("int64" if new == "uint32" else "int32").astype(new)  # as C wraps
        elif old.kind == "f":
            name = "fptosi" if new.kind == "i" else "fptoui"
        elif new.kind == "f":
            name = "sitofp" if old.kind == "i" else "uitofp"
        elif old.kind == "b" or new.itemsize > old.itemsize:
            name = "sext" if old.kind == "i" else "zext"
        else:
            name = "trunc"
        return Lanes(getattr(builder(), name)(self.value, _llvm_type(new, self.width)), new)

    def view(self, dtype: Any) -> "Lanes":
        """The same bits, read as another type."""
        return Lanes(builder().bitcast(self.value, _llvm_type(np.dtype(dtype), self.width)), dtype)

    def apply(self, name: str, *others: Any) -> "Lanes":
        """LLVM's lane-by-lane intrinsic of that name, such as `sqrt`."""
        width = max(getattr(x, "width", None) or 0 for x in (self, *others)) or None
        first = self.spread(width)
        operands = [first.value, *(first.paired(other)[1].value for other in others)]
        return Lanes(intrinsic(name, first.value.type, *operands), self.dtype)

    def times_plus(self, factor: Any, term: Any) -> "Lanes":
        return self.apply("fmuladd", factor, term)

    def fold(self, combine: Callable[["Lanes", "Lanes"], "Lanes"]) -> "Lanes":
        """Combine the lanes pairwise down to one number."""
        if self.width == 1:
            return self.lane(0)
        half = self.width // 2
        return combine(self.pick(range(half)), self.pick(range(half, self.width))).fold(combine)

    def pick(self, lanes: Sequence[int], then: "Lanes | None" = None) -> "Lanes":
        """The given `lanes` of this vector, followed by the vector `then`."""
        indices = ir.VectorType(ir.IntType(32), len(lanes))([_int32(lane) for lane in lanes])
        return Lanes(
            builder().shuffle_vector(self.value, (then or self).value, indices), self.dtype
        )

    def lane(self, index: "int | Lanes") -> "Lanes":
        return Lanes(builder().extract_element(self.value, word(index).value), self.dtype)

    def bits(self) -> "Lanes":
        """A mask as one number."""
        bits = builder().bitcast(self.value, ir.IntType(self.width))
        return Lanes(builder().zext(bits, _WORD), "int64")

    def count(self) -> "Lanes":
        """How many lanes of a mask are true."""
        return self.bits().apply("ctpop")


def constant(value: Any, dtype: Any, width: int | None = None) -> Lanes:
    dtype = np.dtype(dtype)
    number = float(dtype.type(value)) if dtype.kind == "f" else int(value)
    return Lanes(_llvm_type(dtype, None)(number), dtype).spread(width)


def ramp(width: int) -> Lanes:
    """0, 1, 2, ... in `width` lanes."""
    numbers = [_int32(lane) for lane in range(width)]
    return Lanes(ir.VectorType(ir.IntType(32), width)(numbers), "int32")


def word(number: Lanes | int) -> Lanes:
    """One int64."""
    return number if isinstance(number, Lanes) else constant(number, "int64")


def least(a: Lanes | int, b: Lanes | int) -> Lanes:
    return word(a).apply("smin", b)


def where(condition: Lanes, a: Any, b: Any) -> Any:
    """`a` or `b`, which are numbers or pointers."""
    if isinstance(a, Pointer):
        return Pointer(builder().select(condition.value, a.value, b.value), a.dtype)
    a, b = (x.spread(x.width or condition.width) for x in a.paired(b))
    return Lanes(builder().select(condition.value, a.value, b.value), a.dtype)


class FirstLanes(Lanes):
    """A mask of the first `length` lanes."""

    def __init__(self, length: Lanes, width: int) -> None:
        self.length = least(length, width)
        super().__init__((ramp(width) < self.length.astype("int32")).value, bool)


class Pointer:
    """The address of numbers of `dtype`. Offsets count numbers, not bytes."""

    def __init__(self, value: ir.Value, dtype: Any) -> None:
        self.value, self.dtype = value, np.dtype(dtype)
        self._stored = np.dtype("uint8") if self.dtype.kind == "b" else self.dtype

    @staticmethod
    def at(address: Lanes, dtype: Any) -> "Pointer":
        stored = _llvm_type(np.dtype("uint8" if np.dtype(dtype).kind == "b" else dtype), None)
        return Pointer(builder().inttoptr(address.value, stored.as_pointer()), dtype)

    def address(self) -> Lanes:
        return Lanes(builder().ptrtoint(self.value, _WORD), "int64")

    def __add__(self, offset: Lanes | int) -> "Pointer":
        return Pointer(builder().gep(self.value, [word(offset).value]), self.dtype)

    def __getitem__(self, offset: Lanes | int) -> Lanes:
        return (self + offset).load()

    def __setitem__(self, offset: Lanes | int, number: Lanes | int) -> None:
        (self + offset).store(word(number))

    def load(self, width: int | None = None, mask: Lanes | None = None) -> Lanes:
        """`width` consecutive numbers. Lanes outside `mask` are not touched, and read as zero."""
        type_ = _llvm_type(self._stored, width)
        address = builder().bitcast(self.value, type_.as_pointer())
        if mask is None:
            value = builder().load(address, align=1)
        else:
            name = f"llvm.masked.load.{_mangled(type_)}.p0"
            value = call(name, type_, address, _int32(1), mask.value, type_(None))
        return Lanes(value, self._stored).astype(self.dtype)

    def gather(self, stride: Lanes, width: int, last: Lanes | int) -> Lanes:
        """`width` numbers, `stride` apart. Lanes beyond `last` repeat that one."""
        lanes = [least(lane, last) for lane in range(width)]
        return join([(self + lane * stride).load() for lane in lanes])

    def prefetch(self, level: int = 1, to_write: bool = False) -> None:
        """Ask for its line in that `level` of the cache."""
        options = map(_int32, (int(to_write), 4 - level, 1))
        line = builder().bitcast(self.value, ir.IntType(8).as_pointer())
        call("llvm.prefetch.p0", ir.VoidType(), line, *options)

    def claim(self, length: int) -> None:
        """Fetch that many numbers to write them soon. They are often in another core's cache."""
        for at in range(0, length, LINE_BYTES // self.dtype.itemsize):
            (self + at).prefetch(to_write=True)

    def store(self, numbers: Lanes, mask: FirstLanes | None = None) -> None:
        numbers = numbers.astype(self.dtype).astype(self._stored)
        value = numbers.value
        address = builder().bitcast(self.value, value.type.as_pointer())
        if mask is None:
            builder().store(value, address, align=1)
        elif CPU.has_masks:
            name = f"llvm.masked.store.{_mangled(value.type)}.p0"
            call(name, ir.VoidType(), value, address, _int32(1), mask.value)
        else:  # AMD's masked stores take about 20 cycles, and Arm has none
            with builder().if_else(mask.length.equals(mask.width).value) as (whole, part):
                with whole:
                    builder().store(value, address, align=1)
                with part:
                    Pointer(self.value, self._stored)._store_first(numbers, mask.length)

    def _store_first(self, numbers: Lanes, count: Lanes) -> None:
        """Fewer than all `numbers`, in pieces of a half, a quarter and so on."""
        if half := numbers.width // 2:
            low, high = numbers.pick(range(half)), numbers.pick(range(half, 2 * half))
            rest, skipped = Register(low), Register(0)
            with when(count >= half):
                self.store(low)
                rest.set(high)
                skipped.set(half)
            (self + skipped.get())._store_first(rest.get(), count - skipped.get())


def byte_table(numbers: np.ndarray) -> Pointer:
    """Constant bytes, as part of the kernel's code."""
    module, type_ = builder().module, ir.ArrayType(ir.IntType(8), numbers.size)
    table = ir.GlobalVariable(module, type_, module.get_unique_name("table"))
    table.initializer = type_(bytearray(numbers.astype("uint8")))
    table.global_constant, table.linkage = True, "private"
    return Pointer(builder().gep(table, [_WORD(0), _WORD(0)]), "uint8")


def join(numbers: list[Lanes]) -> Lanes:
    """A vector of single numbers."""
    vector = _llvm_type(numbers[0].dtype, len(numbers))(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder().insert_element(vector, number.value, _int32(lane))
    return Lanes(vector, numbers[0].dtype)


def on_stack(length: int, dtype: Any) -> Pointer:
    """Scratch space for one task."""
    with builder().goto_entry_block():
        builder().position_at_start(builder().block)  # any later, it would cost a register
        space = builder().alloca(_llvm_type(np.dtype(dtype), None), length)
    space.align = CPU.vector_bytes
    return Pointer(space, dtype)


class Register:
    """A value that changes inside a `loop` or `when`."""

    def __init__(self, initial: Lanes | int) -> None:
        initial = word(initial)
        with builder().goto_entry_block():
            self._slot, self._dtype = builder().alloca(initial.value.type), initial.dtype
        self.set(initial)

    def get(self) -> Lanes:
        return Lanes(builder().load(self._slot), self._dtype)

    def set(self, value: Lanes | int) -> None:
        builder().store(word(value).value, self._slot)


@contextmanager
def loop(start: Any, stop: Any, step: Any = 1, rolled: bool = False) -> Iterator[Lanes]:
    """If `rolled`, the compiler may not unroll it, which takes registers from the body."""
    first, limit, stride = (word(bound).value for bound in (start, stop, step))
    before = builder().block
    test, body, after = (builder().append_basic_block() for _ in range(3))
    builder().branch(test)
    builder().position_at_end(test)
    index = builder().phi(_WORD)
    builder().cbranch(builder().icmp_signed("<", index, limit), body, after)
    builder().position_at_end(body)
    yield Lanes(index, "int64")
    last = builder().block
    index.add_incoming(first, before)
    index.add_incoming(builder().add(index, stride, flags=["nsw"]), last)
    builder().branch(test)
    builder().position_at_end(after)
    if rolled:
        module = builder().module
        hint = module.add_metadata(["llvm.loop.unroll.disable"])
        identity = ir.MDValue(module, [], str(len(module.metadata)))
        identity.operands = (identity, hint)  # LLVM knows a loop by a node that lists itself
        last.terminator.set_metadata("llvm.loop", identity)


@contextmanager
def when(condition: Lanes) -> Iterator[None]:
    with builder().if_then(condition.value):
        yield


@contextmanager
def as_long_as(condition: Callable[[], Lanes]) -> Iterator[None]:
    test, body, end = (builder().append_basic_block() for _ in range(3))
    builder().branch(test)
    builder().position_at_end(test)
    builder().cbranch(condition().value, body, end)
    builder().position_at_end(body)
    yield
    builder().branch(test)
    builder().position_at_end(end)


def finish(condition: Lanes, result: Lanes | int) -> None:
    """Return `result` from the kernel, if `condition` holds."""
    with when(condition):
        builder().ret(word(result).value)


def run_kernel(address: Lanes, words: Pointer, task: Lanes) -> Lanes:
    kernel = builder().inttoptr(address.value, KERNEL_TYPE.as_pointer())
    return Lanes(builder().call(kernel, [words.value, task.value]), "int64")


def hand_over(address: Lanes, task: Lanes) -> None:
    """Leave the task to another kernel, whose arguments are the first of this one's."""
    run_kernel(address, Pointer(builder().function.args[0], "int64"), task)


def each_vector(
    start: Any, stop: Lanes, width: int, rolled: bool = False
) -> Iterator[tuple[Lanes, FirstLanes | None]]:
    """Cover a range with whole vectors, then a masked one. Yields (position, mask) for each."""
    rest = (stop - start) & (width - 1)
    with loop(start, stop - rest, width, rolled) as position:
        yield position, None
    with when(rest > 0):
        yield stop - rest, FirstLanes(rest, width)


def is_finite(numbers: Lanes) -> Lanes:
    """Whether all lanes are."""
    flags = (numbers * 0).differs(0)
    bits = builder().bitcast(flags.value, ir.IntType(flags.width))
    return Lanes(builder().icmp_unsigned("==", bits, bits.type(0)), bool)


@contextmanager
def watching(flags: Sequence[Pointer], dtype: Any, width: int) -> Iterator[Callable[[Lanes], None]]:
    """Clear the `flags` afterwards, unless all that is passed to the function was finite."""
    nans = Register(constant(0, f"i{np.dtype(dtype).itemsize}", width))
    yield lambda x: nans.set(nans.get() | (x - x).view(nans.get().dtype)) if flags else None
    for flag in flags:
        with when(nans.get().differs(0).count() > 0):
            flag.store(constant(0, bool))


def copy_run(target: Pointer, source: Pointer, length: Lanes) -> None:
    width = vector_length(source.dtype)
    for at, mask in each_vector(0, length, width):
        (target + at).store((source + at).load(width, mask), mask)


def clear(start: Pointer, length: Lanes) -> None:
    zeros = constant(0, start.dtype, vector_length(start.dtype))
    for at, mask in each_vector(0, length, zeros.width):
        (start + at).store(zeros, mask)
