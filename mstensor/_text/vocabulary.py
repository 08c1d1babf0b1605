"""Reads a model's `tokenizer.json` and `tokenizer_config.json`, and runs Hugging Face's `tokenizers` on them."""

import json
import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any, NamedTuple, TypeAlias

from mstensor._base import cancellation
from mstensor._base.errors import InvalidValueError, ModelFileError
from mstensor._base.extras import require
from mstensor._io.paths import PathLike, as_path, check_regular, file_errors
from mstensor._io.signatures import HEAD_BYTES, file_kind

Text: TypeAlias = str | tuple[str, str]

_PAD_TOKENS = ("[PAD]", "<pad>", "<|pad|>")
_LONG = 20_000  # Characters, which take some milliseconds.
# What `clean_up_tokenization_spaces` joins to its neighbours, in this order.
_SPACED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


class TokenizerFiles(NamedTuple):
    """The contents of the two files, of which the second is optional, and the first one's name for errors."""

    tokenizer: bytes
    config: bytes | None
    name: str


def read_files(path: PathLike) -> TokenizerFiles:
    """From a `tokenizer.json` or its folder."""
    file = as_path(path)
    file = file / "tokenizer.json" if file.is_dir() else file
    config = file.with_name("tokenizer_config.json")
    with file_errors(file):
        check_regular(file)
        content = file.read_bytes()
    with file_errors(config):
        return TokenizerFiles(content, config.read_bytes() if config.is_file() else None, str(file))


class Vocabulary:
    """Turns texts into unpadded ids and back, and knows how the model wants them padded. Threads may share it."""

    def __init__(self, files: TokenizerFiles) -> None:
        self._library = require("tokenizers", "text")
        stored = _parsed(files.tokenizer, f"a tokenizer.json in '{files.name}'")
        config = _parsed(files.config or b"{}", f"a tokenizer_config.json beside '{files.name}'")
        if not isinstance(stored.get("model"), dict):
            raise ModelFileError(
                f"expected a tokenizer.json in '{files.name}', got other JSON, with the keys {list(stored)[:5]}"
            )
        # A file has whatever lengths its last user set. Like `transformers`, we follow the caller's alone.
        padding, truncation = stored.pop("padding", None) or {}, stored.pop("truncation", None) or {}
        try:
            tokenizer = self._library.Tokenizer.from_str(json.dumps(stored))
            # From version 1 a tokenizer is compiled. `transformers` holds the environments that it is in below that.
            self._is_compiled = hasattr(tokenizer, "compile")
            self._tokenizer = tokenizer.compile() if self._is_compiled else tokenizer
        except Exception as error:  # The library raises nothing narrower.
            raise ModelFileError(f"expected a tokenizer.json in '{files.name}', got: {error}") from None
        self._lock = threading.Lock()
        self._cut_side = (config.get("truncation_side") or truncation.get("direction", "right")).lower()
        self.pads_left = (config.get("padding_side") or padding.get("direction", "right")).lower() == "left"
        self.pad_id = self._pad_id(config, padding, stored.get("added_tokens") or [])
        self.input_names: list[str] | None = config.get("model_input_names")
        # Like `transformers`, we leave BPE's spaces alone, since they are the text's own.
        is_bpe = stored["model"].get("type", "BPE" if "merges" in stored["model"] else None) == "BPE"
        self.cleans_up = bool(config.get("clean_up_tokenization_spaces")) and not is_bpe

    def encode(self, texts: Sequence[Text], max_length: int | None) -> list[Any]:
        """For each text, the library's encoding, which has `ids` and `type_ids`."""
        cancellation.check()
        is_long = sum(len(text) if isinstance(text, str) else sum(map(len, text)) for text in texts) > _LONG
        if is_long and cancellation.is_possible():
            return self._encode_aside(texts, max_length)
        if self._is_compiled:
            return self._encode(texts, max_length, is_long)
        cancellation.wait(self._lock.acquire)
        try:
            return self._encode(texts, max_length, is_long)
        finally:
            self._lock.release()

    def _encode_aside(self, texts: Sequence[Text], max_length: int | None) -> list[Any]:
        """The library cannot be stopped, so another thread waits for it. The lock lets only one be left behind."""
        result: Future[list[Any]] = Future()

        def work() -> None:
            try:
                result.set_result(self._encode(texts, max_length, True))
            except BaseException as error:  # A Rust library's panic is no `Exception`.
                result.set_exception(error)
            finally:
                self._lock.release()

        cancellation.wait(self._lock.acquire)
        try:
            threading.Thread(target=work, name="mstensor-tokenizer", daemon=False).start()
        except RuntimeError:
            self._lock.release()
            raise
        cancellation.wait(lambda timeout: bool(wait([result], timeout).done))
        return result.result()

    def _encode(self, texts: Sequence[Text], max_length: int | None, is_long: bool) -> list[Any]:
        if self._is_compiled:
            truncation = max_length and self._library.Truncation(max_length, direction=self._cut_side)
            return list(self._tokenizer.encode_batch(texts, truncation=truncation))
        if max_length:
            self._tokenizer.enable_truncation(max_length, direction=self._cut_side)
        else:
            self._tokenizer.no_truncation()
        if len(texts) == 1 and not is_long:  # A batch wakes the library's threads, but only it lets go of the GIL.
            return [self._tokenizer.encode(*([texts[0]] if isinstance(texts[0], str) else texts[0]))]
        return list(self._tokenizer.encode_batch_fast(texts))

    def decode(self, ids: list[int], skip_special_tokens: bool) -> str:
        """The library would leave out an id that it does not know."""
        unknown = [each for each in set(ids) if not 0 <= each < 1 << 32 or self._tokenizer.id_to_token(each) is None]
        if unknown:
            raise InvalidValueError(f"expected ids from 0 to {self._tokenizer.get_vocab_size() - 1}, got {unknown[0]}")
        return str(self._tokenizer.decode(ids, skip_special_tokens))

    def cleaned(self, text: str) -> str:
        """A decoded text without the spaces before punctuation and contractions, if the configuration asks for that."""
        for spaced in _SPACED if self.cleans_up else ():
            text = text.replace(spaced, spaced.strip())
        return text

    def token_id(self, token: str) -> int | None:
        found: int | None = self._tokenizer.token_to_id(token)
        return found

    def _pad_id(self, config: dict[str, Any], padding: dict[str, Any], added: list[dict[str, Any]]) -> int:
        """A model with no token for padding gets another special one, which the mask hides and `decode` skips."""
        special = [each["content"] for each in added if each.get("special")]
        usual = [each for each in special if each in _PAD_TOKENS]
        for token in config.get("pad_token"), padding.get("pad_token"), *usual, config.get("eos_token"), *special:
            content = token.get("content") if isinstance(token, dict) else token
            if content and (found := self.token_id(content)) is not None:
                return found
        return 0


def _parsed(content: bytes, expected: str) -> dict[str, Any]:
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError) as error:
        kind = file_kind(content[:HEAD_BYTES]) or f"no JSON ({error})"
        raise ModelFileError(f"expected {expected}, got {kind}") from None
    if not isinstance(stored, dict):
        raise ModelFileError(f"expected {expected}, got a JSON {type(stored).__name__}")
    return stored
