"""`linalg`, `fft` and complex numbers, against NumPy."""

import pickle

import numpy as np
import pytest
from against_numpy import assert_close, check_gradients, check_values, normal

import mstensor as mst

SQUARE, TALL, WIDE, VECTOR, SIGNAL = normal((2, 3, 3), (2, 4, 2), (2, 3), (3,), (4, 5))
SQUARE += 2 * np.eye(3)


def positive(xp, x):
    return x @ x.mT + np.eye(x.shape[-2], dtype="f")


def svd_parts(xp, x, full):
    """What does not depend on the vectors' signs, or on the basis of their complement."""
    u, s, vh = xp.linalg.svd(x, full_matrices=full)
    k = s.shape[-1]
    return u[..., :k] ** 2, s, vh[..., :k, :] ** 2, u[..., k:] @ u[..., k:].mT, vh[..., k:, :].mT @ vh[..., k:, :]


def eigh_parts(xp, x):
    values, vectors = xp.linalg.eigh(x + x.mT)
    return values, vectors**2


def complete_qr_parts(xp, x):
    q, r = xp.linalg.qr(x, mode="complete")
    return q[..., :2], q[..., 2:] @ q[..., 2:].mT, r


def with_phase(x):
    return x + x[..., ::-1] ** 2 * 0.5j


def matrix_norms(*orders):
    return lambda xp, x: [xp.linalg.matrix_norm(x, ord=order, keepdims=order == 1) for order in orders]


ON_DEVICE = {
    "cross": (lambda xp, a, b: (xp.linalg.cross(a, b), xp.linalg.cross(a, a.mT, axis=-2)), SQUARE, VECTOR),
    "diagonal": (lambda xp, x: [xp.linalg.diagonal(x, offset=k) for k in (0, 1, -3, 5)], TALL),
    "trace": (lambda xp, x: [xp.linalg.trace(x, offset=k) for k in (0, -1)], TALL),
    "outer": (lambda xp, x: xp.linalg.outer(x, x[1:]), VECTOR),
    "matrix_power": (lambda xp, x: [xp.linalg.matrix_power(x / 2, n) for n in (0, 1, 5)], SQUARE),
    "matrix_norm": (matrix_norms("fro", 1, -1, np.inf, -np.inf), TALL),
    "vector_norm": (
        lambda xp, x: [xp.linalg.vector_norm(x, axis=(0, 2), ord=p) for p in (2, 1, 0, 3.5, -1, np.inf, -np.inf)],
        TALL,
    ),
    "shifts": (lambda xp, x: (xp.fft.fftshift(x), xp.fft.ifftshift(x, axes=1)), SIGNAL),
}
ON_HOST = {
    "solve": (lambda xp, a, b, c: (xp.linalg.solve(a, b), xp.linalg.solve(a, c.mT)), SQUARE, VECTOR, WIDE),
    "inv": (lambda xp, x: (xp.linalg.inv(x), xp.linalg.matrix_power(x, -2)), SQUARE),
    "det": (lambda xp, x: (xp.linalg.det(x), *xp.linalg.slogdet(-x)), SQUARE),
    "singular det": (lambda xp, x: xp.linalg.det(x), np.arange(9.0).reshape(3, 3)),
    "cholesky": (lambda xp, x: [xp.linalg.cholesky(positive(xp, x), upper=up) for up in (False, True)], SQUARE),
    "eigh": (eigh_parts, SQUARE),
    "eigvalsh": (lambda xp, x: xp.linalg.eigvalsh(x + x.mT), SQUARE),
    "qr": (lambda xp, a, b: (*xp.linalg.qr(a), *xp.linalg.qr(b)), TALL, WIDE),
    "complete qr": (complete_qr_parts, TALL),
    "svd": (lambda xp, a, b: (*svd_parts(xp, a, False), *svd_parts(xp, b, False)), TALL, WIDE),
    "full svd": (lambda xp, a, b: (*svd_parts(xp, a, True), *svd_parts(xp, b, True)), TALL, WIDE),
    "svdvals": (lambda xp, x: (xp.linalg.svdvals(x), *matrix_norms("nuc", 2, -2)(xp, x)), TALL),
    "pinv": (lambda xp, a, b: (xp.linalg.pinv(a), xp.linalg.pinv(b, rtol=1e-3)), TALL, WIDE),
    **{
        name: (
            lambda xp, x, name=name: [getattr(xp.fft, name)(x, *each) for each in [(), (7, 0, "ortho"), (3,)]],
            SIGNAL,
        )
        for name in ("rfft", "ihfft")
    },
    **{
        name: (
            lambda xp, x, name=name: [
                getattr(xp.fft, name)(with_phase(x), *each) for each in [(), (7, 0, "ortho"), (4, 1, "forward")]
            ],
            SIGNAL,
        )
        for name in ("fft", "ifft", "irfft", "hfft")
    },
    **{
        name: (lambda xp, x, name=name: [getattr(xp.fft, name)(x, *each) for each in [(), ((3, 5), (1, 0))]], SIGNAL)
        for name in ("fftn", "ifftn", "rfftn", "irfftn")
    },
    **{
        f"complex {name}": (lambda xp, x, name=name: getattr(xp, name)(with_phase(x) / 3), WIDE)
        for name in ["abs", "sign", "conj", "real", "imag", "exp", "expm1", "log", "log2", "log1p", "sqrt", "square"]
        + [f"{a}{name}{h}" for a in ("", "a") for name in ("sin", "cos", "tan") for h in ("", "h")]
        + ["reciprocal", "sum", "prod", "mean", "var"]
    },
    "complex products": (
        lambda xp, x: (with_phase(x) @ x.mT / 2j, xp.vecdot(with_phase(x), x), with_phase(x) ** x),
        WIDE,
    ),
    **{
        f"complex {name}": (lambda xp, x, name=name: getattr(xp.linalg, name)(with_phase(x)), SQUARE)
        for name in ("inv", "det", "slogdet", "svdvals", "pinv", "matrix_norm", "vector_norm")
    },
    "complex eigvalsh": (lambda xp, x: xp.linalg.eigvalsh(with_phase(x) + with_phase(x).conj().mT), SQUARE),
}


@pytest.mark.parametrize("name", ON_DEVICE | ON_HOST)
def test_values(name, device):
    function, *arrays = (ON_DEVICE | ON_HOST)[name]
    check_values(function, arrays, device, on_host=name in ON_HOST)


@pytest.mark.parametrize(
    ("name", "place"),
    [*((name, "cpu") for name in ON_DEVICE | ON_HOST), *((name, "gpu") for name in [*ON_DEVICE, "svd", "irfft"])],
)
def test_gradients(name, place):
    function, *arrays = (ON_DEVICE | ON_HOST)[name]
    check_gradients(function, arrays, place, on_host=name in ON_HOST)


def test_the_determinant_has_second_derivatives():
    def slope(xp, x):
        return mst.grad(mst.linalg.det)(x) if xp is mst else np.linalg.det(x) * np.linalg.inv(x).T

    check_gradients(slope, [SQUARE[0]], "cpu")


def test_rank_and_pseudo_inverse_ignore_rounding_errors(device):
    array = np.stack([np.outer(VECTOR, VECTOR), SQUARE[0], np.zeros((3, 3))])
    x = mst.tensor(array, "float32", device=device)
    assert mst.linalg.matrix_rank(x).tolist() == [1, 3, 0]
    assert mst.linalg.matrix_rank(x, rtol=mst.tensor([2, 0.999, 0], device=device)).tolist() == [0, 1, 0]
    assert_close(mst.linalg.pinv(x), np.linalg.pinv(array), device)


def test_a_tall_matrix_of_halves_has_its_rank(device):
    tall = np.random.default_rng(0).standard_normal((2000, 3))
    x = mst.tensor(np.stack([tall, np.outer(tall[:, 0], VECTOR)]), "float16", device=device)
    assert mst.linalg.matrix_rank(x).tolist() == [3, 1]
    np.testing.assert_allclose(mst.linalg.pinv(x[0]).numpy(), np.linalg.pinv(tall), atol=3e-6)


def test_empty_matrices_halves_and_integers(device):
    assert mst.linalg.det(mst.ones((2, 0, 0), device=device)).tolist() == [1, 1]
    assert mst.linalg.svd(mst.ones((0, 2), device=device)).Vh.tolist() == [[1, 0], [0, 1]]
    for dtype, expected in [("float16", mst.float16), ("int32", mst.float32), ("float64", mst.float64)]:
        inverse = mst.linalg.inv(mst.eye(2, dtype=dtype, device=device) * 2)
        assert (inverse.tolist(), inverse.dtype) == ([[0.5, 0], [0, 0.5]], expected)


def test_frequencies(device):
    assert_close(mst.fft.fftfreq(5, d=0.1, device=device), np.fft.fftfreq(5, 0.1), device)
    assert_close(mst.fft.rfftfreq(6, device=device), np.fft.rfftfreq(6), device)


def test_complex_types_are_wide_enough_for_the_floats_that_meet_them():
    assert (mst.ones(1, "float64") * 1j).dtype is mst.result_type(mst.complex64, mst.float64) is mst.complex128
    assert (mst.ones(1, "int64") * 1j).dtype is (mst.ones(1, "complex64") * 2.5).dtype is mst.complex64
    assert (mst.ones(1, "float64") + [0.1j]).item() == 1 + 0.1j  # noqa: RUF005


def test_complex_tensors_are_stored_and_shown(device, tmp_path):
    z = mst.tensor([1 + 2j, -0.5j], device=device)
    mst.save(tmp_path / "z.npy", z)
    for copy in (mst.load(tmp_path / "z.npy"), pickle.loads(pickle.dumps(z)), mst.from_dlpack(z)):
        assert (copy.tolist(), copy.dtype) == ([1 + 2j, -0.5j], mst.complex64)
    assert complex(z[0]) == 1 + 2j
    assert "dtype=Complex64" in repr(z)
    assert "1.00000000e+00+2.00000000e+00j" in repr(z)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: mst.linalg.inv(x), ValueError, "invertible matrices"),
        (lambda x: mst.linalg.cholesky(-x), ValueError, "positive definite"),
        (lambda x: mst.linalg.svd(x / 0), ValueError, "finite matrices"),
        (lambda x: mst.linalg.det(x[:1]), ValueError, r"square matrices, got float32 of shape \(1, 2\)"),
        (lambda x: mst.linalg.solve(x, x[0, :1]), ValueError, "equally many rows"),
        (lambda x: mst.linalg.qr(x, mode="r"), ValueError, "'reduced' or 'complete'"),
        (lambda x: mst.linalg.matrix_norm(x, ord=3), ValueError, "an order among"),
        (lambda x: mst.linalg.cross(x, x), ValueError, "length 3"),
        (lambda x: mst.fft.fft(x, n=0), ValueError, "1 or more points"),
        (lambda x: mst.fft.fft(x, norm="none"), ValueError, "'ortho'"),
        (lambda x: mst.fft.rfft(x * 1j), TypeError, "real signal"),
        (lambda x: x * 1j < x, TypeError, "less expected"),
        (lambda x: mst.max(x * 1j), TypeError, "real numbers"),
        (lambda x: (x * 1j).astype("float32"), TypeError, "take real or abs"),
        (lambda x: float(x[0, 0] * 1j), TypeError, "real number"),
        (mst.grad(lambda x: abs(mst.linalg.qr(x * 1j).R).sum()), TypeError, "real matrices to differentiate qr"),
    ],
)
def test_refusals(call, error, message, device):
    with pytest.raises(error, match=message) as raised:
        call(mst.ones((2, 2), device=device))
    assert isinstance(raised.value, mst.MSTensorError)
