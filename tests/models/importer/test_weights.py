"""An export's parameters are those that torch would train."""

import warnings

import numpy as np
import onnx
import pytest
import torch
from models.importer.running import normal, opened, parsed
from torch import nn

import mstensor as mst


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.gain = nn.Linear(3, 4), nn.Parameter(torch.tensor(0.7))
        self.logit_scale = nn.Parameter(torch.tensor(0.3))
        self.register_buffer("mean", torch.tensor([0.1, 0.2, 0.3]))

    def forward(self, x):
        y = self.layer(x - self.mean) * self.gain + torch.arange(4.0)
        return (y * torch.tensor([0.25])).tanh() * self.logit_scale.exp() + 1.5


@pytest.mark.parametrize("dynamo", [False, True])
def test_learned_numbers_train_and_an_exporters_constants_do_not(tmp_path, dynamo):
    network, x, path = Scaled().eval(), torch.from_numpy(normal(2, 5, 3)), tmp_path / "m.onnx"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (x,), path, dynamo=dynamo, verbose=False)
    model = mst.Model(path, device="cpu", providers="mstensor")
    weights = model.parameters()
    assert weights["mean"].requires_grad is not dynamo  # TorchScript's exporter does not mark a buffer.
    weights["mean"].requires_grad = False
    assert sorted(each.shape for each in weights.values() if each.requires_grad) == [(), (), (3, 4), (4,)]

    network(x).sum().backward()
    mst.optim.SGD(weights, lr=0.01).minimize(lambda: mst.sum(model.predict(x.numpy())[0]))
    expected = 0.7 - 0.01 * network.gain.grad.item()
    assert weights["gain"].item() == pytest.approx(expected, abs=1e-5)
    model.save(tmp_path / "tuned.onnx")
    saved = {each.name: each for each in onnx.load(tmp_path / "tuned.onnx").graph.initializer}
    assert onnx.numpy_helper.to_array(saved["gain"]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("producer", "name", "is_listed"),
    [
        ("pytorch", "blocks.0.gain", True),
        ("pytorch", "/block/Constant_output_0", False),
        ("pytorch", "ortshared_1_0_1_0_token_3", False),
        ("pytorch", "onnx::Mul_7", False),
        ("tf2onnx", "const_fold_opt__7", False),
    ],
)
def test_a_literal_that_a_tool_stored_is_no_parameter(producer, name, is_listed):
    model = parsed("g (float[2] x) => (y) { y = Mul(x, n) }", **{name: np.float32(2)})
    model.producer_name, model.graph.node[0].input[1] = producer, name
    assert (name in opened(model, "cpu").parameters) is is_listed
