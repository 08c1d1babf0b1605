"""The commonest forms of message, taken apart by position rather than tag by tag.

On a small tensor, the general decoder costs more than the crossing and the work together.
"""

from collections.abc import Callable
from typing import Any

from mstensor.java._holds import objects
from mstensor.java._protocol import ARRAY, BOOLEAN, HELD, INTEGER, REAL, SHORT, form
from mstensor.java._wire import Codec

# Each value has a tag before it.
_A, _B, _C = SHORT + 1, SHORT + 3, SHORT + 5

# By form: what calls a function with the values in a wire's words.
SHORTCUTS: dict[int, Callable[[Callable[..., object], Any, Codec], object]] = {
    form(BOOLEAN, HELD): lambda f, words, _: f(words[_A] == 1, objects[words[_B]]),
    form(BOOLEAN, HELD, HELD): lambda f, words, _: f(words[_A] == 1, objects[words[_B]], objects[words[_C]]),
    form(BOOLEAN, HELD, INTEGER): lambda f, words, _: f(words[_A] == 1, objects[words[_B]], words[_C]),
    form(BOOLEAN, HELD, REAL): lambda f, words, wire: f(words[_A] == 1, objects[words[_B]], wire.reals[_C]),
    form(INTEGER): lambda f, words, _: f(words[_A]),
    form(HELD): lambda f, words, _: f(objects[words[_A]]),
    form(HELD, INTEGER): lambda f, words, _: f(objects[words[_A]], words[_B]),
    form(HELD, ARRAY): lambda f, words, wire: f(
        objects[words[_A]], wire.take_array(words[_B], words[_B + 1], words[_B + 2])
    ),
}
