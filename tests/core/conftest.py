import pytest

from mstensor._backends.gpu.device import Gpu

FORMS = {
    "cpu": None,
    "gpu": None,
    # What a discrete card runs: workgroup reductions, shared-memory tiles and staged transfers.
    "hardware forms": {"cooperative": True, "mappable": False, "rounds_correctly": False},
    # Bindings so small that ordinary test data needs pages.
    "paged": {"max_binding": 1 << 16, "cooperative": False},
    "paged hardware forms": {"max_binding": 1 << 16, "cooperative": True},
}


@pytest.fixture(params=FORMS, scope="session")
def any_form(request):
    """Each device, and the adapter made to run every form of the kernels."""
    overrides = FORMS[request.param]
    return request.param if overrides is None else Gpu(request.param, **overrides)
