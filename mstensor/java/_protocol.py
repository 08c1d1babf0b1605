"""How values lie in a mailbox, the block of memory that one call shares with `Mailbox.java`.

`tools/generate.py` writes the numbers here into Java's `Protocol`, and `KINDS` into its `Kind`.

A mailbox starts with a header of 64-bit words. A message has a subject, and words in which each value is a tag and:

    NULL                      nothing
    BOOLEAN, INTEGER, REAL    its bits
    TEXT                      location, count of UTF-16 units
    BIG_INTEGER               its hexadecimal digits, as TEXT
    ARRAY                     kind, location, count
    LIST, MAP                 count, then the items, or each key and value
    INTEGERS                  count, then the integers of a tuple
    HELD                      the id of an object that Java holds
    OBJECT                    the id of a new hold, and the bytes that it keeps alive
    METADATA                  epoch, type code, format, rank, dimensions, then device, NUL and name as TEXT
    TENSOR                    as OBJECT, then as METADATA
    CALLBACK                  its number within this call

A location below the mailbox's size is an offset in it. Any other is the address of an array that is on loan: Java
copies to or from it without the GIL, and the loan keeps it alive meanwhile.
"""

from typing import Any

import numpy as np

MAILBOX_BYTES = 32 << 10

# The header, by word: whether any array is on loan; the id of a tensor that Java freed before this call, or 0; the
# form of a short message (see `tags_of`), or 0; the subject; and the location and the count of the message's words.
ON_LOAN, FREED, FORM, SUBJECT, LOCATION, COUNT = range(6)
# A short message's words follow the header. All else lies from the word BODY on.
SHORT, SHORT_END, BODY = 6, 20, 24
# An INTERRUPTIBLE call has four more: its function; the ticket by which Java can cancel it; the nanoseconds until its
# deadline, or 0; and that deadline's whole length.
FUNCTION, TICKET, TIME_LEFT, TIME_ALLOWED = range(SHORT_END, SHORT_END + 4)

# A subject of 0 or more is the number of a function, or of a callback.
RESULT, ERROR, BORROW, GIVE_BACK, INTERRUPTIBLE = range(-1, -6, -1)
# The commonest results need no tags. NOTHING is None. NUMBER is the integer in LOCATION. NEW_ON_CPU and NEW_ON_GPU are
# a tensor without labels that only this hold knows: its id is in LOCATION, and its type code, rank and dimensions
# follow. ELEMENTS minus a kind is the array at LOCATION and COUNT.
NOTHING, NUMBER, NEW_ON_CPU, NEW_ON_GPU, ELEMENTS = range(-6, -11, -1)

# An ERROR's first value says which exception Java throws. `_errors.py` writes the others.
OTHER_ERROR, ARGUMENT_ERROR, STATE_ERROR, MEMORY_ERROR, FILE_ERROR, INTERRUPTED, TIMED_OUT, PYTHON_ERROR = range(8)

NULL, BOOLEAN, INTEGER, REAL, TEXT, BIG_INTEGER, ARRAY, LIST, MAP, INTEGERS = range(1, 11)
HELD, OBJECT, METADATA, TENSOR, CALLBACK = range(11, 16)
TAG_BITS = 4

# Java's element types, and the types of the arrays that they become.
KINDS: dict[str, np.dtype[Any]] = {
    "byte": np.dtype("u1"),
    "short": np.dtype("i2"),
    "int": np.dtype("i4"),
    "long": np.dtype("i8"),
    "float": np.dtype("f4"),
    "double": np.dtype("f8"),
    "boolean": np.dtype("?"),
}


def tags_of(form: int) -> list[int]:
    """The tags of a message's values. Its form has them as digits of `TAG_BITS`, with the first one highest."""
    return [form >> shift & (1 << TAG_BITS) - 1 for shift in reversed(range(0, form.bit_length(), TAG_BITS))]
