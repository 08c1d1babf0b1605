"""LLVM's text form, written through vectors with Python's operators. No instruction has a fast-math flag."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from mstensor._backends.cpu.native.integers import Condition, Index, Integer


class Element(NamedTuple):
    """What a vector holds, by NumPy's letter for its kind."""

    kind: str
    bits: int

    def __str__(self) -> str:
        return {16: "half", 32: "float", 64: "double"}[self.bits] if self.kind == "f" else f"i{self.bits}"


BOOL, I32, I64, F32, F64 = Element("b", 1), Element("i", 32), Element("i", 64), Element("f", 32), Element("f", 64)

Number: TypeAlias = "Vector | float"


class Code:
    """The body of one function of integers. What changes lives in variables, which LLVM turns into registers."""

    def __init__(self, parameters: int) -> None:
        self.parameters = [Integer(self, f"%p{at}") for at in range(parameters)]
        self.variables: list[str] = []
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self.lanes_in_use: Vector | None = None  # In the last, partial turn of a loop over vectors.
        self.may_give_up = False
        self._names = 0

    def text(self) -> str:
        """A module that defines the function as `main`. That gives 1 if it gave up, and otherwise 0."""
        parameters = ", ".join(f"i64 {each}" for each in self.parameters)
        head = f'define i32 @main({parameters}) nounwind "min-legal-vector-width"="512" {{'
        return "\n".join(
            [head, *self.variables, *self.lines, "ret i32 0", "failure:", "ret i32 1", "}", *self.declarations]
        )

    def name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def value(self, instruction: str) -> str:
        """Add an instruction, and give the name of its result."""
        name = f"%{self.name()}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def vector(self, instruction: str, element: Element, lanes: int) -> Vector:
        return Vector(self, self.value(instruction), element, lanes)

    def constant(self, number: float, element: Element, lanes: int = 1) -> Vector:
        if element.kind == "f":
            rounded = struct.unpack("f", struct.pack("f", number))[0] if element.bits == 32 else number
            text = "0x" + struct.pack(">d", rounded).hex()
        else:
            text = str(int(number)) if element.bits > 1 else str(bool(number)).lower()
        return Vector(self, f"splat ({element} {text})", element, lanes)

    def counting(self, element: Element, lanes: int, step: int = 1) -> Vector:
        """0, `step`, twice that, and so on."""
        return Vector(self, f"<{', '.join(f'{element} {at * step}' for at in range(lanes))}>", element, lanes)

    def truths(self, holds: Sequence[bool]) -> Vector | None:
        """A choice of lanes for `using`."""
        text = ", ".join(f"i1 {each:d}" for each in holds)
        return None if all(holds) else Vector(self, f"<{text}>", BOOL, len(holds))

    def of_index(self, index: Index) -> Vector:
        return self.vector(f"bitcast i64 {index} to <1 x i64>", I64, 1)

    def call(self, function: str, result: str, *arguments: str) -> str:
        """Call an intrinsic. Each argument starts with its type."""
        types = [each[: each.index(">") + 1] if each[0] == "<" else each.split()[0] for each in arguments]
        self.declarations[f"declare {result} @{function}({', '.join(types)})"] = None
        text = f"call {result} @{function}({', '.join(arguments)})"
        if result == "void":
            self.lines.append(text)
            return ""
        return self.value(text)

    @contextmanager
    def loop(self, start: Index, stop: Index, step: Index = 1) -> Iterator[Index]:
        """Repeat the block for each index of a range."""
        if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int) and 0 < stop - start <= step:
            yield start
            return
        name = self.name()
        self.variables.append(f"%{name} = alloca i64")
        self.lines += [f"store i64 {start}, ptr %{name}", f"br label %{name}.test", f"{name}.test:"]
        index = Integer(self, self.value(f"load i64, ptr %{name}"))
        with self.when(index < stop, then=f"{name}.test"):
            yield index
            self.lines.append(f"store i64 {self.value(f'add nsw i64 {index}, {step}')}, ptr %{name}")

    def in_vectors(self, start: Index, stop: Index, lanes: int, is_ragged: bool = True) -> Iterator[Index]:
        """Write the body of a Python loop for each whole vector of a range, and again for the lanes that are left."""
        last = start + ((stop - start) & -lanes) if is_ragged else stop
        with self.loop(start, last, lanes) as index:
            yield index
        if is_ragged:
            with self.when(last < stop), self.using(self.first_lanes(stop - last, lanes)):
                yield last

    @contextmanager
    def each_lane(self, truths: Vector) -> Iterator[Integer]:
        """Repeat the block for each lane in use that holds, in order. There are at most 64."""
        truths = truths if self.lanes_in_use is None else truths & self.lanes_in_use
        rest = Variable(truths.regrouped(Element("u", truths.lanes)).to(I64))
        with self.using(None), self.loop(0, rest.get().intrinsic("ctpop").as_index()):
            bits = rest.get()
            rest.set(bits & (bits - 1))
            yield ((bits - 1) & ~bits).intrinsic("ctpop").as_index()

    def first_lanes(self, count: Index, lanes: int) -> Vector:
        """Which lanes are among the first `count`."""
        return self.counting(I32, lanes) < self.of_index(count).to(I32)

    @contextmanager
    def using(self, lanes: Vector | None) -> Iterator[None]:
        """Let only these lanes touch memory within the block, or all of them."""
        before, self.lanes_in_use = self.lanes_in_use, lanes
        yield
        self.lanes_in_use = before

    @contextmanager
    def when(self, condition: Condition, then: str = "") -> Iterator[None]:
        """Run the block if the condition holds, and go on after it or at the label `then`."""
        name = self.name()
        self.lines += [f"br i1 {str(condition).lower()}, label %{name}.yes, label %{name}.end", f"{name}.yes:"]
        yield
        self.lines += [f"br label %{then or f'{name}.end'}", f"{name}.end:"]

    def give_up_if(self, condition: Vector) -> None:
        """End the function with failure if any lane holds, so that NumPy can take the rare case."""
        self.may_give_up = True
        if self.lanes_in_use is not None:
            condition &= self.lanes_in_use
        with self.when(condition.any(), then="failure"):
            pass


class Variable:
    """A vector that a loop changes."""

    def __init__(self, first: Vector) -> None:
        self._like, self._name = first, f"%{first.code.name()}"
        first.code.variables.append(f"{self._name} = alloca {first.type}")
        self.set(first)

    def get(self) -> Vector:
        return self._like.like(f"load {self._like.type}, ptr {self._name}")

    def set(self, value: Vector) -> None:
        value.code.lines.append(f"store {value.spread(self._like.lanes)}, ptr {self._name}")


def _arithmetic(on_floats: str, on_signed: str, on_unsigned: str = "") -> Callable[[Vector, Number], Vector]:
    def method(self: Vector, other: Number) -> Vector:
        a, b = self.alike(other)
        instruction = {"f": on_floats, "i": on_signed}.get(a.element.kind, on_unsigned or on_signed)
        return a.code.vector(f"{instruction} {a}, {b.name}", BOOL if "cmp" in instruction else a.element, a.lanes)

    return method


def _reflected(method: Callable[[Vector, Number], Vector]) -> Callable[[Vector, float], Vector]:
    return lambda self, other: method(self.alike(other)[1], self)


class Vector:
    """A value of some lanes. One of a single lane, and a Python number, stand for the same in all."""

    __slots__ = ("code", "element", "lanes", "name")

    def __init__(self, code: Code, name: str, element: Element, lanes: int) -> None:
        self.code = code
        self.name = name
        self.element = element
        self.lanes = lanes

    @property
    def type(self) -> str:
        return f"<{self.lanes} x {self.element}>"

    @property
    def suffix(self) -> str:
        """The type as the names of intrinsics spell it."""
        return f"v{self.lanes}{'f' if self.element.kind == 'f' else 'i'}{self.element.bits}"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, instruction: str) -> Vector:
        return self.code.vector(instruction, self.element, self.lanes)

    def shuffled(self, places: Sequence[int | None], more: Vector | None = None) -> Vector:
        """The lanes at `places`. Past the last come those of `more`, or zeros. None leaves a lane undefined."""
        numbers = ", ".join(f"i32 {'poison' if each is None else each}" for each in places)
        mask = f"<{len(places)} x i32> <{numbers}>"
        second = more or f"{self.type} zeroinitializer"
        return self.code.vector(f"shufflevector {self}, {second}, {mask}", self.element, len(places))

    def picked(self, places: Vector) -> Vector:
        """The lanes at places that are known only at run time. LLVM makes one shuffle of this, where there is one."""
        found = self
        for lane in range(self.lanes):
            place = self.code.value(f"extractelement {places}, i64 {lane}")
            one = self.code.value(f"extractelement {self}, {places.element} {place}")
            found = self.like(f"insertelement {found}, {self.element} {one}, i64 {lane}")
        return found

    def spread(self, lanes: int) -> Vector:
        if self.lanes == lanes or self.name.startswith("splat"):
            return Vector(self.code, self.name, self.element, lanes)
        if self.element == BOOL:  # For a shuffle of truths, AVX-512 takes a dozen steps at each use.
            word = self.code.value(f"sext i1 {self.code.value(f'extractelement {self}, i64 0')} to i{lanes}")
            return self.code.vector(f"bitcast i{lanes} {word} to <{lanes} x i1>", BOOL, lanes)
        return self.shuffled([0] * lanes)

    def alike(self, *others: Number) -> list[Vector]:
        """This and `others`, with the same lanes."""
        vectors = [self, *(x if isinstance(x, Vector) else self.code.constant(x, self.element) for x in others)]
        return [each.spread(max(each.lanes for each in vectors)) for each in vectors]

    __add__, __sub__, __mul__ = _arithmetic("fadd", "add"), _arithmetic("fsub", "sub"), _arithmetic("fmul", "mul")
    # On integers these round towards zero, and are undefined for a divisor of 0 and for overflow.
    __truediv__, __mod__ = _arithmetic("fdiv", "sdiv", "udiv"), _arithmetic("", "srem", "urem")
    __and__, __or__, __xor__ = _arithmetic("", "and"), _arithmetic("", "or"), _arithmetic("", "xor")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr", "lshr")
    __lt__, __le__ = _arithmetic("fcmp olt", "icmp slt", "icmp ult"), _arithmetic("fcmp ole", "icmp sle", "icmp ule")
    __gt__, __ge__ = _arithmetic("fcmp ogt", "icmp sgt", "icmp ugt"), _arithmetic("fcmp oge", "icmp sge", "icmp uge")
    equal, unequal = _arithmetic("fcmp oeq", "icmp eq"), _arithmetic("fcmp une", "icmp ne")
    __radd__, __rsub__ = _reflected(__add__), _reflected(__sub__)
    __rmul__, __rtruediv__ = _reflected(__mul__), _reflected(__truediv__)

    def __neg__(self) -> Vector:
        return self.like(f"fneg {self}") if self.element.kind == "f" else 0 - self

    def __invert__(self) -> Vector:
        return self ^ -1

    def __abs__(self) -> Vector:
        return self.intrinsic("fabs") if self.element.kind == "f" else (self < 0).choose(-self, self)

    def any(self) -> Integer:
        """Whether any lane of a truth holds."""
        bits = self.code.value(f"bitcast {self} to i{self.lanes}")
        return Integer(self.code, self.code.value(f"icmp ne i{self.lanes} {bits}, 0"))

    def as_index(self) -> Integer:
        """The first lane of integers."""
        return Integer(self.code, self.code.value(f"extractelement {self.to(I64)}, i64 0"))

    def is_nan(self) -> Vector:
        return self.unequal(self)

    def choose(self, yes: Number, no: Number) -> Vector:
        """`yes` in the lanes where this holds, else `no`. One of them is a vector."""
        typed = yes if isinstance(yes, Vector) else no
        assert isinstance(typed, Vector)
        _, condition, first, second = typed.alike(self, yes, no)
        return first.like(f"select {condition}, {first}, {second}")

    def intrinsic(self, name: str, *others: Number) -> Vector:
        first, *_ = arguments = self.alike(*others)
        result = self.code.call(f"llvm.{name}.{first.suffix}", first.type, *map(str, arguments))
        return Vector(self.code, result, first.element, first.lanes)

    def times_plus(self, factor: Number, term: Number) -> Vector:
        """`self * factor + term`, in one rounding where the processor can."""
        return self.intrinsic("fmuladd", factor, term)

    def reinterpreted(self, kind: str) -> Vector:
        """The same bits as another kind."""
        return self._converted("bitcast", Element(kind, self.element.bits))

    def regrouped(self, element: Element) -> Vector:
        """The same bits in lanes of another width."""
        lanes = self.lanes * self.element.bits // element.bits
        return self.code.vector(f"bitcast {self} to <{lanes} x {element}>", element, lanes)

    def to(self, element: Element) -> Vector:
        """The value in another type, as C converts it."""
        old, is_signed = self.element, self.element.kind == "i"
        if element == old:
            return self
        if element == BOOL:
            return self.unequal(0)
        if element.kind == "f":
            if old.kind == "f":
                return self._converted("fpext" if element.bits > old.bits else "fptrunc", element)
            return self._converted("sitofp" if is_signed else "uitofp", element)
        if old.kind == "f":
            signed = self._converted("fptosi", I64 if element.bits + (element.kind == "u") > 32 else I32)
            whole = signed.like(f"freeze {signed}").to(element)  # Out of range it is any number, but not poison.
            if element != Element("u", 64):
                return whole
            return (self < 2.0**63).choose(whole, whole.like(f"freeze {self._converted('fptoui', element)}"))
        if element.bits == old.bits:
            return self.reinterpreted(element.kind)
        return self._converted("trunc" if element.bits < old.bits else "sext" if is_signed else "zext", element)

    def _converted(self, instruction: str, element: Element) -> Vector:
        return self.code.vector(f"{instruction} {self} to <{self.lanes} x {element}>", element, self.lanes)
