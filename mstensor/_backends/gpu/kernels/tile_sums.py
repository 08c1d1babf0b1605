"""WGSL for the sums of one tile of a matrix product, which each thread keeps in registers."""

from collections.abc import Callable

from mstensor._backends.gpu.expressions import wgsl_type
from mstensor._backends.gpu.kernels.operands import Operand
from mstensor._backends.gpu.kernels.tilings import Tiling
from mstensor._base.dtypes import KINDS
from mstensor._ir.task import Call
from mstensor._ops.matmul import WEIGH

_PARTS = "xyzw"


class TileSums:
    """Statements for the tile at `top` and `left` of the matrix `layer`, over the depths from `start` to `stop`.

    Operands come in blocks of four sides by four depths, each as four quads that lie the way the operand's do.
    """

    def __init__(self, call: Call, tiling: Tiling, a: Operand, b: Operand, depth: int) -> None:
        self._call, self._tiling, self._a, self._b = call, tiling, a, b
        self._quad = f"vec4<{wgsl_type(call.result.dtype)}>"
        self._is_ragged = depth % (tiling.depth if tiling.staged else 4) > 0
        self._sums = [(row, column) for row in range(tiling.rows) for column in range(tiling.quads)]
        size = tiling.shared_quads
        self.declarations = f"\nvar<workgroup> stage: array<{self._quad}, {size}>;" if size else ""

    def start(self) -> str:
        tiling, spots = self._tiling, self._tiling.down * self._tiling.across
        spot, member = f"lane % {spots}u", f"lane / {spots}u" if tiling.deep > 1 else "0u"
        # Neighbouring threads read neighbouring quads of the larger operand.
        if not (tiling.staged or (self._a if tiling.down > 1 else self._b).by_side):
            spot, member = f"lane / {tiling.deep}u % {spots}u", f"lane % {tiling.deep}u"
        return f"""let member = {member};
    let across = {spot} % {tiling.across}u;
    let down = {f"{spot} / {tiling.across}u" if tiling.down > 1 else "0u"};
    {" ".join(f"var sum{row}_{column} = {self._quad}();" for row, column in self._sums)}"""

    def loop(self) -> str:
        return self._staged_loop() if self._tiling.staged else self._direct_loop()

    def store(self) -> str:
        """Statements that `put` the sums. They do so in a loop if there is an epilogue, to compile that only once."""
        tiling = self._tiling

        def place(row: str, column: int) -> tuple[str, str]:
            return f"({row} / 4u * {tiling.down}u + down) * 4u + {row} % 4u", f"across + {column * tiling.across}u"

        def put(row: str, held: int, column: int) -> str:
            return "put(layer, top + {}, left + ({}) * 4u, sum{}_{});".format(*place(row, column), held, column)

        if tiling.deep > 1:
            return self._team_sums([place(f"{row}u", column) for row, column in self._sums])
        if self._call.epilogue is None:
            return " ".join(put(f"{row}u", row, column) for row, column in self._sums)
        steps = [put("row", 0, column) for column in range(tiling.quads)]
        steps += [f"sum{row - 1}_{column} = sum{row}_{column};" for row, column in self._sums if row]
        return f"for (var row = 0u; row < {tiling.rows}u; row++) {{ {' '.join(steps)} }}"

    def _team_sums(self, places: list[tuple[str, str]]) -> str:
        """The members lay out their sums as whole tiles, and each quad of the result is added up by one thread."""
        tiling = self._tiling
        line, size = tiling.width // 4, tiling.height * tiling.width // 4
        shares = [
            f"stage[member * {size}u + ({down}) * {line}u + {across}] = sum{row}_{column};"
            for (down, across), (row, column) in zip(places, self._sums, strict=True)
        ]
        return f"""{" ".join(shares)}
    workgroupBarrier();
    for (var at = lane; at < {size}u; at += {tiling.threads}u) {{
        var total = stage[at];
        for (var other = 1u; other < {tiling.deep}u; other++) {{ total += stage[other * {size}u + at]; }}
        put(layer, top + at / {line}u, left + at % {line}u * 4u, total);
    }}"""

    def _direct_loop(self) -> str:
        def load(operand: Operand, block: str, at: int) -> str:
            side = f"{'top' if operand is self._a else 'left'} + ({block}) * 4u"
            side, depth = (side, f"depth + {at}u") if operand.by_side else (f"{side} + {at}u", "depth")
            return self._trimmed(operand, operand.quad(side, depth), depth)

        return f"""for (var depth = start + member * 4u; depth < stop; depth += {self._tiling.depth}u) {{
        {self._products(load)}
    }}"""

    def _staged_loop(self) -> str:
        """The threads fetch the next turn's operands while they multiply this one's, which hides memory's latency."""
        tiling, fetches, stores = self._tiling, [], []
        # One line of workgroup memory holds an operand's blocks at one depth. A spare quad spreads lines over banks.
        layouts = {"a": (tiling.height // 4, 0), "b": (tiling.width // 4, tiling.depth // 4 * (tiling.height + 1))}

        def cell(operand: Operand, line: str, at: str, block: str) -> str:
            blocks, first = layouts[operand.name]
            return f"stage[{first}u + {line} * {4 * blocks + 1}u + {at} * {blocks}u + {block}]"

        for operand, corner in (self._a, "top"), (self._b, "left"):
            blocks = layouts[operand.name][0]
            count, run = blocks * tiling.depth, blocks if operand.by_side else tiling.depth // 4
            for first in range(0, count, tiling.threads):
                name = f"{operand.name}_next{first}"
                inner, outer = f"(lane % {run}u)", f"(lane / {run}u + {first // run}u)"
                side, depth = (f"{inner} * 4u", outer) if operand.by_side else (outer, f"{inner} * 4u")
                line, block = (f"{outer} / 4u", inner) if operand.by_side else (inner, f"{outer} / 4u")
                guard = f"if lane < {count}u" if count < tiling.threads else ""
                fetches.append((name, guard, operand.quad(f"{corner} + {side}", f"ahead + {depth}")))
                value = self._trimmed(operand, name, f"depth + {depth}")
                stores.append(f"{guard} {{ {cell(operand, line, f'{outer} % 4u', block)} = {value}; }}")
        fetch = " ".join(f"{guard} {{ {name} = {quad}; }}" for name, guard, quad in fetches)
        return f"""{" ".join(f"var {name}: {self._quad};" for name, _, _ in fetches)}
    {{ let ahead = start; {fetch} }}
    for (var depth = start; depth < stop; depth += {tiling.depth}u) {{
        {" ".join(stores)}
        workgroupBarrier();
        let ahead = depth + {tiling.depth}u;
        if ahead < stop {{ {fetch} }}
        for (var step = 0u; step < {tiling.staged}u; step++) {{
            let line = step * {tiling.deep}u + member;
            {self._products(lambda operand, block, at: cell(operand, "line", f"{at}u", block))}
        }}
        workgroupBarrier();
    }}"""

    def _trimmed(self, operand: Operand, quad: str, depth: str) -> str:
        """A quad with zeros past the inner dimension. Other overshoot is never stored."""
        is_inside = f"{self._depths(operand, depth)} < vec4(params.k)"
        return f"select({self._quad}(), {quad}, {is_inside})" if self._is_ragged else quad

    @staticmethod
    def _depths(operand: Operand, first: str) -> str:
        """Those of a quad's four elements."""
        return f"vec4({first})" if operand.by_side else f"vec4(0u, 1u, 2u, 3u) + {first}"

    def _products(self, load: Callable[[Operand, str, int], str]) -> str:
        """Statements for four depths. `load` gives one of the quads of an operand's block."""
        tiling, a, b, lines = self._tiling, self._a, self._b, []

        def element(operand: Operand, block: int, side: int, depth: int) -> str:
            at, part = (depth, side) if operand.by_side else (side, depth)
            return f"{operand.name}{block}_{at}.{_PARTS[part]}"

        for column in range(tiling.quads):
            lines += [f"let b{column}_{at} = {load(b, f'across + {column * tiling.across}u', at)};" for at in range(4)]
            for depth in range(4):
                parts = ", ".join(element(b, column, side, depth) for side in range(4))
                lines.append(f"let right{column}_{depth} = vec4({parts});")
        for block in range(-(-tiling.rows // 4)):
            sides = range(min(4, tiling.rows))
            for at in range(4) if a.by_side else sides:
                lines.append(f"let a{block}_{at} = {load(a, f'down + {block * tiling.down}u', at)};")
            lines += [
                self._product(4 * block + side, column, element(a, block, side, depth), f"right{column}_{depth}")
                for side in sides
                for column in range(tiling.quads)
                for depth in range(4)
            ]
        return " ".join(lines)

    def _product(self, row: int, column: int, left: str, right: str) -> str:
        total = f"sum{row}_{column}"
        if KINDS[self._call.result.dtype] != "f":
            return f"{total} += {left} * {right};"
        added = f"fma(vec4({left}), {right}, {total})"
        return (
            f"{total} = select({added}, {total}, {left} == 0.0);" if self._call.op is WEIGH else f"{total} = {added};"
        )
