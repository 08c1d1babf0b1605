"""Python fine-tunes MiniLM's file on sixteen model-labelled sentences, and classifies others with what it saved."""

import re
import runpy
from pathlib import Path

from huggingface_hub import hf_hub_download

import mstensor as mst

SCRIPT = Path(__file__).parents[2] / "examples" / "python" / "fine_tune_text.py"
TEXTS = {
    "billing": "I was charged twice|Refund my payment|The invoice is wrong|My card was declined|Why did the price rise"
    "|Send me a receipt|Cancel the monthly fee|The tax seems too high",
    "shipping": "My parcel is late|The box came damaged|Where is my order|Change the delivery address"
    "|The courier never rang|Tracking shows nothing|Do you ship abroad|It went to a neighbour",
}
QUERIES = {"You took too much money": "billing", "The package has not arrived": "shipping"}


def test_minilm_learns_to_route_requests(tmp_path, capsys):
    lines = [f"{label}\t{text}\r\n" for label, texts in TEXTS.items() for text in texts.split("|")]
    (tmp_path / "data.tsv").write_text("".join(lines), "utf-8-sig")
    files = [hf_hub_download("Xenova/all-MiniLM-L6-v2", name) for name in ("onnx/model.onnx", "tokenizer.json")]
    try:
        runpy.run_path(str(SCRIPT))["main"](*files, tmp_path / "data.tsv", tmp_path / "out", *QUERIES)
    finally:
        mst.random.seed(None)
    printed = capsys.readouterr().out
    first, *_, last = map(float, re.findall(r"loss (\S+)", printed))
    assert last < first / 3
    assert printed.splitlines()[-2:] == [f"{query}: {label}" for query, label in QUERIES.items()]
    assert (tmp_path / "out" / "model.onnx").read_bytes() != Path(files[0]).read_bytes()
