"""The sample model files, with the inputs and the outputs that MindSpore recorded for them."""

import csv
from pathlib import Path

import numpy as np

SAMPLES = Path(__file__).parent / "lite" / "samples"
INDEX = {row["name"]: row for row in csv.DictReader((SAMPLES / "index.tsv").read_text().splitlines(), delimiter="\t")}


def model_file(sample):
    (path,) = (SAMPLES / sample).glob("model.*")
    return str(path)


def arrays(sample, kind, case="io"):
    """The arrays of the `kind` "in" or "out", in their order."""
    with np.load(SAMPLES / sample / f"{case}.npz") as stored:
        return [stored[key] for key in stored if key.startswith(f"{kind}:")]


def assert_recorded(sample, outputs, case="io"):
    """Within 1e-3 of the largest value, or for integer arithmetic twice the sample's own tolerance."""
    row = INDEX[sample]
    tolerance = 2 * float(row["tolerance"]) if "integer arithmetic" in row["note"] else 1e-3
    for output, expected in zip(outputs, arrays(sample, "out", case), strict=True):
        actual = output.numpy()
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), output.name
        largest = np.abs(expected.astype(float)).max()
        np.testing.assert_allclose(actual.astype(float), expected, 0, tolerance * largest, err_msg=output.name)
