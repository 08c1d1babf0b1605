"""The example service gives what its libraries give without mstensor."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from searching import LINES, ask, search_service
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
QUERIES = ["how do I free memory?", "when is my train", "茶 and coffee", "'); import os #", "word " * 1000]


def embeddings(texts):
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    encodings = tokenizer.encode_batch(texts)  # Padded, where the service's are not.
    ids, mask = np.array([each.ids for each in encodings]), np.array([each.attention_mask for each in encodings])
    (states,) = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
    means = (states.astype(np.float64) * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)
    return means / np.linalg.norm(means, axis=1, keepdims=True)


def test_several_clients_get_the_nearest_lines(classes, tmp_path):
    expected = embeddings(QUERIES) @ embeddings(LINES).T
    assert expected[:3].argmax(1).tolist() == [0, 1, 3]
    with search_service(classes, tmp_path, "-Dmstensor.device=cpu") as (_, port):
        (refusal, _), *answers = ask(port, ["", *QUERIES * 4])
    assert refusal == 400
    for (status, text), cosines in zip(answers, np.tile(expected, (4, 1)), strict=True):
        assert status == 200, text
        scores, lines = zip(*(line.split("\t") for line in text.splitlines()), strict=True)
        best = np.argsort(-cosines)[:3]
        assert list(lines) == [LINES[row] for row in best]
        np.testing.assert_allclose(np.array(scores, float), cosines[best], atol=2e-4)
