"""Takes a short message apart by position rather than tag by tag.

On a small tensor, the general decoder costs more than the crossing and the work together.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from mstensor._base.caches import Cache
from mstensor.java._holds import objects
from mstensor.java._protocol import ARRAY, BOOLEAN, CALLBACK, HELD, INTEGER, NULL, REAL, SHORT, TEXT, tags_of
from mstensor.java._wire import Codec

# Calls a function with the values in a mailbox, given its words and its codec.
Caller: TypeAlias = Callable[[Callable[..., object], Any, Codec], object]

# For each value of a fixed length, how to read it from the places of the words after its tag.
_READS = {
    NULL: "None",
    BOOLEAN: "words[{}] == 1",
    INTEGER: "words[{}]",
    REAL: "wire.reals[{}]",
    TEXT: "wire.take_text(words[{}], words[{}])",
    ARRAY: "wire.take_array(words[{}], words[{}], words[{}])",
    HELD: "held(words[{}])",
    CALLBACK: "wire.make_callback(words[{}])",
}

callers: Cache[int, Caller] = Cache(1024)  # By form.


def caller_for(form: int) -> Caller:
    """The caller for messages of this form, which `callers` has from now on."""
    tags = tags_of(form)
    if not tags or not _READS.keys() >= set(tags):
        return callers.put(form, lambda f, _, wire: f(*wire.read()))
    reads, first = [], SHORT + 1
    for tag in tags:
        count = _READS[tag].count("{}")
        reads.append(_READS[tag].format(*range(first, first + count)))
        first += count + 1
    # Without the name, a trace would take it for a user's code. A subscript of a dict's subclass is slower than this.
    scope = {"__name__": __name__, "held": objects.__getitem__}
    return callers.put(form, eval(f"lambda f, words, wire: f({', '.join(reads)})", scope))
