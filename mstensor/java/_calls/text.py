"""The calls behind `Tokenizer` and `TextStream`."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

from mstensor._base.dtypes import Array
from mstensor._tensor.tensor import Tensor
from mstensor._text.stream import TextStream
from mstensor._text.tokenizer import Tokenizer
from mstensor._text.vocabulary import Text, TokenizerFiles
from mstensor.java._holds import Opaque


def load(
    path: str, content: Array | None, config: Array | None, shapes: Mapping[str, Array] | None, inputs: Sequence[Tensor]
) -> Opaque:
    """From a path or, where Java alone can read that, from the two files' bytes. The rest describes a model."""
    declared = {name: [None if n < 0 else n for n in shape.tolist()] for name, shape in (shapes or {}).items()}
    model = None if shapes is None else SimpleNamespace(input_shapes=declared, get_inputs=lambda: inputs)
    if content is None:
        return Opaque(Tokenizer(path, model))
    return Opaque(
        Tokenizer(TokenizerFiles(content.tobytes(), None if config is None else config.tobytes(), path), model)
    )


def encode(tokenizer: Tokenizer, texts: Sequence[Text], max_length: int | None) -> dict[str, Tensor]:
    return tokenizer.encode(texts, max_length)


def decode(tokenizer: Tokenizer, ids: Array | Tensor) -> list[str]:
    """A text for each row."""
    texts = tokenizer.decode(ids)
    return [texts] if isinstance(texts, str) else list(texts)


def token_id(tokenizer: Tokenizer, token: str) -> int:
    return tokenizer.token_id(token)


def stream(tokenizer: Tokenizer, prompt: Array) -> Opaque:
    return Opaque(tokenizer.stream(prompt))


def add(text: TextStream, token: int) -> str:
    return text.add(token)


def finish(text: TextStream) -> str:
    return text.finish()
