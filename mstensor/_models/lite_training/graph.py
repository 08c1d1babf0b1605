"""Lite's `Graph`: a file that is known to hold a model, for training or for inference."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from mstensor._backends.cpu.device import CPU
from mstensor._base.errors import InvalidValueError, ModelFileError
from mstensor._io.paths import as_path, file_errors
from mstensor._models import lite
from mstensor._models.session import Session
from mstensor._models.settings import checked_settings
from mstensor._models.sources import as_source

if TYPE_CHECKING:
    from mstensor._models.lite.training import TrainingFile

SUFFIX = ".ms"


class Graph:
    """As in Lite, `.ms` is added to a path that lacks it. If there is no such file, the path is taken as it is."""

    def __init__(self, path: str) -> None:
        path = path + SUFFIX if not path.endswith(SUFFIX) and os.path.isfile(path + SUFFIX) else path  # noqa: PTH113
        self.source, self._path = as_source(path), as_path(path)
        with file_errors(path), as_path(path).open("rb") as file:
            self._data = file.read() if lite.is_ms(file.peek(lite.HEAD_BYTES)) else None
        if self.for_training(None) is None:
            Session(self.source, checked_settings(None, CPU, 1))

    def for_training(self, loss_name: str | None) -> TrainingFile | None:
        """None if it is a model for inference."""
        try:
            return None if self._data is None else lite.read_training(self._data, self._path, loss_name)
        except InvalidValueError as error:
            raise ModelFileError(f"{self.source.where}: {error}") from error
