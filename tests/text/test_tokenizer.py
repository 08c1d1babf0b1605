"""`Tokenizer` gives what `transformers` gives."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from vision.shapes import Graph

import mstensor as mst
from mstensor._base.errors import ModelFileError

BERT, GPT2, ROBERTA = "Xenova/all-MiniLM-L6-v2", "distilbert/distilgpt2", "FacebookAI/roberta-base"
TEXTS = ["A café in 北京 sells tea 🍵.", "", "  two\nlines\0 ", "word " * 150]
PAIRS = [("Where is it?", "word " * 30), ("a", "b")]


def file_of(name):
    hf_hub_download(name, "tokenizer_config.json")
    return Path(hf_hub_download(name, "tokenizer.json"))


@cache
def ours(name):
    return mst.Tokenizer(file_of(name))


def listed(inputs):
    return {name: each.tolist() for name, each in inputs.items()}


@pytest.mark.parametrize("name", [BERT, GPT2, ROBERTA])
def test_ids_masks_types_and_texts(name):
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(name)
    theirs.pad_token = theirs.pad_token or theirs.eos_token
    for texts, length in (TEXTS, None), (TEXTS, 12), (PAIRS, 16), (TEXTS[:1], None):
        expected = theirs(texts, padding=True, truncation=bool(length), max_length=length)
        inputs = ours(name).encode(texts, length)
        assert listed(inputs) == dict(expected)
        assert ours(name).decode(inputs["input_ids"]) == theirs.batch_decode(
            expected["input_ids"], skip_special_tokens=True
        )
    text = "It's n ' t me , we've said ' no ' . They don't ! '"
    (ids,) = ours(name).encode(text)["input_ids"].tolist()
    stream = ours(name).stream()
    assert ours(name).decode(ids) == theirs.decode(ids, skip_special_tokens=True)
    assert "".join(map(stream.add, ids)) + stream.finish() == ours(name).decode(ids)


def test_a_long_text_heeds_a_deadline():
    tokenizer, text = ours(BERT), "hello world " * 40_000
    with pytest.raises(TimeoutError), mst.deadline(0.01):
        tokenizer.encode(text, 4)
    with mst.deadline(600):
        assert listed(tokenizer.encode(text[:24_000], 4)) == listed(tokenizer.encode("hello world"))


@pytest.mark.parametrize("name", [BERT, GPT2])
def test_a_stream_gives_whole_characters_after_any_prompt(name):
    tokenizer = ours(name)
    (ids,) = tokenizer.encode("Unbelievably, 北京 sells tea 🍵🍵 too")["input_ids"].tolist()
    for start in range(len(ids)):
        stream, prompt = tokenizer.stream(ids[:start]), tokenizer.decode(ids[:start]).rstrip("\ufffd")
        assert prompt + "".join(map(stream.add, ids[start:])) + stream.finish() == tokenizer.decode(ids)


def test_a_stream_that_ends_within_a_character():
    stream = ours(GPT2).stream()
    assert stream.add(ours(GPT2).encode("🍵")["input_ids"][0, 0]) == ""
    assert (stream.finish(), stream.finish()) == ("\ufffd", "")


def test_a_model_sets_the_names_the_types_and_the_length(tmp_path):
    op = Graph()
    op("Add", "input_ids", "position_ids", name="sum")
    ports = [(name, "int32", ["n", 5]) for name in ("input_ids", "position_ids", "sum")]
    model = mst.Model(op.model(ports[:2], ports[2:]), device="cpu")
    (tmp_path / "tokenizer.json").write_text(file_of(BERT).read_text("utf-8"), "utf-8-sig", newline="\r\n")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"padding_side": "left", "truncation_side": None}))
    tokenizer = mst.Tokenizer(tmp_path, model)
    assert model.predict(tokenizer.encode("a"))[0].tolist() == [[0, 0, 101, 1037 + 1, 102 + 2]]
    with pytest.raises(ValueError, match="got 6: pass max_length=5"):
        tokenizer.encode("a b c d")


def test_threads_with_different_lengths():
    lengths = [3, 50, None, 9] * 25
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda length: ours(BERT).encode(TEXTS[3], length)["input_ids"].shape[1], lengths)
    assert list(found) == [each or 152 for each in lengths]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.encode([]), "at least one text"),
        (lambda it: it.encode(["a", None]), "item 1, got NoneType"),
        (lambda it: it.encode(b"a"), "got bytes"),
        (lambda it: it.encode("a\ud83c"), "surrogate pair at 1"),
        (lambda it: it.encode("a", 2), "at least 3, got 2"),
        (lambda it: it.encode([("a", "b")], 3), "at least 4, got 3"),
        (lambda it: it.decode([30522]), "0 to 30521, got 30522"),
        (lambda it: it.decode([-100]), "got -100"),
        (lambda it: it.decode(np.ones(2)), "got float"),
        (lambda it: it.token_id("[END]"), "END"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(mst.MSTensorError, match=message):
        call(ours(BERT))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("version 1\noid sha256:0", "Git LFS pointer"),
        ('{"do_lower_case": true}', "other JSON, with the keys .'do_lower_case'"),
        ('{"model": {"type": "None"}}', "expected a tokenizer.json"),
        ("[PAD]\n[UNK]", "no JSON"),
    ],
)
def test_other_files(tmp_path, content, message):
    (tmp_path / "file").write_text(content)
    with pytest.raises(ModelFileError, match=message):
        mst.Tokenizer(tmp_path / "file")
