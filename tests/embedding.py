"""Builds and drives the example EmbeddingService, for a test and for `make soak`."""

import http.client
import json
import os
import re
import subprocess
import sys
from contextlib import closing, contextmanager

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from runtimes import ROOT, class_path, maven
from tokenizers import Tokenizer

from mstensor.java._interop import jar

PROJECT = ROOT / "examples" / "service"


def model_files():
    return [hf_hub_download("Xenova/all-MiniLM-L6-v2", name) for name in ("onnx/model.onnx", "tokenizer.json")]


def expected_embeddings(texts):
    """From the libraries alone, with the pooling in float64."""
    model, vocabulary = model_files()
    tokenizer, session = Tokenizer.from_file(vocabulary), onnxruntime.InferenceSession(model)
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    found = []
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids])
        (states,) = session.run(None, {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids})
        mean = states[0].astype(np.float64).mean(0)
        found.append(mean / np.linalg.norm(mean))
    return found


def build(folder):
    """The arguments of `java` that start the service, on the project's libraries and on this checkout's mstensor."""
    pom = (PROJECT / "pom.xml").read_text("utf-8")
    ours = r"<dependency>\s*<groupId>com\.mindspore<.*?</dependency>"
    (folder / "pom.xml").write_text(re.sub(ours, "", pom, flags=re.DOTALL), "utf-8")
    maven(folder, "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies", "-DoutputDirectory=lib")
    path = class_path(jar(), folder, *(folder / "lib").iterdir())
    subprocess.run(["javac", "-cp", path, "-d", folder, *PROJECT.glob("src/main/java/*.java")], check=True)
    return "-cp", path, "EmbeddingService"


@contextmanager
def service(*arguments, python=sys.executable):
    """Gives the process and its port."""
    command = ["java", "-Dmstensor.device=cpu", *arguments, *model_files(), "0"]
    env = os.environ | {"MSTENSOR_PYTHON": python}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.kill()


def request(port, path, body=None, millis=None, method="GET"):
    """The status and the text. With a body it is a POST."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        headers = {} if millis is None else {"Timeout-Millis": str(millis)}
        connection.request(method if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def assert_embeds(answer, expected):
    status, text = answer
    assert status == 200, text
    np.testing.assert_allclose(json.loads(text), expected, atol=2e-5)


def metrics(port):
    return {name: int(value) for name, value in map(str.split, request(port, "/metrics")[1].splitlines())}
