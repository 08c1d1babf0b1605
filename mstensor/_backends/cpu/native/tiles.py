"""The heart of a product: a tile of results that stays in registers throughout its sum."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mstensor._backends.cpu.native import jit
from mstensor._backends.cpu.native.arrays import Argument
from mstensor._backends.cpu.native.code import F32, Code, Index, Variable, Vector

# One running float32 sum of more terms than this loses too much.
LONGEST_SUM = 8192


class Tile(NamedTuple):
    """`rows` rows of `vectors` vectors."""

    rows: int
    vectors: int
    lanes: int

    @property
    def width(self) -> int:
        return self.vectors * self.lanes


def best_tile(rows: int, columns: int) -> Tile:
    """The quickest that fits in a result, where a turn waits for its products, for its loads or for their latency."""
    lanes, registers, _ = jit.processor()

    def time(tile: Tile) -> int:
        turn = max(tile.rows * tile.vectors + 2, 2 * tile.vectors + tile.rows + 2, 8)
        return -(-rows // tile.rows) * -(-columns // tile.width) * turn

    tiles = [
        Tile(high, wide, lanes)
        for wide in range(1, min(columns // lanes, 8) + 1)
        for high in range(1, min(rows, 8) + 1)
    ]
    return min((each for each in tiles if each.vectors * (each.rows + 1) < registers - 1), key=time)


def multiply(
    code: Code,
    tile: Tile,
    depth: int,
    factors: Callable[[Index], tuple[Sequence[Vector], Sequence[Vector]]],
    out: Argument,
    corner: Index,
    pitch: int,
) -> None:
    """Sum `depth` terms into the tile of `out` at `corner`. `factors` gives one's numbers by row, and vectors."""
    totals = [[Variable(code.constant(0, F32, tile.lanes)) for _ in range(tile.vectors)] for _ in range(tile.rows)]
    with code.loop(0, depth) as term:
        numbers, vectors = factors(term)
        for number, row in zip(numbers, totals, strict=True):
            for vector, total in zip(vectors, row, strict=True):
                total.set(vector.times_plus(number, total.get()))
    for down, row in enumerate(totals):
        for across, total in enumerate(row):
            out.store(code.index((corner, 1), (down, pitch), (across, tile.lanes)), total.get())
