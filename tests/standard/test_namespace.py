"""The namespace, and libraries that are written against it."""

import os

import array_api_extra as xpx
import numpy as np
import pytest
from against_numpy import check_values, normal
from einops import array_api as einops
from support import run_python

import mstensor as mst

(MATRIX,) = normal((6, 4))


def test_a_tensor_names_the_package_as_its_namespace():
    x = mst.ones(1)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is mst
    assert mst.__array_api_version__ == "2024.12"
    with pytest.raises(ValueError, match=r"got '2099\.12'"):
        x.__array_namespace__(api_version="2099.12")


def test_numpys_functions_still_give_arrays():
    x = mst.ones((2, 2))
    assert {type(each(x, 0)) for each in (np.sum, np.mean, np.std, np.cumsum, np.argsort, np.take)} == {
        np.ndarray,
        np.float32,
    }


def test_inspection(device):
    info = mst.__array_namespace_info__()
    assert info.devices() == ["cpu", "gpu"]
    assert info.default_device() == mst.ones(1).device
    assert info.capabilities()["max dimensions"] == 8
    assert info.default_dtypes(device=device)["real floating"] is mst.asarray(1.0).dtype
    for kind in (None, "bool", "integral", "numeric", ("real floating", "unsigned integer")):
        assert set(info.dtypes(kind=kind)) == set(np.__array_namespace_info__().dtypes(kind=kind))
    for each in info.devices():
        assert mst.ones(1, device=device).to_device(str(each)).device is each


@pytest.mark.parametrize("name", mst.__array_namespace_info__().dtypes())
def test_types_are_described_as_numpy_does(name):
    ours, theirs = getattr(mst, name), np.dtype(name)
    for kind in ("bool", "signed integer", "unsigned integer", "real floating", "complex floating", "numeric"):
        assert mst.isdtype(ours, kind) == np.isdtype(theirs, kind)
    for other, dtype in mst.__array_namespace_info__().dtypes().items():
        assert mst.result_type(ours, dtype) is (mst.ones(1, ours) + mst.ones(1, dtype)).dtype
        assert mst.can_cast(ours, dtype) == np.can_cast(name, other)
    for describe, kinds, fields in (("iinfo", "iu", []), ("finfo", "fc", ["eps", "smallest_normal"])):
        if theirs.kind not in kinds:
            with pytest.raises(ValueError, match=f"got {name}"):
                getattr(mst, describe)(ours)
            continue
        for field in ("bits", "min", "max", *fields):
            assert getattr(getattr(mst, describe)(mst.ones(1, ours)), field) == getattr(
                getattr(np, describe)(theirs), field
            )


def test_a_type_is_no_number_to_result_type():
    assert (mst.result_type(mst.int8, 43), mst.result_type(mst.int8, mst.float32)) == (mst.int8, mst.float32)


def test_array_api_extra_and_einops(device):
    def function(xp, x):
        return (
            xpx.at(x)[1:3, 0].add(2.0, copy=True),
            xpx.pad(x, 2),
            xpx.kron(x[:2], x),
            xpx.create_diagonal(x[0], offset=1),
            xpx.sinc(x),
            xpx.isclose(x, x + 1e-9),
            einops.rearrange([x, x], "n (a b) c -> c b (n a)", a=2),
            einops.reduce(x, "(a b) c -> c a", "mean", a=2),
            einops.repeat(x, "a c -> a c r", r=2),
        )

    check_values(function, [MATRIX], device)


def test_scipy_and_scikit_learn(device):
    # SciPy reads its switch when it is imported, and makes its own arrays on the default device.
    source = """
        import numpy as np, sklearn, mstensor as mst
        from scipy import fft, special, stats
        from sklearn import decomposition, discriminant_analysis, linear_model, metrics, preprocessing

        def results(x, y):
            return [
                special.logsumexp(x, axis=0),
                stats.ttest_ind(x[:, 0], x[:, 1]).pvalue,
                stats.rankdata(x, axis=0),
                fft.rfft(x),
                decomposition.PCA(2, svd_solver="full").fit_transform(x),
                discriminant_analysis.LinearDiscriminantAnalysis().fit(x, y).predict_proba(x),
                linear_model.Ridge(solver="svd").fit(x, x[:, 0]).predict(x),
                preprocessing.StandardScaler().fit_transform(x),
                metrics.roc_curve(y, x[:, 0])[1],
            ]

        x = np.random.default_rng(0).normal(size=(30, 4))
        y = (x[:, 0] > x[:, 1]).astype(int)
        expected = results(x, y)
        sklearn.set_config(array_api_dispatch=True)
        found = results(mst.tensor(x), mst.tensor(y))
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours.numpy(), theirs, 1e-6, 1e-9)
        print(*{each.device.kind for each in found})
    """
    assert run_python(source, env={**os.environ, "SCIPY_ARRAY_API": "1", "MSTENSOR_DEVICE": device}) == f"{device}\n"
