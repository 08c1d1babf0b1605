import re

from PIL import Image
from vision import shapes


def test_the_example_finds_and_draws_the_shapes(run_java, tmp_path, device):
    shapes.write_samples(tmp_path)
    files = [tmp_path / name for name in ("detector.onnx", "street.jpg", "found.png")]
    done = run_java("Detect", *files, device=device)
    assert done.returncode == 0, done.stderr
    rows = re.findall(r"class (\d+), score \S+, box (\d+) (\d+) (\d+) (\d+)", done.stdout)
    shapes.assert_rows_are_the_shapes(*(list(map(int, row)) for row in rows))
    with Image.open(files[2]) as drawn:
        assert (drawn.size, drawn.getpixel((300, 600))[0] > 200) == ((1700, 1080), True)
