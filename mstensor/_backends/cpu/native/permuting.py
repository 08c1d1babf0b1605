"""Puts the lanes of many vectors in any order, by shuffles of two vectors each."""

from collections.abc import Sequence

from mstensor._backends.cpu.native.code import Vector

# A vector that draws on more vectors than this is cheaper to build by merging.
_MOST_SOURCES = 3


def in_groups(picks: Sequence[int | None], lanes: int) -> list[list[int | None]]:
    padded = [*picks, *[None] * (-len(picks) % lanes)]
    return [padded[at : at + lanes] for at in range(0, len(padded), lanes)]


def _sources_of(picks: Sequence[int | None], lanes: int) -> list[int]:
    return sorted({each // lanes for each in picks if each is not None})


def arranged(sources: Sequence[Vector], picks: Sequence[int | None]) -> list[Vector]:
    """Vectors of the lanes that `picks` names among those of `sources`. None stands for any value.

    As in a merge sort, each half of the sources is put in order first. So a transposition takes n log n shuffles.
    """
    lanes = sources[0].lanes
    if any(len(_sources_of(each, lanes)) > _MOST_SOURCES for each in in_groups(picks, lanes)):
        used = _sources_of(picks, lanes)
        middle, halves, merged = used[len(used) // 2] * lanes, list[Vector](), list(picks)
        for is_low in True, False:
            own = [at for at, each in enumerate(picks) if each is not None and (each < middle) is is_low]
            for place, at in enumerate(own, len(halves) * lanes):
                merged[at] = place
            halves += arranged(sources, [picks[at] for at in own])
        sources, picks = halves, merged
    return [picked(sources, each) for each in in_groups(picks, lanes)]


def picked(sources: Sequence[Vector], picks: Sequence[int | None]) -> Vector:
    lanes = len(picks)
    first, *others = _sources_of(picks, lanes)

    def own(source: int) -> dict[int, int]:
        return {at: each % lanes for at, each in enumerate(picks) if each is not None and each // lanes == source}

    result, places = sources[first], own(first)
    for source in others:
        places |= {at: lanes + lane for at, lane in own(source).items()}
        result = result.shuffled(list(map(places.get, range(lanes))), sources[source])
        places = {at: at for at in places}
    return result if others else result.shuffled(list(map(places.get, range(lanes))))
