"""WGSL for the running state of a reduction step."""

from collections.abc import Sequence

import numpy as np

from mstensor._backends.gpu import expressions
from mstensor._backends.gpu.expressions import wgsl_type
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, bool_, uint32
from mstensor._ir.op import Reduction
from mstensor._ir.task import Step
from mstensor._ops.table import ELEMENTWISE


class Fold:
    """The step that gives the loop's value `at`. Its state is a total, and for an index also where that stands.

    An index step with a second argument takes the places from there, as when it goes on from partial results.
    """

    def __init__(self, at: int, step: Step, dtypes: Sequence[DataType]) -> None:
        assert isinstance(step.op, Reduction)
        self.at, self.args = at, step.args
        self._op, self._result, self._source = step.op, step.dtype, dtypes[step.args[0]]
        self._dtype = self._source if step.op.gives_index else step.dtype
        # Each variable, and the WGSL type of its elements.
        self.state = {f"total{at}": wgsl_type(self._dtype)} | ({f"place{at}": "u32"} if step.op.gives_index else {})

    def start(self) -> str:
        """Statements that declare the state, as vectors."""
        values = self._identity(), "0xffffffffu"
        return " ".join(f"var {name} = vec4({value});" for name, value in zip(self.state, values, strict=False))

    def take_in(self) -> list[str]:
        """Statements that declare the state after one more point, which is at `place`, with `next_` in each name."""
        term = [f"term{self.at}", f"v{self.args[1]}" if self.args[1:] else "place"]
        return [
            f"let {term[0]} = {expressions.cast(f'v{self.args[0]}', self._source, self._dtype)};",
            *(
                f"let next_{name} = {new};"
                for name, new in zip(self.state, self._merged([*self.state], term), strict=True)
            ),
        ]

    def merge(self, part: str, other: Sequence[str]) -> str:
        """A statement that merges another state into one component of this."""
        own = [f"{name}.{part}" for name in self.state]
        merged = [f"let merged{at} = {each};" for at, each in enumerate(self._merged(own, other))]
        return f"{{ {' '.join(merged)} {' '.join(f'{name} = merged{at};' for at, name in enumerate(own))} }}"

    def finish(self, parts: str) -> str:
        """A statement that declares the step's value from these components of the state."""
        name, dtype = [*self.state][-1], uint32 if self._op.gives_index else self._result
        values = [expressions.cast(f"{name}.{part}", dtype, self._result) for part in parts]
        return f"let v{self.at} = vec4({', '.join(values)});"

    def _merged(self, old: Sequence[str], new: Sequence[str]) -> list[str]:
        if not self._op.gives_index:
            return [expressions.apply(self._op.combine, [old[0], new[0]], self._dtype, self._dtype)]

        def holds(name: str, *args: str) -> str:
            return f"({expressions.apply(ELEMENTWISE[name], args, self._dtype, bool_)} != 0u)"

        beats = "less" if self._op.combine.name == "minimum" else "greater"

        def is_ahead(one: str, other: str) -> str:
            return f"({holds(beats, one, other)} | ({holds('isnan', one)} & !{holds('isnan', other)}))"

        wins = f"{is_ahead(new[0], old[0])} | (!{is_ahead(old[0], new[0])} & ({new[1]} < {old[1]}))"
        return [f"select({before}, {after}, {wins})" for before, after in zip(old, new, strict=True)]

    def _identity(self) -> str:
        kind, name = wgsl_type(self._dtype), self._op.combine.name
        if name in ("add", "multiply"):
            return f"{kind}({int(name == 'multiply')})"
        if KINDS[self._dtype] == "f":
            return f"infinity_{kind}()" if name == "minimum" else f"negative_{kind}(infinity_{kind}())"
        if self._dtype is bool_:
            return f"{int(name == 'minimum')}u"
        limits = np.iinfo(NUMPY_TYPES[self._dtype])
        highest = f"{kind}({limits.max}{'lu' * (kind == 'u64')})"
        return highest if name == "minimum" else f"~{highest}" if limits.min else f"{kind}(0)"
