"""The recorded `.ms` and MindIR files, run through the importer."""

import onnx
from models.importer.running import called, opened
from models.lite.running import assert_close, model_file, recorded
from models.lite.test_samples import INTEGER_TOLERANCES
from support import on_the_adapter

from mstensor._models.lite import translate


def assert_recorded_outputs(name, device):
    feed, expected = recorded(name)
    model = opened(onnx.load_from_string(translate(model_file(name).read_bytes()).onnx), device)
    with on_the_adapter(device):
        assert_close(called(model, feed), expected.values(), INTEGER_TOLERANCES.get(name, 1e-3))
