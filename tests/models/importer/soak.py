"""The checks that take too long for CI: all node tests and all samples, on both devices."""

import pytest
from models.importer.lite_samples import assert_recorded_outputs
from models.importer.node_cases import cases, passes
from models.importer.op_cases import CASES
from models.importer.running import assert_as_in_onnx_runtime
from models.lite.test_samples import NAMES
from support import counting


@pytest.mark.parametrize("stored", [False, True])
def test_the_node_tests_pass_or_are_refused(device, stored):
    found = cases()
    refused = [each.name for each in found if not passes(each, device, stored)]
    print(f"{len(found) - len(refused)} of {len(found)} pass on {device}. Refused: {', '.join(refused)}")
    assert len(found) - len(refused) >= 1900


@pytest.mark.parametrize("name", CASES)
def test_a_node_gives_onnx_runtimes_values_on_gpu(name):
    model, feed, tolerance = CASES[name]
    with counting() as growth:
        assert_as_in_onnx_runtime(model, feed, "gpu", tolerance)
    assert growth.host_fallbacks == 0
    assert growth.gpu_dispatches or name in ("Squeeze-0", "Unsqueeze-0", "Dropout-0")  # These are views.


@pytest.mark.parametrize("name", NAMES)
def test_a_lite_sample_gives_its_recorded_outputs_with_no_host_fallback(name, device):
    assert_recorded_outputs(name, device)
