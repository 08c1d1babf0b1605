"""The benchmark's own machinery. Nothing here depends on a time."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks import peers, report, workloads
from benchmarks.measuring import Contest, Result, Row, measure


def test_a_wrong_result_is_never_timed():
    row = Row("work", "peer", 1, lambda: Contest(lambda: np.ones(2), lambda: np.zeros(2), workloads.agree))
    with pytest.raises(AssertionError, match="results differ"):
        measure(row)


def test_a_missing_peer_is_shown_as_missing():
    assert "missing: absent" in report.cells(measure(Row("work", "peer", 1, lambda: peers.require("absent"))))


def test_a_cards_figures_join_those_of_other_adapters(tmp_path):
    page = Path(shutil.copy(Path(__file__).parents[1] / "docs" / "reference" / "performance.md", tmp_path))
    before, after = page.read_text("utf-8").split("<!-- hardware -->")
    for card, seconds in [("First card", 9), ("Second card", 2), ("First card", 0.5)]:
        table = report.markdown(report.HEADER, [report.cells(Result("Add", "torch", 1.25, seconds, 1))])
        report.update(page, "hardware", card, table)
    text = page.read_text("utf-8")
    assert text.startswith(before)
    assert text.endswith(after[after.index("<!-- end -->") :])
    assert "| 0.50 | 1.25 | yes |" in text
    assert "| 2.00 | 1.25 | **no** |" in text
    assert "| 9.00 | 1.25 |" not in text
    assert "Second card" in page.with_suffix(".svg").read_text("utf-8")
