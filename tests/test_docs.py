"""Every Python and Java example in the manual runs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from models.recorded import model_file
from vision.shapes import write_samples

from mstensor.java._interop import jar

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = [
    pytest.param(*block, id=f"{page.stem}-{number}-{block[0]}")
    for page in PAGES
    for number, block in enumerate(
        re.findall(r"^```(python|java)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    )
]


@pytest.mark.parametrize(("language", "source"), EXAMPLES)
def test_example_runs(language, source, tmp_path):
    write_samples(tmp_path)
    shutil.copy(model_file("resnet"), tmp_path / "classifier.ms")
    shutil.copy(ROOT / "tests/models/lite/training/dropout/model.ms", tmp_path / "training.ms")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    # In so short a run, the optimising compiler and a parallel collector only cost a third more time.
    java = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", jar()]
    name, command = ("example.py", [sys.executable]) if language == "python" else ("Main.java", java)
    (tmp_path / name).write_text(source, "utf-8")
    environment = {**os.environ, "MSTENSOR_PYTHON": sys.executable}
    done = subprocess.run(
        [*command, name], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    # A Java example shows what a line prints in a comment that starts with a bracket or is one number.
    for shown in re.findall(r"println\(.*\);  // (\[.*|\d+)$", source, re.MULTILINE):
        assert shown in done.stdout.splitlines()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\[]+)\)", page.read_text("utf-8"))
    assert [each for each in targets if not (page.parent / each).exists()] == []
