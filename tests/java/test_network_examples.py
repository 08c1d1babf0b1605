"""Java classifies photographs with a trained ResNet-18, and Python trains a convolutional net, on either device."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image
from scipy.special import softmax
from vision import recipes, resnet

SCRIPT = Path(__file__).parents[2] / "examples" / "python" / "train_convnet.py"


def test_java_classifies_as_onnx_runtime_does(run_java, device):
    photographs = {resnet.photograph("chelsea.png"): range(281, 286), resnet.photograph("coffee.png"): (967, 968)}
    done = run_java("ResNet", resnet.weights_file(), *photographs, device=device, timeout=300)
    assert done.returncode == 0, done.stderr
    assert len(re.findall(f"on {device}.* with 0 host fallbacks", done.stdout)) == 2
    found = np.array(re.findall(r"class (\d+): (\S+)", done.stdout), float).reshape(2, 5, 2)
    session = onnxruntime.InferenceSession(resnet.model())
    for (path, right), (classes, shares) in zip(photographs.items(), found.mT, strict=True):
        picture = recipes.imagenet_input(np.asarray(Image.open(path).convert("RGB")), 224, resnet.recipe()["crop_pct"])
        expected = softmax(session.run(None, {"images": picture})[0][0])
        assert classes[0] in right
        assert classes.tolist() == np.argsort(-expected)[:5].tolist()
        np.testing.assert_allclose(shares, expected[classes.astype(int)], atol=0.02)


def test_python_trains(device):
    done = subprocess.run([sys.executable, SCRIPT, device], capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    first, *_, last = map(float, re.findall(r"loss (\S+)", done.stdout))
    assert last < 0.1 < 1 < first
    accuracy = re.search(rf"accuracy on new pictures: (\S+), on {device}.* with 0 host fallbacks", done.stdout)
    assert accuracy, done.stdout
    assert float(accuracy[1]) > 0.95
