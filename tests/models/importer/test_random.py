"""Random ops have their distributions, and draw anew at each call."""

import numpy as np
import pytest
from models.importer.running import called, one_node, opened, tensors

import mstensor as mst

ONES = np.ones((100, 100), np.float32)
# With the mean and the deviation.
CASES = {
    "RandomUniform": ([], {"shape": [10000], "low": 1.0, "high": 4.0}, 2.5, 3 / 12**0.5),
    "RandomNormalLike": ([ONES], {"mean": 2.0, "scale": 0.5}, 2, 0.5),
    "Bernoulli": ([ONES / 5], {}, 0.2, 0.4),
    "Multinomial": ([np.log([[8, 2]], dtype=np.float32)], {"sample_size": 10000}, 0.2, 0.4),
    "Dropout": ([ONES, np.float32(0.2), True], {"stored": [1, 2]}, 1, 0.5),
}


@pytest.mark.parametrize("op", CASES)
def test_each_call_draws_from_the_distribution(op):
    inputs, settings, mean, deviation = CASES[op]
    model, feed = one_node(op, inputs, **settings)
    mst.random.seed(0)
    imported = opened(model, "cpu")
    (first,), (second,) = called(imported, feed), called(imported, feed)
    mst.random.seed(None)
    assert first.size == 10000
    assert (first != second).mean() > 0.25
    np.testing.assert_allclose([first.mean(), first.std()], [mean, deviation], 0, 0.03)


def test_a_seed_gives_one_series_to_each_load_compiled_or_not(device):
    model, feed = one_node("RandomUniformLike", [ONES[0]], seed=3.0)
    plain, other = opened(model, device), opened(model, device)
    compiled = mst.compile(lambda inputs: other(inputs)["out0"])
    series = [called(plain, feed)[0] for _ in range(3)]
    assert len({each.tobytes() for each in series}) == 3
    np.testing.assert_array_equal([compiled(tensors(feed, device)).numpy() for _ in range(3)], series)
