"""From texts to a model's inputs, and from its ids to text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array, int64
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._functions.creation import tensor
from mstensor._io.paths import PathLike
from mstensor._tensor.tensor import Tensor
from mstensor._text.stream import TextStream
from mstensor._text.vocabulary import Text, TokenizerFiles, Vocabulary, read_files

Ids: TypeAlias = Tensor | Array | Sequence[int] | Sequence[Sequence[int]]

# Each input's values for one text's encoding.
_VALUES: dict[str, Callable[[Any], list[int]]] = {
    "input_ids": lambda encoding: encoding.ids,
    "attention_mask": lambda encoding: [1] * len(encoding),
    "token_type_ids": lambda encoding: encoding.type_ids,
    "position_ids": lambda encoding: list(range(len(encoding))),
}
_IDS, _MASK, _TYPES, _ = _NAMES = tuple(_VALUES)


class ModelInputs(Protocol):
    """What a tokenizer reads of a `Model`."""

    @property
    def input_shapes(self) -> Mapping[str, Sequence[int | None]]: ...
    def get_inputs(self) -> Sequence[Tensor]: ...


class _Input(NamedTuple):
    dtype: DataType = int64
    device: DeviceLike = None


class Tokenizer:
    """A model's tokenizer, from its `tokenizer.json` or the folder of that file. Threads may share it.

    With `model`, `encode` gives just the inputs that the model has, with their types and any fixed length.
    """

    def __init__(self, path: PathLike | TokenizerFiles, model: ModelInputs | None = None) -> None:
        self._vocabulary = vocabulary = Vocabulary(path if isinstance(path, TokenizerFiles) else read_files(path))
        single, pair = vocabulary.encode(["a", ("a", "a")], None)
        (empty,) = vocabulary.encode([""], None)
        self._special_counts = len(empty.ids), len(pair.ids) - 2 * (len(single.ids) - len(empty.ids))
        self._length: int | None = None
        if model is None:
            # Where special tokens mark the second text of a pair, as BERT's do, the model was trained with types.
            has_types = bool(empty.ids) and any(pair.type_ids)
            names = vocabulary.input_names or [_IDS, _MASK, *[_TYPES] * has_types]
            self._inputs = {name: _Input() for name in names if name in _NAMES}
            return
        shapes = getattr(model, "input_shapes", None)
        if shapes is None:
            raise InvalidTypeError(f"expected a Model, got {type(model).__name__}")
        if len(shapes.get(_IDS, ())) != 2:
            raise InvalidValueError(f"expected a model with {_IDS!r} of shape (texts, tokens), got {shapes}")
        self._inputs = {
            each.name: _Input(each.dtype, each.device) for each in model.get_inputs() if each.name in _NAMES
        }
        self._length = shapes[_IDS][1]

    def encode(self, texts: str | Iterable[Text], max_length: int | None = None) -> dict[str, Tensor]:
        """Tensors of shape (texts, tokens) by the names of a model's inputs, padded to the longest text.

        An item is a text or, as a reranker takes them, a pair of texts. `max_length` cuts each to that many tokens,
        special ones included. Without it nothing is cut.
        """
        batch = _checked_texts(texts)
        least = max(self._special_counts[not isinstance(each, str)] + 1 for each in batch)
        if max_length is not None and not (isinstance(max_length, Integral) and least <= max_length < 1 << 31):
            raise InvalidValueError(f"expected a max_length of at least {least}, got {max_length!r}")
        encodings = self._vocabulary.encode(batch, max_length and int(max_length))
        longest = max(map(len, encodings))
        if self._length and longest > self._length:
            raise InvalidValueError(
                f"expected at most the model's {self._length} tokens, got {longest}: pass max_length={self._length}"
            )
        length = self._length or longest
        return {
            name: _named_tensor(self._padded(name, encodings, length), name, wanted)
            for name, wanted in self._inputs.items()
        }

    def decode(self, ids: Ids, *, skip_special_tokens: bool = True) -> Any:
        """The text of a row of ids, or a list of texts for several rows."""
        rows = _listed(ids)
        if rows and isinstance(rows[0], list):
            return [self._decoded(row, skip_special_tokens) for row in rows]
        return self._decoded(rows, skip_special_tokens)

    def stream(self, prompt: Ids = ()) -> TextStream:
        """A decoder for the tokens that follow the row of ids `prompt`, whose own text it leaves out."""
        return TextStream(self._vocabulary, _checked_row(_listed(prompt)))

    def token_id(self, token: str) -> int:
        """The id of one token of the vocabulary, such as the one that ends a text."""
        if not isinstance(token, str) or (found := self._vocabulary.token_id(token)) is None:
            raise InvalidValueError(f"expected a token of the vocabulary, got {token!r}")
        return found

    def _decoded(self, row: Any, skip_special_tokens: bool) -> str:
        return self._vocabulary.cleaned(self._vocabulary.decode(_checked_row(row), skip_special_tokens))

    def _padded(self, name: str, encodings: list[Any], length: int) -> Array:
        """Built as lists, since each further kind of NumPy call costs a short text more than its tokens do."""
        filler, rows = self._vocabulary.pad_id if name == _IDS else 0, []
        for encoding in encodings:
            values = _VALUES[name](encoding)
            padding = [filler] * (length - len(values))
            rows.append(padding + values if self._vocabulary.pads_left else values + padding)
        return np.array(rows, np.int64)


def _named_tensor(array: Array, name: str, wanted: _Input) -> Tensor:
    if wanted.dtype is not int64:
        return tensor(array, dtype=wanted.dtype, device=wanted.device, name=name)
    made = Tensor._from_host(array, resolve_device(wanted.device))
    made.name = name
    return made


def _checked_texts(texts: Any) -> list[Text]:
    items = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str | bytes) else [texts]
    if not items:
        raise InvalidValueError("expected at least one text, got none")
    batch: list[Text] = []
    for index, item in enumerate(items):
        parts = tuple(item) if isinstance(item, list | tuple) and len(item) == 2 else (item,)
        for part in parts:
            if not isinstance(part, str):
                raise InvalidTypeError(f"expected a text or a pair of texts as item {index}, got {type(part).__name__}")
            try:
                part.encode()
            except UnicodeEncodeError as error:
                raise InvalidValueError(
                    f"expected whole characters in text {index}, got half of a surrogate pair at {error.start}"
                ) from None
        batch.append(parts[0] if len(parts) == 1 else parts)
    return batch


def _listed(ids: Any) -> list[Any]:
    listed = _plain(ids)
    if not isinstance(listed, list):
        raise InvalidTypeError(f"expected a row of ids, got {type(listed).__name__}")
    return listed


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(map(_plain, value)) if isinstance(value, list | tuple | range) else value


def _checked_row(row: Any) -> list[int]:
    if wrong := [each for each in _listed(row) if type(each) is not int]:
        raise InvalidTypeError(f"expected integers as ids, got {type(wrong[0]).__name__}")
    return list(row)
