import os
import signal
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import mstensor as mst
from mstensor._backends.gpu.device import Gpu

# Tests that compare with ONNX Runtime import it themselves, and no test may report to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# A shell ignores Ctrl-C in its background jobs, and the programs that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("HYPOTHESIS_EXAMPLES", "25")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SIZED = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "float32", "float64"]


@pytest.fixture(params=["cpu", "gpu"], scope="session")
def device(request):
    """Both devices. With no adapter the `gpu` tests fail; they are never skipped."""
    assert str(mst.empty(1, device=request.param).device).startswith(request.param)
    return request.param


FORMS = {
    "cpu": None,
    "gpu": None,
    # What a discrete card runs: workgroup reductions, shared-memory tiles and staged transfers.
    "hardware forms": {"cooperative": True, "mappable": False, "rounds_correctly": False, "dynamic_offsets": True},
    # Bindings so small that ordinary test data needs pages.
    "paged": {"max_binding": 1 << 16, "cooperative": False},
    "paged hardware forms": {"max_binding": 1 << 16, "cooperative": True},
}


@pytest.fixture(params=FORMS, scope="session")
def any_form(request):
    """Each device, and the adapter made to run every form of the kernels."""
    overrides = FORMS[request.param]
    return request.param if overrides is None else Gpu(request.param, **overrides)


@pytest.fixture(params=["bool", *SIZED])
def dtype(request):
    return np.dtype(request.param)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """A file's tests stay with one worker, which keeps their fixtures and kernels. So do all that write to `build/`."""
    groups = {item: "build" if "built" in item.fixturenames else item.path.stem for item in items}
    for item, group in groups.items():
        item.add_marker(pytest.mark.xdist_group(group))
    yield
    if hasattr(config, "workerinput"):
        # Small groups run whole programs, for up to minutes. Started last, they would leave the other worker idle.
        sizes = Counter(groups.values())
        items.sort(key=lambda item: sizes[groups[item]])
