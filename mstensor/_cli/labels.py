"""The names of a model's classes, from a file or from the model's metadata."""

import ast
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from mstensor._base.errors import InvalidValueError
from mstensor._base.extras import require
from mstensor._io.paths import file_errors

# Where a YOLO data set's file, and a Hugging Face model's config.json, keep them.
_KEYS = ("names", "id2label", "label_names")


def read_labels(path: Path, count: int | None) -> list[str]:
    """The names in a file of lines, YAML or JSON. `count` is the model's number of classes, if that is known."""
    with file_errors(path):
        data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig").strip()
    except UnicodeError as error:
        raise InvalidValueError(f"expected UTF-8 or UTF-16 text in '{path}', got: {error}") from error
    if path.suffix.lower() in (".yaml", ".yml") or re.search(r"^names\s*:", text, re.MULTILINE):
        labels = names_in(_yaml(text, path))
    elif (parsed := literal(text)) is not None and text[0] in "[{":
        labels = names_in(parsed)
    elif path.suffix.lower() == ".json":
        labels = None
    else:
        lines = [line.strip() for line in text.splitlines()]
        labels = lines if len(lines) == count else list(filter(None, lines))  # A blank may hold a class's place.
    if not labels:
        raise InvalidValueError(
            f"expected names in '{path}', one a line, or as a list or a mapping from 0 upwards, found none"
        )
    if count not in (None, len(labels)):
        raise InvalidValueError(
            f"expected a label for each of the model's {count} classes, got {len(labels)} in '{path}'"
        )
    return labels


def literal(text: str) -> Any:
    """What JSON or a Python literal stands for, or None. YOLO's exporters store their metadata as the latter."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return parse(text)
    return None


def names_in(stored: Any) -> list[str] | None:
    """The names in a list or in a mapping by number, either of which may lie under one of the usual keys."""
    if isinstance(stored, dict):
        stored = next((stored[key] for key in _KEYS if key in stored), stored)
    if isinstance(stored, dict):
        by_number = {str(number): name for number, name in stored.items()}
        stored = [by_number.get(str(number)) for number in range(len(stored))]
    if not isinstance(stored, list | tuple):
        return None
    # Keras's index of ImageNet has a code before each name.
    names = [each[-1] if isinstance(each, list) and each else each for each in stored]
    return [str(each) for each in names] if all(isinstance(each, str | int) for each in names) else None


def _yaml(text: str, path: Path) -> Any:
    yaml = require("yaml", "vision")
    try:
        return yaml.load(text, yaml.BaseLoader)  # It builds only text, so `no` and `007` stay names.
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidValueError(f"expected YAML in '{path}', got: {error}") from error
