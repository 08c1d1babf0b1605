"""A model that takes pictures, with the preprocessing that its input asks for."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

import numpy as np

import mstensor as mst
from mstensor._base.errors import InvalidValueError
from mstensor._cli.labels import literal, names_in

if TYPE_CHECKING:
    from mstensor.vision import Letterbox


class PictureModel:
    """Its size, layout and type are those of the model's input."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._model = model = mst.Model(args.model, device=args.device)
        shape, *others = model.input_shapes.values() or [()]
        if others or len(shape) != 4 or not (3 in (shape[1], shape[3]) or shape[1] is None):
            raise InvalidValueError(f"expected a model with one input, of RGB pictures, got {model.input_shapes}")
        layout = "NHWC" if shape[3] == 3 else "NCHW"
        size = [shape[layout.index(axis)] or args.size for axis in "HW"]
        self._batch = shape[0] or 1
        (self._input,) = model.get_inputs()
        dtype = mst.float32 if self._input.quant_params else self._input.dtype
        self._form: dict[str, Any] = {"size": size, "layout": layout, "dtype": dtype, "device": args.device}
        self.takes_bytes = dtype == mst.uint8
        self.output_shapes = list(model.output_shapes.values())
        self.metadata = model.metadata
        self.names = names_in(self.stored("names")) or None

    def stored(self, key: str) -> Any:
        """The value of a literal in the metadata, or None."""
        return literal(self.metadata.get(key, ""))

    def predict(self, picture: Any, **recipe: Any) -> tuple[list[mst.Tensor], Letterbox]:
        """The outputs, whose first image is the picture. A model with a fixed batch gets it several times."""
        batch, letterboxes = mst.vision.preprocess([picture] * self._batch, **self._form, **recipe)
        if self._input.quant_params:
            params, dtype = self._input.quant_params[0], self._input.dtype
            levels = np.iinfo(str(dtype))
            batch = mst.clip(mst.round(batch / params.scale) + params.zero_point, levels.min, levels.max).astype(dtype)
        return self._model.predict(batch), letterboxes[0]
