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

_MASK = "pixel_mask"  # The second input of some DETR exports, which tells a picture from its padding.


class PictureModel:
    """Its size, layout and type are those of the model's input."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._model = model = mst.Model(args.model, device=args.device)
        inputs = model.input_shapes
        shape, *others = [each for name, each in inputs.items() if name != _MASK] or [()]
        if others or len(shape) != 4 or not (3 in (shape[1], shape[3]) or shape[1] is None):
            raise InvalidValueError(f"expected a model with one input, of RGB pictures, got {inputs}")
        layout = "NHWC" if shape[3] == 3 else "NCHW"
        self._sides, self._size = [shape[layout.index(axis)] for axis in "HW"], args.size
        self._batch = shape[0] or 1
        self._inputs = model.get_inputs()
        self._input = next(each for each in self._inputs if each.name != _MASK)
        dtype = mst.float32 if self._input.quant_params else self._input.dtype
        self._form: dict[str, Any] = {"layout": layout, "dtype": dtype, "device": args.device}
        self.takes_bytes = dtype == mst.uint8
        self.output_shapes = list(model.output_shapes.values())
        self.metadata = model.metadata
        self.names = names_in(self.stored("names")) or None

    def stored(self, key: str) -> Any:
        """The value of a literal in the metadata, or None."""
        return literal(self.metadata.get(key, ""))

    def predict(self, picture: Any, recipe: str, **changes: Any) -> tuple[list[mst.Tensor], Letterbox]:
        """The outputs, whose first image is the picture. A model with a fixed batch gets it several times."""
        options = {"recipe": recipe, **self._form, **changes}
        options |= self._sizing(recipe, options.get("fit"))
        batch, letterboxes = mst.vision.preprocess([picture] * self._batch, **options)
        if self._input.quant_params:
            params, dtype = self._input.quant_params[0], self._input.dtype
            levels = np.iinfo(str(dtype))
            batch = mst.clip(mst.round(batch / params.scale) + params.zero_point, levels.min, levels.max).astype(dtype)
        inputs = [batch if each is self._input else self._full_mask(each, letterboxes[0]) for each in self._inputs]
        return self._model.predict(inputs), letterboxes[0]

    def _sizing(self, recipe: str, fit: str | None) -> dict[str, Any]:
        """A model that fixes a side leaves no room to keep a picture's proportions."""
        from mstensor.vision._recipe import RECIPES

        if not any(self._sides):
            return {"size": self._size}
        size = [side or self._size or RECIPES[recipe].size[0] for side in self._sides]
        return {"size": size, "fit": "stretch" if (fit or RECIPES[recipe].fit) == "shortest_edge" else fit}

    def _full_mask(self, port: mst.Tensor, letterbox: Letterbox) -> mst.Tensor:
        sides = self._batch, *(letterbox.input_size or ())
        shape = [declared or side for declared, side in zip(self._model.input_shapes[_MASK], sides, strict=True)]
        return mst.ones(shape, dtype=port.dtype, device=port.device)
