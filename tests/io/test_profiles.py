"""A profile lists the kernels that ran."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import mstensor as mst
from mstensor._cli.main import main

LENET = Path(__file__).parents[1] / "models" / "lite" / "samples" / "lenet" / "model.ms"


def test_a_compiled_functions_kernels_are_counted_and_traced(device, tmp_path):
    x = mst.ones((8, 8), device=device)
    layer = mst.compile(lambda x: mst.sort(mst.relu(x @ x - 1)))
    with mst.profile() as profile:
        results = [layer(x) for _ in range(3)]
    layer(x)
    np.testing.assert_array_equal(results[-1].numpy(), np.full((8, 8), 7))
    (product,) = [row for row in profile.kernels if row.name.startswith("matmul")]
    assert (product.calls, product.device, "relu" in product.name) == (3, x.device.kind, True)
    assert str(profile).splitlines()[-1].split()[::3] == ["100.0%", "total"]
    assert "others" in profile.table(1)

    profile.save(tmp_path / "trace.json")
    slices = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [each["cat"] for each in slices].count("trace") == 1
    times = [each["dur"] for each in slices if each["name"] == product.name]
    assert np.isclose(sum(times), product.seconds * 1e6)
    assert min(times) > 0


@pytest.mark.parametrize(("provider", "kernel"), [("CPUExecutionProvider", "Conv"), ("mstensor", "conv")])
def test_the_command_profiles_a_model_on_either_back_end(provider, kernel, tmp_path, capsys):
    options = ["--device", "cpu", "--provider", provider, "--runs", "3", "--trace", str(tmp_path / "trace.json")]
    assert main(["profile", str(LENET), *options]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[2:]]
    assert sum(int(row[2]) for row in rows if kernel in "".join(row[4:5])) == 2 * 3
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) == int(rows[-1][2])


def test_a_profiled_model_gives_the_same_values_during_and_after():
    with mst.Model(LENET, device="cpu") as model, np.load(LENET.with_name("io.npz")) as case:
        with mst.profile() as outer, mst.profile() as inner:
            during = model.predict(case["in:image"])[0]
        for found in during, model.predict(case["in:image"])[0]:
            np.testing.assert_allclose(found.numpy(), case["out:prob"], atol=1e-6)
    assert outer.kernels == inner.kernels != []


def test_no_run_pays_for_opening_a_model_again(monkeypatch):
    opened = partial(mst.Model, LENET, device="cpu", providers=["CPUExecutionProvider"])
    with opened() as before, mst.profile() as profile, opened() as during:
        monkeypatch.delattr("mstensor._models.runtime.open_session")
        for model in before, during:
            model.predict(model.get_inputs())
    assert sum(row.calls for row in profile.kernels if "Conv" in row.name) == 2 * 2


@pytest.mark.parametrize(("option", "cause"), [("--shape=1,2", "NAME="), ("--shape=x=1", "'x'"), ("--runs=0", "1 or")])
def test_the_command_refuses_bad_options(option, cause, capsys):
    assert main(["profile", str(LENET), "--device=cpu", option]) == 1
    assert cause in capsys.readouterr().err
