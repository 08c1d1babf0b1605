import pytest
from vision import shapes

from mstensor._backends.gpu.device import Gpu


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    shapes.write_samples(folder)
    return folder


@pytest.fixture(scope="session")
def paged_gpu():
    """A device whose bindings are so small that ordinary test data spans several, and that transfers as a card does."""
    return Gpu("paged", max_binding=1 << 16, cooperative=True, mappable=False)
