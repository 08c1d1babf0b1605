"""The Java examples give what `transformers` gives on the trained models. `make soak` runs this."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from searching import LINES
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from benchmarks import pretrained
from mstensor.java._interop import jar

EXAMPLES = Path(__file__).parents[2] / "examples" / "java"


def run(example, model, repository, *arguments):
    files = EXAMPLES / example, pretrained.file(model), hf_hub_download(repository, "tokenizer.json")
    command = ["java", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp", jar(), *files, *arguments]
    environment = os.environ | {"MSTENSOR_PYTHON": sys.executable}
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def test_embed(tmp_path):
    name, query = "sentence-transformers/all-MiniLM-L6-v2", "how do I free memory?"
    lines = [*LINES, *(f"{first} {second}" for first in LINES[:3] for second in LINES[2:]), ("word " * 300).strip()]
    inputs = AutoTokenizer.from_pretrained(name)(
        [query, *lines], padding=True, truncation=True, max_length=256, return_tensors="pt"
    )
    with torch.no_grad():
        states = AutoModel.from_pretrained(name)(**inputs).last_hidden_state
    embeddings = torch.nn.functional.normalize((states * inputs.attention_mask[..., None]).sum(1))
    cosines, rows = (embeddings[1:] @ embeddings[0]).topk(10)
    (tmp_path / "lines.txt").write_text("\n".join(lines), "utf-8")
    found = [each.split("\t") for each in run("Embed.java", "minilm", name, tmp_path / "lines.txt", query).splitlines()]
    assert [line for _, line in found] == [lines[row] for row in rows]
    np.testing.assert_allclose([float(score) for score, _ in found], cosines, atol=2e-4)


def test_generate():
    name, prompt = "distilbert/distilgpt2", "The best way to learn a language is"
    tokenizer = AutoTokenizer.from_pretrained(name)
    inputs = tokenizer(prompt, return_tensors="pt")
    (ids,) = AutoModelForCausalLM.from_pretrained(name).generate(**inputs, max_new_tokens=40, do_sample=False)
    expected = tokenizer.decode(ids[inputs.input_ids.shape[1] :], skip_special_tokens=True)
    assert run("Generate.java", "distilgpt2", name, prompt, "40") == expected + "\n"
