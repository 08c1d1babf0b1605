import io

import numpy as np
import pytest

import mstensor as mst


def rows(t):
    return str(t).partition("value=\n")[2].removesuffix(")")


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (1000,), (1001,), (2, 3, 4), (7, 200), (2, 9, 3, 50)])
def test_integers_look_like_numpys(device, shape):
    array = np.random.default_rng(0).integers(-999, 999, shape)
    assert rows(mst.tensor(array, device=device)) == np.array2string(array, max_line_width=10**6)


def test_every_type_is_elided(device, dtype):
    label = dtype.name.capitalize().replace("Ui", "UI")
    one = {"b": "True", "f": "1.00000000e+00"}.get(dtype.kind, "1")
    expected = f"Tensor(shape=[1001], dtype={label}, value=\n[{one} {one} {one} ... {one} {one} {one}])"
    assert repr(mst.ones(1001, dtype, device=device)) == expected


def test_many_axes_stay_short(device):
    shown = rows(mst.tensor(np.arange(5**8, dtype="i4").reshape([5] * 8), device=device))
    numbers = [int(word) for word in shown.replace("[", " ").replace("]", " ").split() if word != "..."]
    assert numbers == np.arange(5**8).reshape([5] * 8)[(slice(None, None, 4),) * 8].ravel().tolist()


def test_only_the_edges_are_downloaded(monkeypatch):
    t = mst.ones((500, 500), device="gpu")
    download, sizes = t.device.download, []
    monkeypatch.setattr(t.device, "download", lambda node, out: sizes.append(out.size) or download(node, out))
    str(t)
    assert sizes == [36]


def test_special_floats(device):
    assert rows(mst.tensor([np.nan, -np.inf, -0.0], device=device)) == "[nan -inf -0.00000000e+00]"


def test_tensors_without_a_value(device, capsys):
    t = mst.ones(2, device=device)
    view = t.flatten()
    with mst.graph_mode():
        assert str(t + 1) == "Tensor(shape=[2], dtype=Float32, value=<unevaluated>)"
    t.free()
    mst.print([t, view, mst.none(device=device)])
    assert capsys.readouterr().out == "Tensor(<freed>)\nTensor(<freed>)\nTensor(<none>)\n"


def test_deferred_output_shows_the_values_of_its_moment(device):
    t, out = mst.tensor([1], device=device), io.StringIO()
    with mst.graph_mode():
        pending = t + 1
        mst.print([t, pending], file=out)
    t.set_data([5])
    pending.free()
    assert out.getvalue() == ""
    t.evaluate()
    t.evaluate()
    assert out.getvalue() == f"{mst.tensor([1])}\n{mst.tensor([2])}\n"


def test_log_tensor(device, tmp_path, monkeypatch):
    t, log = mst.tensor([1], device=device), tmp_path / "new" / "log.txt"
    mst.log_tensor(t, log)
    mst.log_tensor(t, str(log))
    assert log.read_text() == "Tensor(shape=[1], dtype=Int64, value=\n[1])\n" * 2
    monkeypatch.chdir(log.parent)
    with mst.graph_mode():
        mst.log_tensor(t + 1, "log.txt", append=False)
    monkeypatch.chdir(tmp_path)
    t.evaluate()
    assert log.read_text() == "Tensor(shape=[1], dtype=Int64, value=\n[2])\n"


def test_refusals_come_at_once(tmp_path, capsys):
    with mst.graph_mode(), pytest.raises(mst.MSTensorError, match="directory"):
        mst.log_tensor(mst.ones(1) + 1, tmp_path)
    with pytest.raises(mst.MSTensorError, match="got ndarray"):
        mst.print("caption", np.ones(1))
    assert capsys.readouterr().out == ""
