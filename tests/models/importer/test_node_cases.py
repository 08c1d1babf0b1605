"""A seeded part of ONNX's own node tests. `soak.py` runs them all."""

import random

from models.importer.node_cases import MODULES, cases, passes
from support import counting

# Their cases take seconds to make.
_SLOW = {"lppool", "maxpool", "image_decoder"}
CASES = cases([each for each in MODULES if each not in _SLOW])


def test_a_sample_passes_or_is_refused(device):
    chosen = random.Random(device).sample(CASES, {"cpu": 200, "gpu": 40}[device])
    with counting() as growth:
        passed = sum(passes(each, device) for each in chosen)
    assert passed >= 0.93 * len(chosen)
    assert (growth.gpu_dispatches > passed) == (device == "gpu")


def test_a_sample_gives_the_same_when_it_is_folded():
    chosen = random.Random(0).sample(CASES, 150)
    assert sum(passes(each, "cpu", stored=True) for each in chosen) >= 0.93 * len(chosen)
