"""Reads weights that lie in files beside the model."""

from pathlib import Path

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.graph import MAX_BYTES


class ExternalFiles:
    """The files in a model's folder and below it. Their names come from the model, and are not trusted."""

    def __init__(self, model: Path | None) -> None:
        self._model = model
        self._total = 0

    def read(self, location: str, offset: int, length: int) -> bytes:
        """`length` bytes from `offset`, or all the rest for a length of -1."""
        if self._model is None:
            raise InvalidValueError(
                f"expected the path of a model whose weights lie in {location!r}, got only the model's bytes"
            )
        try:
            path, target = (self._model.parent / location).resolve(), self._model.resolve().parent
            # In Hugging Face's cache, the model and its weights are links into one other folder.
            is_linked = (self._model.parent / location).is_symlink() and path.is_relative_to(target)
            if not is_linked and not path.is_relative_to(self._model.parent.resolve()):
                raise InvalidValueError(f"expected weights inside the model's folder, got the path {location!r}")
            if not path.is_file():
                raise InvalidValueError(f"expected a file of weights at {str(path)!r}, got none")
            size = path.stat().st_size
            length = size - offset if length == -1 else length
            if min(offset, length) < 0 or offset + length > size:
                raise InvalidValueError(f"expected {length} bytes at {offset} in {location!r}, got a file of {size}")
            self._total += length
            if self._total > MAX_BYTES:
                raise InvalidValueError(f"expected at most {MAX_BYTES} bytes of weights, got {self._total} or more")
            with path.open("rb") as file:
                file.seek(offset)
                return file.read(length)
        except (OSError, RuntimeError) as error:  # The second is a loop of links.
            raise InvalidValueError(f"expected readable weights in {location!r}, got: {error}") from None
