"""Java fine-tunes a small classifier's file on a folder of handwritten digits, resumes, and serves what it saved."""

import re

import numpy as np
import onnx
from PIL import Image
from sklearn.datasets import load_digits
from vision.shapes import Graph

NAMES = {0: "zero", 1: "one", 7: "seven"}


def classifier():
    random, op = np.random.default_rng(0), Graph()
    x = op("Conv", "images", random.standard_normal((8, 3, 4, 4), np.float32) / 7, strides=[4, 4])
    x = op("BatchNormalization", x, *np.float32([[1] * 8, [0] * 8, [0.1] * 8, [0.9] * 8]))
    op("Gemm", op("Flatten", op("Relu", x), name="features"), np.ones((128, 1000), np.float32), name="logits")
    return op.model([("images", "float32", ["n", 3, 16, 16])], [("logits", "float32", ["n", 1000])])


def test_java_fine_tunes_resumes_and_serves(run_java, tmp_path):
    digits, unseen = load_digits(), {}
    for digit, name in NAMES.items():
        (folder := tmp_path / "pictures" / name).mkdir(parents=True)
        (folder / ".DS_Store").touch()
        for at, picture in enumerate(digits.images[digits.target == digit][:27]):
            path = folder / f"{at}.png" if at < 24 else tmp_path / f"{digit}-{at}.png"
            Image.fromarray(np.uint8(picture * 15)).save(path)
            unseen |= {} if at < 24 else {str(path): name}
    (source := tmp_path / "model.onnx").write_bytes(classifier())

    def run(epochs, *pictures):
        done = run_java("FineTune", source, "features", tmp_path / "pictures", tmp_path / "out", epochs, *pictures)
        assert done.returncode == 0, done.stderr
        return {int(at): float(loss) for at, loss in re.findall(r"epoch (\d+) .* loss (\S+)", done.stdout)}, done.stdout

    (first, _), (later, printed) = run(2), run(8, *unseen)
    assert (list(first), list(later)) == ([1, 2], [3, 4, 5, 6, 7, 8])
    assert first[1] > first[2] > later[3] > later[8]
    assert len(unseen.items() & set(re.findall(r"(\S+\.png): (\w+)", printed))) >= len(unseen) - 1
    before, after = (
        [onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer]
        for path in (source, tmp_path / "out" / "model.onnx")
    )
    # The kernel, the norm's scale and shift have learned. Its statistics and the old last layer have not changed.
    assert [np.array_equal(*pair) for pair in zip(before, after, strict=True)] == [False] * 3 + [True] * 3
