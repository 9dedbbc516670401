"""Write a vectorised function with Python's operators, and compile it for this processor.

Python loops unroll as the function is written; `Function.loop` makes a loop that runs. Only multiply-adds are
fused. Nothing else is reordered, and NaN keeps its meaning.
"""

import contextlib
import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

INT, FLOAT = ir.IntType(32), ir.FloatType()
HUGE_PAGE = 2**21


@dataclass(frozen=True)
class Machine:
    """A processor as LLVM names it, with the floats in one of its vectors and the number of its vector registers."""

    cpu: str
    features: str
    width: int
    registers: int

    @classmethod
    def host(cls) -> Self:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        x86 = llvm.get_process_triple().startswith("x86")
        features = llvm.get_host_cpu_features() if x86 else llvm.FeatureMap()  # on Scenario, the name implies them
        width = 16 if features.get("avx512f") else 8 if features.get("avx") else 4
        return cls(llvm.get_host_cpu_name(), features.flatten(), width, 16 if x86 and width < 16 else 32)


class Value:
    """An integer, a float or a vector of floats in the function being written. Scalars broadcast."""

    def __init__(self, function: "Function", raw: Any) -> None:
        self.function, self.raw = function, raw

    def _with(self, other: "Operand", of_integers: str, of_floats: str, *, swap: bool = False) -> "Value":
        a, b = self.function.alike(*((other, self) if swap else (self, other)))
        builder = self.function.builder
        raw = (
            getattr(builder, of_integers)(a, b)
            if a.type == INT
            else getattr(builder, of_floats)(a, b, flags=["contract"])
        )
        return Value(self.function, raw)

    def __add__(self, other: "Operand") -> "Value":
        return self._with(other, "add", "fadd")

    def __mul__(self, other: "Operand") -> "Value":
        return self._with(other, "mul", "fmul")

    def __sub__(self, other: "Operand") -> "Value":
        return self._with(other, "sub", "fsub")

    def __rsub__(self, other: "Operand") -> "Value":
        return self._with(other, "sub", "fsub", swap=True)

    def __truediv__(self, other: "Operand") -> "Value":
        return self._with(other, "sdiv", "fdiv")

    def __rtruediv__(self, other: "Operand") -> "Value":
        return self._with(other, "sdiv", "fdiv", swap=True)

    __radd__, __rmul__ = __add__, __mul__

    def __lt__(self, other: "Operand") -> "Value":
        return Value(self.function, self.function.builder.fcmp_ordered("<", *self.function.alike(self, other)))

    def __gt__(self, other: "Operand") -> "Value":
        return Value(self.function, self.function.builder.fcmp_ordered(">", *self.function.alike(self, other)))


Operand = Value | float
Index = Value | int


class Variable:
    """A value that a running loop carries from one turn to the next."""

    def __init__(self, start: Value) -> None:
        self.function, self.type = start.function, start.raw.type
        self.slot = self.function.entry.alloca(self.type)
        self.value = start

    @property
    def value(self) -> Value:
        return Value(self.function, self.function.builder.load(self.slot, typ=self.type))

    @value.setter
    def value(self, value: Value) -> None:
        self.function.builder.store(value.raw, self.slot)


@dataclass(frozen=True)
class Array:
    """A flat numpy array as the function sees it. `array[i]` is a scalar, and `array + i` the rest from there."""

    function: "Function"
    pointer: Any
    element: Any

    def __add__(self, offset: Index) -> "Array":
        steps = offset.raw if isinstance(offset, Value) else INT(int(offset))
        return Array(
            self.function, self.function.builder.gep(self.pointer, [steps], source_etype=self.element), self.element
        )

    def __getitem__(self, index: Index) -> Value:
        return Value(self.function, self.function.builder.load((self + index).pointer, typ=self.element))

    def vector(self, index: Index) -> Value:
        return Value(
            self.function, self.function.builder.load((self + index).pointer, typ=self.function.vector, align=4)
        )

    def __setitem__(self, index: Index, value: Value) -> None:
        """Store a scalar or a whole vector."""
        self.function.builder.store(value.raw, (self + index).pointer, align=4)


class Function:
    """int f(int, int), over arrays whose addresses are written into it."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.width, self.vector = machine, machine.width, ir.VectorType(FLOAT, machine.width)
        self.module = ir.Module()
        function = ir.Function(self.module, ir.FunctionType(INT, [INT, INT]), "kernel")
        self.entry, self.builder = (ir.IRBuilder(function.append_basic_block()) for _ in range(2))
        self.body, self.arguments = self.builder.block, [Value(self, each) for each in function.args]
        self._kept: list[Any] = []
        self._free = np.zeros(0, dtype=np.uint8)

    def allocate(self, values: np.typing.ArrayLike, dtype: type = np.float32) -> np.typing.NDArray[Any]:
        """A copy that starts on a cache line, with zeros after its end so that a vector may reach past it.

        Copies share slabs, for which numpy asks Linux for huge pages. Scattered small pages collide in the cache.
        """
        source: np.typing.NDArray[Any] = np.asarray(values, dtype=dtype)
        size = source.nbytes + 128 + -source.nbytes % 64
        if len(self._free) < size:
            slab = np.zeros(size + 4 * HUGE_PAGE, dtype=np.uint8)
            self._free = slab[-slab.ctypes.data % HUGE_PAGE :]
        copy, self._free = self._free[: source.nbytes].view(source.dtype).reshape(source.shape), self._free[size:]
        copy[...] = source
        return copy

    def table(self, values: np.typing.ArrayLike, dtype: type = np.float32) -> Array:
        """An array that starts with these values, and that only the function sees."""
        return self.array(self.allocate(values, dtype))

    def array(self, values: np.typing.NDArray[Any]) -> Array:
        """The function reads and writes this very array, which came from `allocate`."""
        element = {"float32": FLOAT, "int32": INT}[values.dtype.name]
        self._kept.append(values)
        pointer = self.entry.inttoptr(ir.IntType(64)(values.ctypes.data), ir.PointerType())
        return Array(self, pointer, element)

    def constant(self, value: int | float | Sequence[float]) -> Value:
        kind = INT if isinstance(value, int) else FLOAT if isinstance(value, float) else self.vector
        return Value(self, ir.Constant(kind, value))

    def splat(self, value: Operand) -> Value:
        return Value(self, self.alike(value, self.constant([0.0] * self.width))[0])

    def alike(self, *operands: Operand) -> list[Any]:
        kinds = [each.raw.type for each in operands if isinstance(each, Value)]
        kind = self.vector if self.vector in kinds else kinds[0]
        scalar, result = FLOAT if kind == self.vector else kind, []
        for operand in operands:
            raw = operand.raw if isinstance(operand, Value) else scalar(int(operand) if kind == INT else float(operand))
            if raw.type != kind:
                raw = self.builder.insert_element(self.vector(ir.Undefined), raw, INT(0))
                raw = self._shuffle(raw, raw, [0] * self.width)
            result.append(raw)
        return result

    def _shuffle(self, a: Any, b: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.VectorType(INT, len(lanes))(lanes))

    def where(self, condition: Value, yes: Operand, no: Operand) -> Value:
        return Value(self, self.builder.select(condition.raw, *self.alike(yes, no)))

    def call(self, name: str, value: Value) -> Value:
        """One of LLVM's functions of a float or a vector, such as sqrt or exp."""
        kind = value.raw.type
        full = f"llvm.{name}.{'f32' if kind == FLOAT else f'v{self.width}f32'}"
        return Value(self, self._intrinsic(full, kind, value.raw))

    def prefetch(self, array: Array) -> None:
        """Ask for the cache line at its start. It does no harm to ask for one past the end."""
        how = INT(0), INT(2), INT(1)  # a read, into the outer caches, of data
        self._intrinsic("llvm.prefetch.p0", ir.VoidType(), array.pointer, *how)

    def _intrinsic(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [each.type for each in arguments])
        return self.builder.call(self.module.globals.get(name) or ir.Function(self.module, kind, name), arguments)

    def sums(self, vectors: Sequence[Value]) -> Value:
        """A vector whose lane k is the sum over vector k. Lanes beyond the last are zero.

        Each round adds the odd and even lanes of two vectors into one, so W sums cost W − 1 additions.
        """
        level, zero = [each.raw for each in vectors], self.splat(0).raw
        for _ in range(self.width.bit_length() - 1):
            pairs = zip(level[::2], [*level[1::2], zero], strict=False)
            level = [
                self.builder.fadd(*(self._shuffle(a, b, list(range(k, 2 * self.width, 2))) for k in (0, 1)))
                for a, b in pairs
            ]
        return Value(self, level[0])

    def total(self, vector: Value) -> Value:
        return Value(self, self.builder.extract_element(self.sums([vector]).raw, INT(0)))

    @contextlib.contextmanager
    def loop(self, start: Index, stop: Index, step: int = 1) -> Iterator[Value]:
        counter = Variable(self.constant(0) + start)
        test, body, after = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        index = counter.value
        self.builder.cbranch(self.builder.icmp_signed("<", *self.alike(index, stop)), body, after)
        self.builder.position_at_end(body)
        yield index
        counter.value = index + step
        self.builder.branch(test)
        self.builder.position_at_end(after)

    def when(self, condition: Value) -> contextlib.AbstractContextManager[Any]:
        return self.builder.if_then(condition.raw)

    def compile(self, result: Value) -> Callable[[int, int], int]:
        """The compiled function lives as long as this object does."""
        self.builder.ret(result.raw)
        self.entry.branch(self.body)
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(self.machine.cpu, self.machine.features, opt=2, jit=True)
        module = llvm.parse_assembly(str(self.module))
        module.triple, module.data_layout = llvm.get_process_triple(), str(machine.target_data)
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        engine = llvm.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        self._kept.append(engine)
        return ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int32, ctypes.c_int32)(engine.get_function_address("kernel"))
