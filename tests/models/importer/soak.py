"""All of ONNX's node tests whose ports are tensors of our types."""

import pytest
from models.importer.node_cases import cases, passes


@pytest.mark.parametrize("stored", [False, True])
def test_the_node_tests_pass_or_are_refused(device, stored):
    found = cases()
    refused = [each.name for each in found if not passes(each, device, stored)]
    print(f"{len(found) - len(refused)} of {len(found)} pass on {device}. Refused: {', '.join(refused)}")
    assert len(found) - len(refused) >= 1900
