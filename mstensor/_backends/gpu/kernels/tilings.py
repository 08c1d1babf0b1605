"""How a matrix product is shared out among threads and workgroups."""

from itertools import product
from math import fsum, prod
from operator import mul
from typing import NamedTuple

from mstensor._backends.gpu.adapters import Traits
from mstensor._base.dtypes import WIDTHS
from mstensor._ir.spec import Spec

CHUNK = 128  # Every tile's sides and staged depth divide it, and it divides every slice.
# A longer inner dimension is cut into slices that are summed afterwards: Mesa 22 ends loops after 65,535 turns.
_LONGEST_SLICE = 8192
_WORTH_A_TEAM = 128  # The inner dimension from which a card's threads share the sums of a thin product.
_WORTH_A_LARGE_TEAM = 2048
_THIN = 8  # Up to this many rows or columns, workgroup memory saves too few loads.
_UNITS = 132  # The workgroups that a large card runs side by side at full speed.
# Microseconds for each of the counts in `_counts`. docs/concepts/drivers.md says how they were fitted.
_COSTS = (2.7e-6, 1.1e-5, 2.8e-5, 0.2, 1.2e-4, 10, 7e-7)


class Tiling(NamedTuple):
    """A tile shared by `down` by `across` threads, each with `rows` rows of `quads` quads.

    A team of `deep` threads takes the place of each, and its members share the inner dimension. With `staged`, the
    operands pass through workgroup memory, from which each thread takes that many quads of depth in a turn.
    """

    down: int
    across: int
    rows: int
    quads: int
    deep: int = 1
    staged: int = 0

    @property
    def height(self) -> int:
        return self.down * self.rows

    @property
    def width(self) -> int:
        return self.across * self.quads * 4

    @property
    def depth(self) -> int:
        """How much of the inner dimension a turn takes."""
        return 4 * self.deep * (self.staged or 1)

    @property
    def per_group(self) -> int:
        """Lone threads come many to a workgroup, so that small matrices leave none idle."""
        return 64 if self.down * self.across == 1 else 1

    @property
    def threads(self) -> int:
        return self.down * self.across * self.deep * self.per_group

    @property
    def shared_quads(self) -> int:
        """Workgroup memory holds the operands of a turn, and at the end the sums of all the members."""
        operands = self.depth // 4 * (self.height + self.width + 2) if self.staged else 0
        return max(operands, self.deep * self.height * self.width // 4 if self.deep > 1 else 0)

    def groups(self, batch: int, m: int, n: int) -> int:
        return -(-batch * -(-m // self.height) * -(-n // self.width) // self.per_group)


_STAGED = (
    Tiling(16, 16, 8, 2, staged=4),
    Tiling(8, 16, 8, 1, staged=4),
    Tiling(16, 16, 4, 1, staged=8),
    Tiling(8, 16, 4, 1, deep=2, staged=4),
    Tiling(4, 8, 4, 1, deep=8, staged=2),
)
_WIDE = Tiling(1, 8, 16, 2), Tiling(1, 8, 4, 1)
_SMALL = Tiling(1, 1, 4, 1)
_ROW = Tiling(1, 1, 1, 1)
_TEAMS_FOR_COLUMNS = Tiling(8, 1, 4, 1, deep=16)


def choose(traits: Traits, result: Spec, k: int) -> tuple[Tiling, int]:
    """A tiling, and the length of a slice of the inner dimension."""
    *stack, m, n = result.shape
    plain = _SMALL if m > 1 else _ROW
    if WIDTHS[result.dtype] > 4:  # Larger tiles of these would not fit the registers.
        return plain, _LONGEST_SLICE
    if not traits.cooperative:
        return next((each for each in _WIDE if each.height <= m and each.width <= n), plain), _LONGEST_SLICE
    if min(m, n) > _THIN:
        fitting = [each for each in _STAGED if 16 * each.shared_quads <= traits.max_shared]
    elif k >= _WORTH_A_TEAM:
        deep = 64 if k >= _WORTH_A_LARGE_TEAM else 32
        fitting = [_TEAMS_FOR_COLUMNS if m > n else Tiling(1, 256 // deep, plain.rows, 1, deep)]
    else:
        return plain, _LONGEST_SLICE
    lengths = {
        min(-(-k // (parts * CHUNK)) * CHUNK, _LONGEST_SLICE) for parts in (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 256)
    }

    def cost(choice: tuple[Tiling, int]) -> float:
        return fsum(map(mul, _COSTS, _counts(*choice, prod(stack), m, k, n)))

    return min(product(fitting, sorted(lengths)), key=cost)


def _counts(tiling: Tiling, length: int, batch: int, m: int, k: int, n: int) -> tuple[float, ...]:
    """What a card's time for a product is made of."""
    slices, turns, area = -(-k // length), -(-min(length, k) // tiling.depth), tiling.height * tiling.width
    waves = -(-tiling.groups(slices * batch, m, n) // _UNITS)
    depth = waves * turns * tiling.depth
    return (
        depth * area,  # Multiplications.
        depth * area * (1 / tiling.rows + 1 / (4 * tiling.quads)),  # Loads into registers.
        depth * (tiling.height + tiling.width),  # Loads into workgroup memory.
        turns,  # Waits for memory.
        waves * area * tiling.deep,  # Sums to store.
        slices > 1,  # A second kernel,
        (slices > 1) * slices * batch * m * n,  # and what it reads.
    )
