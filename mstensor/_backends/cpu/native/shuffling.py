"""Routines that copy tiles between any places in memory and lines without gaps, by whole vectors and shuffles."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from mstensor._backends.cpu.native import forms, jit
from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.code import Code
from mstensor._backends.cpu.native.integers import least
from mstensor._backends.cpu.native.launching import routine_of
from mstensor._backends.cpu.native.permuting import arranged, in_groups


class Pattern(NamedTuple):
    """How a tile's elements lie within some vectors of memory, but not where those are. So it serves many shapes."""

    width: int  # Of an element, in bytes.
    lanes: int
    rows: int  # How far one tile is from the next.
    # The tile's elements, each as its place among the lanes of all the vectors. A line has `rows` whole rows.
    lines: tuple[tuple[int, ...], ...]


def pattern_of(lines: Sequence[Sequence[int]], rows: int, width: int, lanes: int) -> tuple[Pattern, list[int]]:
    """The pattern of some offsets, and where each of its vectors starts. None starts before the lowest offset.

    None ends after the highest either, unless there is only one.
    """
    offsets, starts = sorted({each for line in lines for each in line}), list[int]()
    for each in offsets:
        if not starts or each >= starts[-1] + lanes:
            starts.append(each)
    moved = [*starts[:-1], max(offsets[-1] + 1 - lanes, offsets[0])]
    places = {each: (at := bisect_right(starts, each) - 1) * lanes + each - moved[at] for each in offsets}
    return Pattern(width, lanes, rows, tuple(tuple(map(places.__getitem__, line)) for line in lines)), moved


@lru_cache(256)
def copier(pattern: Pattern, is_write: bool) -> jit.Library:
    """Copies `count` rows, which are `stride` apart, into lines that are `pitch` apart. A write copies them back.

    There are at least a tile's rows, and the last tile overlaps the one before. Each line has room for a vector more.
    """
    code, (width, lanes, rows, lines) = Code(7), pattern
    address, table, stride, count, stage, pitch, ahead = code.parameters
    length, highest = len(lines[0]), max(map(max, lines))
    starts = [Elements(code, table, forms.BITS[8]).load(at).as_index() for at in range(highest // lanes + 1)]
    # Where each lane of the lines' vectors lies in memory's.
    places = [each for line in lines for each in (*line, *[None] * (-length % lanes))]
    with code.loop(0, count, rows) as row:
        first = least(row, count - rows)
        memory = Elements(code, address, forms.BITS[width]).after(first * stride)
        staged = Elements(code, stage, memory.dtype).after(first * (length // rows))
        in_lines = [pitch * line + at for line in range(len(lines)) for at in range(0, length, lanes)]
        for each in starts:
            memory.prefetch(each + ahead, level=1 if len(lines) == 1 else 2)
        if is_write:
            origins = {place: at for at, place in enumerate(places)}
            picks = list(map(origins.get, range(len(starts) * lanes)))
            vectors = arranged([staged.load(each, lanes) for each in in_lines], picks)
            for start, vector, own in zip(starts, vectors, in_groups(picks, lanes), strict=True):
                with code.using(code.truths([each is not None for each in own])):
                    memory.store(start, vector)
        else:
            with code.using(code.truths([at <= highest for at in range(lanes)])):
                vectors = [memory.load(each, lanes) for each in starts]
            for position, vector in zip(in_lines, arranged(vectors, places), strict=True):
                staged.store(position, vector)
    return routine_of(code)
