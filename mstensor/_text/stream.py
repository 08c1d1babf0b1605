"""Decodes tokens one at a time, as a model generates them."""

import operator
import re
from typing import SupportsIndex

from mstensor._base.errors import InvalidTypeError
from mstensor._text.vocabulary import Vocabulary

_INCOMPLETE = "\ufffd"  # What the bytes of part of a character decode to.
_UNSETTLED = re.compile(r" [ 'nrv]*\Z")  # An ending whose spaces a later token may have cleaned up.


class TextStream:
    """Gives the text that each new token adds. `Tokenizer.stream` makes one, for one thread at a time."""

    def __init__(self, vocabulary: Vocabulary, prompt: list[int]) -> None:
        self._vocabulary = vocabulary
        # A token's spacing depends on those before it, so the last ones that gave text are decoded again with it.
        self._context, self._known = prompt, vocabulary.decode(prompt, True)
        self._pending: list[int] = []
        self._unsettled = ""

    def add(self, token: SupportsIndex) -> str:
        """The new text, which is empty while a character lacks some of its tokens, or its spacing is still open."""
        try:
            pending = [*self._pending, operator.index(token)]
        except TypeError:
            raise InvalidTypeError(f"expected one token's id, got {token!r}") from None
        text, self._pending = self._text_of(pending), pending
        if not text or text.endswith(_INCOMPLETE):
            return ""
        self._context, self._known, self._pending = pending, self._vocabulary.decode(pending, True), []
        text, self._unsettled = self._unsettled + text, ""
        if self._vocabulary.cleans_up and (ending := _UNSETTLED.search(text)):
            text, self._unsettled = text[: ending.start()], ending[0]
        return self._vocabulary.cleaned(text)

    def finish(self) -> str:
        """What `add` held back, which ends in U+FFFD if the tokens ended within a character."""
        text, self._pending, self._unsettled = self._unsettled + self._text_of(self._pending), [], ""
        return self._vocabulary.cleaned(text)

    def _text_of(self, pending: list[int]) -> str:
        text = self._vocabulary.decode(self._context + pending, True)
        # A prompt may end within a character, which the new tokens then complete.
        return text[len(self._known if text.startswith(self._known) else self._known.rstrip(_INCOMPLETE)) :]
