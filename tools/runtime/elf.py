"""Strips a Linux library of any processor, which the machine's own `strip` cannot do."""

import struct

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian.
_SEGMENT = struct.Struct("<IIQQQQQQ")
_OFFSET, _SIZE, _ALIGNMENT = 2, 5, 7
_LARGEST_PAGE = 1 << 16


def stripped(library: bytes) -> bytes:
    """Only what the loader reads, which is the segments. Other files come back as they are."""
    if not library.startswith(_MAGIC):
        return library
    (table,) = struct.unpack_from("<Q", library, 32)
    (count,) = struct.unpack_from("<H", library, 56)
    segments = [list(each) for each in _SEGMENT.iter_unpack(library[table : table + count * _SEGMENT.size])]
    step = max(_LARGEST_PAGE, *(each[_ALIGNMENT] for each in segments))
    spans = sorted([(0, 64), (table, count * _SEGMENT.size), *((each[_OFFSET], each[_SIZE]) for each in segments)])

    kept = bytearray()
    moved: dict[int, int] = {}
    cut = 0
    for offset, size in spans:
        # A gap closes by whole pages, so that every offset still agrees with its address.
        cut += max(0, offset - cut - len(kept)) // step * step
        moved[offset] = offset - cut
        kept += bytes(max(0, offset - cut - len(kept)))
        kept += library[len(kept) + cut : offset + size]

    for index, segment in enumerate(segments):
        segment[_OFFSET] = moved[segment[_OFFSET]]
        _SEGMENT.pack_into(kept, moved[table] + index * _SEGMENT.size, *segment)
    struct.pack_into("<QQ", kept, 32, moved[table], 0)
    struct.pack_into("<HH", kept, 60, 0, 0)  # No sections.
    return bytes(kept)
