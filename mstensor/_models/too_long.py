"""Says so in plain words when a run has failed because a text is longer than the model's table of positions."""

import re
from collections.abc import Mapping

from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape

# The two lengths that do not broadcast, as ONNX Runtime words it, and as our engine does.
_CLASHES = (
    re.compile(r"broadcast an axis by a dimension other than 1\. (\d+) by (\d+)"),
    re.compile(r"broadcast together, got \w+ of shape \(\d+, (\d+)[,)].* of shape \(\d+, (\d+)[,)]"),
)


def refuse_long_text(error: InvalidValueError, shapes: Mapping[str, Shape]) -> None:
    """Raise if the tokens' length has met a shorter one that the model itself must have brought."""
    tokens = shapes.get("input_ids", ())
    for clash in filter(None, (each.search(str(error)) for each in _CLASHES)):
        most, length = sorted(map(int, clash.groups()))
        if tokens[1:] == (length,) and most < length and not any(most in shape[1:] for shape in shapes.values()):
            raise InvalidValueError(
                f"expected at most the model's {most} tokens, got {length}: cut the text, as a tokenizer does with "
                f"max_length={most}"
            ) from error
