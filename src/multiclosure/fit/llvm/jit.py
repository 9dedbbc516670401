"""Write a vectorised function with Python's operators, and compile it for this processor.

Python's own loops and branches act while the function is written, so a Python loop is unrolled. `Function.loop` and
`Function.when` make ones that act when it runs. A multiplication and an addition may be fused into one operation.
Nothing else is reordered, and NaN keeps its meaning.

>>> import numpy as np
>>> numbers = np.arange(5, dtype=np.float32)
>>> code = Function(Machine.host())
>>> array = code.array(numbers)
>>> for at, lanes in code.tiles(5, code.width):
...     array.store(at, array.vector(at, lanes) * 2 + 1, lanes)
>>> _ = code.compile()()
>>> numbers.tolist()
[1.0, 3.0, 5.0, 7.0, 9.0]
"""

import contextlib
import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import llvmlite.binding as llvm
from llvmlite import ir

from multiclosure.fit.llvm.memory import Buffer

INT = ir.IntType(32)
FLOAT = ir.FloatType()
ADDRESS = ir.IntType(64)

Raw = Any
"""One of llvmlite's values or types."""


@dataclass(frozen=True)
class Machine:
    """A processor, with its name and features as LLVM writes them."""

    cpu: str
    features: str
    width: int
    """The number of floats, or "lanes", in one vector."""
    registers: int
    """The number of vector registers."""

    @classmethod
    def host(cls) -> Self:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        name = llvm.get_host_cpu_name()
        if not llvm.get_process_triple().startswith("x86"):
            return cls(name, "", width=4, registers=32)  # On Arm, the name implies the features.
        features = llvm.get_host_cpu_features()
        if features.get("avx512f"):
            return cls(name, features.flatten(), width=16, registers=32)
        return cls(name, features.flatten(), width=8 if features.get("avx") else 4, registers=16)


class Value:
    """An integer, a float or a vector of floats in the function being written. Scalars broadcast.

    It has +, −, × and /, where a division of integers drops the remainder. The only comparisons are < and >, between
    floats. `==` emits nothing: it is Python's own test of identity.
    """

    def __init__(self, function: Function, raw: Raw) -> None:
        self.function = function
        self.raw = raw

    def __add__(self, other: Operand) -> Value:
        return self.function.arithmetic("add", self, other)

    def __radd__(self, other: Operand) -> Value:
        return self + other

    def __sub__(self, other: Operand) -> Value:
        return self.function.arithmetic("sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self.function.arithmetic("sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self.function.arithmetic("mul", self, other)

    def __rmul__(self, other: Operand) -> Value:
        return self * other

    def __neg__(self) -> Value:
        return self * -1

    def __truediv__(self, other: Operand) -> Value:
        return self.function.arithmetic("div", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.function.arithmetic("div", other, self)

    def __lt__(self, other: Operand) -> Value:
        return self.function.compare_floats("<", self, other)

    def __gt__(self, other: Operand) -> Value:
        return self.function.compare_floats(">", self, other)

    def __bool__(self) -> bool:
        raise TypeError("This value is known only when the function runs. Use `Function.when` or `Function.where`.")


Operand = Value | float
Index = Value | int


class Variable:
    """A value that a running loop carries from one turn to the next. Read it and assign to it through `value`."""

    def __init__(self, start: Value) -> None:
        self.function = start.function
        self.type = start.raw.type
        self.slot = self.function.preamble.alloca(self.type)
        self.value = start

    @property
    def value(self) -> Value:
        return Value(self.function, self.function.builder.load(self.slot, typ=self.type))

    @value.setter
    def value(self, value: Value) -> None:
        self.function.builder.store(value.raw, self.slot)


@dataclass(frozen=True)
class Array:
    """A flattened buffer as the function sees it. `array[i]` is a scalar, and `array + i` is the rest from there."""

    function: Function
    pointer: Raw
    element: Raw

    def __add__(self, offset: Index) -> Array:
        steps = offset.raw if isinstance(offset, Value) else INT(int(offset))
        pointer = self.function.builder.gep(self.pointer, [steps], source_etype=self.element)
        return Array(self.function, pointer, self.element)

    def __getitem__(self, index: Index) -> Value:
        return Value(self.function, self.function.builder.load((self + index).pointer, typ=self.element))

    def __setitem__(self, index: Index, value: Value) -> None:
        """Store a scalar or a whole vector."""
        self.function.builder.store(value.raw, (self + index).pointer, align=4)

    def vector(self, index: Index, lanes: int | None = None) -> Value:
        """Load a whole vector, or only this many entries, followed by zeros."""
        width = self.function.width
        lanes = width if lanes is None else lanes
        kind = ir.VectorType(FLOAT, lanes)
        loaded = self.function.builder.load((self + index).pointer, typ=kind, align=4)
        if lanes < width:  # `kind(None)` is a vector of zeros, and the index `lanes` picks the first of them.
            loaded = self.function.shuffle(loaded, kind(None), [min(lane, lanes) for lane in range(width)])
        return Value(self.function, loaded)

    def store(self, index: Index, vector: Value, lanes: int) -> None:
        """Store only the first `lanes` entries of a vector."""
        if lanes < self.function.width:
            vector = Value(self.function, self.function.shuffle(vector.raw, vector.raw, range(lanes)))
        self[index] = vector


@dataclass(frozen=True)
class Compiled:
    """A function that can be called with its integer arguments. It keeps its machine code and its buffers alive."""

    entry_point: Callable[..., int]
    engine: object
    buffers: tuple[Buffer, ...]

    def __call__(self, *arguments: int) -> int:
        return self.entry_point(*arguments)


class Function:
    """A function that is being written. It takes `n_arguments` integers, works on buffers, and returns an integer."""

    def __init__(self, machine: Machine, n_arguments: int = 0) -> None:
        self.machine = machine
        self.width = machine.width
        self.vector_type = ir.VectorType(FLOAT, machine.width)
        self.module = ir.Module()
        function = ir.Function(self.module, ir.FunctionType(INT, [INT] * n_arguments), "kernel")
        self.arguments = [Value(self, argument) for argument in function.args]
        # LLVM keeps variables in registers only if they are declared before all other code.
        self.preamble = ir.IRBuilder(function.append_basic_block())
        self.builder = ir.IRBuilder(function.append_basic_block())
        self._body = self.builder.block
        self._buffers: list[Buffer] = []

    def array(self, buffer: Buffer) -> Array:
        """Let the function read and write this very buffer, whose address is written into it."""
        element = {"float32": FLOAT, "int32": INT}.get(buffer.dtype.name)
        if element is None or not buffer.flags.c_contiguous:
            raise ValueError("Compiled code needs a contiguous array of float32 or int32.")
        self._buffers.append(buffer)
        return Array(self, self.preamble.inttoptr(ADDRESS(buffer.ctypes.data), ir.PointerType()), element)

    def integer(self, value: int) -> Value:
        return Value(self, INT(value))

    def scalar(self, value: float) -> Value:
        return Value(self, FLOAT(float(value)))

    def splat(self, value: Operand) -> Value:
        """Return a vector that has this value in every lane."""
        return Value(self, self._converted(value, self.vector_type))

    def arithmetic(self, operation: str, left: Operand, right: Operand) -> Value:
        """Apply `add`, `sub`, `mul` or `div`. A division of integers drops its remainder."""
        left_raw, right_raw = self._alike(left, right)
        if left_raw.type == INT:
            instruction = getattr(self.builder, "sdiv" if operation == "div" else operation)
            return Value(self, instruction(left_raw, right_raw))
        instruction = getattr(self.builder, f"f{operation}")
        return Value(self, instruction(left_raw, right_raw, flags=["contract"]))

    def compare_floats(self, relation: str, left: Operand, right: Operand) -> Value:
        """Return a condition, which is false if either side is NaN."""
        return Value(self, self.builder.fcmp_ordered(relation, *self._alike(left, right)))

    def where(self, condition: Value, if_true: Operand, if_false: Operand) -> Value:
        """Choose between two operands, of which at least one must be a `Value`."""
        return Value(self, self.builder.select(condition.raw, *self._alike(if_true, if_false)))

    def call(self, name: str, value: Value) -> Value:
        """Apply one of LLVM's functions, such as `sqrt` or `exp`, to a float or a vector."""
        suffix = "f32" if value.raw.type == FLOAT else f"v{self.width}f32"
        return Value(self, self._intrinsic(f"llvm.{name}.{suffix}", value.raw.type, value.raw))

    def prefetch(self, array: Array) -> None:
        """Ask for the cache line at the start of `array`. It does no harm to ask for one past a buffer's end."""
        for_reading = INT(0)
        into_outer_caches = INT(2)
        as_data = INT(1)
        self._intrinsic("llvm.prefetch.p0", ir.VoidType(), array.pointer, for_reading, into_outer_caches, as_data)

    def shuffle(self, first: Raw, second: Raw, lanes: Sequence[int]) -> Raw:
        """Pick these lanes from two vectors that are laid end to end."""
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT, len(lanes))(list(lanes)))

    def sums(self, vectors: Sequence[Value]) -> Value:
        """Return a vector whose lane k is the sum over the lanes of vector k. Lanes beyond the last are zero.

        Each round adds the even and odd lanes of two vectors into one, so W sums cost only W − 1 additions.
        """
        even = range(0, 2 * self.width, 2)
        odd = range(1, 2 * self.width, 2)
        partial = [vector.raw for vector in vectors]
        n_rounds = self.width.bit_length() - 1
        for _ in range(n_rounds):
            if len(partial) % 2:
                partial.append(self.splat(0).raw)
            pairs = zip(partial[::2], partial[1::2], strict=True)
            partial = [self.builder.fadd(self.shuffle(*pair, even), self.shuffle(*pair, odd)) for pair in pairs]
        return Value(self, partial[0])

    def total(self, vector: Value) -> Value:
        """Return the sum over a vector's lanes."""
        raw = vector.raw
        while (half := raw.type.count // 2) > 0:
            raw = self.builder.fadd(self.shuffle(raw, raw, range(half)), self.shuffle(raw, raw, range(half, 2 * half)))
        return Value(self, self.builder.extract_element(raw, INT(0)))

    def largest(self, vector: Value) -> Value:
        """Return the largest of a vector's lanes, or NaN if any is that."""
        return Value(self, self._intrinsic(f"llvm.vector.reduce.fmaximum.v{self.width}f32", FLOAT, vector.raw))

    @contextlib.contextmanager
    def loop(self, start: Index, stop: Index, step: int = 1) -> Iterator[Value]:
        """Run the body of the `with` statement for each index in range(start, stop, step)."""
        counter = Variable(Value(self, self._converted(start, INT)))
        test = self.builder.append_basic_block()
        body = self.builder.append_basic_block()
        after = self.builder.append_basic_block()
        self.builder.branch(test)
        self.builder.position_at_end(test)
        index = counter.value
        self.builder.cbranch(self.builder.icmp_signed("<", *self._alike(index, stop)), body, after)
        self.builder.position_at_end(body)
        yield index
        counter.value = index + step
        self.builder.branch(test)
        self.builder.position_at_end(after)

    def tiles(self, count: int, size: int) -> Iterator[tuple[Index, int]]:
        """Cover range(count) with tiles of this size, and yield their start and their size.

        The body of the `for` statement is written at most twice: inside a loop over the whole tiles, and for the
        smaller one that is left. Do not `break` out of it, because that would leave the emitted loop unfinished.
        """
        left_over = count % size
        if count >= size:
            with self.loop(0, count - left_over, size) as start:
                yield start, size
        if left_over:
            yield count - left_over, left_over

    def when(self, condition: Value) -> contextlib.AbstractContextManager[Any]:
        """Run the body of the `with` statement only if the condition holds."""
        return self.builder.if_then(condition.raw)

    def unless(self, condition: Value) -> contextlib.AbstractContextManager[Any]:
        """The opposite of `when`. A comparison with NaN is false, so the body then runs."""
        return self.builder.if_then(self.builder.not_(condition.raw))

    def when_below(self, index: Value, limit: Index) -> contextlib.AbstractContextManager[Any]:
        """`when` for a comparison of two integers."""
        return self.builder.if_then(self.builder.icmp_signed("<", *self._alike(index, limit)))

    def compile(self, result: Index = 0) -> Compiled:
        """End the function by returning `result`, and turn it into machine code."""
        self.builder.ret(self._converted(result, INT))
        self.preamble.branch(self._body)
        triple = llvm.get_process_triple()
        target = llvm.Target.from_triple(triple)
        machine = target.create_target_machine(self.machine.cpu, self.machine.features, opt=2, jit=True)
        module = llvm.parse_assembly(str(self.module))
        module.triple = triple
        module.data_layout = str(machine.target_data)
        module.verify()

        # The code is already unrolled and vectorised as it should be.
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = False
        options.loop_vectorization = False
        options.slp_vectorization = False
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)

        engine = llvm.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        signature = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int32] * len(self.arguments))
        return Compiled(signature(engine.get_function_address("kernel")), engine, tuple(self._buffers))

    def _alike(self, *operands: Operand) -> list[Raw]:
        """Convert the operands to one type: a vector if any is, and otherwise that of the first `Value`."""
        kinds = [operand.raw.type for operand in operands if isinstance(operand, Value)]
        kind = self.vector_type if self.vector_type in kinds else kinds[0]
        return [self._converted(operand, kind) for operand in operands]

    def _converted(self, operand: Operand, kind: Raw) -> Raw:
        if not isinstance(operand, Value):
            operand = self.integer(int(operand)) if kind == INT else self.scalar(operand)
        raw = operand.raw
        if raw.type == kind:
            return raw
        in_first_lane = self.builder.insert_element(self.vector_type(ir.Undefined), raw, INT(0))
        return self.shuffle(in_first_lane, in_first_lane, [0] * self.width)

    def _intrinsic(self, name: str, result: Raw, *arguments: Raw) -> Raw:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = self.module.globals.get(name) or ir.Function(self.module, kind, name)
        return self.builder.call(function, arguments)


def add_up(terms: Sequence[Value]) -> Value:
    """Add the terms from left to right. The order of a sum decides its last bits."""
    return sum(terms[1:], terms[0])
