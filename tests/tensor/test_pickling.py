import multiprocessing
import operator
import pickle
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import distributed
import numpy as np
import pytest
from dask.sizeof import sizeof

import mstensor as mst


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_round_trip(device, dtype, protocol):
    for shape in [(), (0, 2), (2, 3)]:
        t = pickle.loads(pickle.dumps(mst.ones(shape, dtype, device=device), protocol))
        assert str(t.device).startswith(device)
        np.testing.assert_array_equal(t.numpy(), np.ones(shape, dtype), strict=True)


def test_the_data_travels_out_of_band(device):
    t, buffers = mst.ones(100_000, device=device), []
    stream = pickle.dumps(t, 5, buffer_callback=buffers.append)
    assert len(stream) < 1000
    assert [(each.raw().nbytes, each.raw().readonly) for each in buffers] == [(400_000, True)]
    np.asarray(t)[0] = 5
    received = bytearray(buffers[0])
    back = pickle.loads(stream, buffers=[received])
    received[:4] = bytes(4)
    assert mst.sum(back).item() == 100_000


def test_a_stored_pickle_of_format_1_loads():
    quantised, weight, absent = pickle.loads(Path(__file__).with_name("format_1.pickle").read_bytes())
    params = mst.QuantParam(8, 1, 0.5), mst.QuantParam(8, -2, 0.25)
    assert quantised.describe() == mst.TensorDescriptor(
        "frame", mst.int8, (1, 1, 2, 2), mst.Format.NHWC, mst.SharedBuffer(), params, 3
    )
    assert quantised.flatten().tolist() == [3, 6, 7, 14]
    assert (weight.name, weight.is_parameter, weight.requires_grad, weight.tolist()) == ("w", True, True, [1.5])
    assert absent.is_none


def test_a_later_format_and_a_missing_value_are_refused():
    rebuild, (_, *rest) = mst.ones(1).__reduce_ex__(5)
    with pytest.raises(mst.MSTensorError, match="upgrade"):
        rebuild(2, *rest)
    with mst.graph_mode(), pytest.raises(mst.MSTensorError, match="evaluate"):
        pickle.dumps(mst.ones(1) + 1)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_process_pool(device, start):
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        result = pool.submit(operator.neg, mst.tensor([1, 2], device=device)).result(120)
        assert result.tolist() == [-1, -2]
        # A forked child cannot use the GPU, so there the tensor arrives on the host.
        assert str(result.device).startswith("cpu" if start == "fork" else device)
        with pytest.raises(mst.MSTensorError, match="1 element"):
            pool.submit(float, result).result(120)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # Even with no dashboard, the scheduler and the workers serve their health over HTTP.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**options, scheduler_kwargs=scheduler, worker_dashboard_address=None) as cluster,
        distributed.Client(cluster) as opened,
    ):
        yield opened


def test_dask(device, client):
    array = np.arange(100_000, dtype="f4")
    t = mst.tensor(array, device=device)
    assert sizeof(t) > array.nbytes > sizeof(t.flatten())
    result = client.submit(operator.mul, client.scatter(t), t).result(120)
    assert str(result.device).startswith(device)
    np.testing.assert_array_equal(result.numpy(), array * array)
