"""The classifier of each language learns on gpu, in constant memory."""

import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "examples" / "python" / "train_classifier.py"


def check_training(done):
    assert done.returncode == 0, done.stderr
    losses, sizes = zip(*re.findall(r"loss (\S+), (\d+) live bytes", done.stdout), strict=True)
    assert len(losses) == 4
    assert float(losses[-1]) < 0.1 < float(losses[0])
    assert len(set(sizes)) == 1
    accuracy = re.search(r"accuracy on new points: (\S+), on gpu .* with 0 host fallbacks", done.stdout)
    assert accuracy, done.stdout
    assert float(accuracy[1]) >= 0.98


def test_python():
    check_training(subprocess.run([sys.executable, SCRIPT], capture_output=True, text=True, timeout=120, check=False))


def test_java(run_java):
    check_training(run_java("TrainClassifier"))
