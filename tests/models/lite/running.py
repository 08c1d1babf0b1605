"""What the tests of model files share."""

from pathlib import Path

import numpy as np

import mstensor as mst

HERE = Path(__file__).parent


def model_file(name):
    (path,) = HERE.glob(f"*/{name}/model.*")
    return path


def recorded(name, file="io.npz"):
    """The inputs and the outputs, each by name."""
    with np.load(model_file(name).with_name(file)) as arrays:
        return [
            {key.removeprefix(side): arrays[key] for key in arrays if key.startswith(side)} for side in ("in:", "out:")
        ]


def opened(source):
    return mst.Model(source, device="cpu", threads=1)


def predicted(source, feed):
    with opened(source) as model:
        return [each.numpy() for each in model.predict(feed)]


def assert_close(actual, expected, tolerance=1e-3):
    """Each output lies within `tolerance` of its largest value."""
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.shape, ours.dtype.kind) == (theirs.shape, theirs.dtype.kind), f"output {number}"
        wide = theirs.astype(np.float64)
        np.testing.assert_allclose(ours, wide, 0, tolerance * abs(wide).max(initial=0), err_msg=f"output {number}")
