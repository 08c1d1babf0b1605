from pathlib import Path

import numpy as np
from PIL import Image

MODEL = Path(__file__).parents[2] / "examples" / "java" / "edges.ms"


def test_it_finds_the_edge_in_a_picture_of_another_size(run_java, tmp_path):
    pixels = np.zeros((21, 34, 3), np.uint8)
    pixels[:, 20:] = 255
    Image.fromarray(pixels).save(tmp_path / "a b.png")
    done = run_java("Edges", MODEL, "cpu", tmp_path / "edges.png", tmp_path / "a b.png")
    assert done.returncode == 0, done.stderr
    assert np.flatnonzero(np.asarray(Image.open(tmp_path / "edges.png"))[10]).tolist() == [19, 20, 33]
