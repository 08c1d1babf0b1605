"""Gradients through exported networks agree with torch's."""

import io
import warnings

import numpy as np
import onnx
import pytest
import torch
from models.importer.running import assert_close, normal, opened
from torch import nn

import mstensor as mst


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.cell = nn.Linear(3, 4), nn.GRU(4, 3, bidirectional=True)

    def forward(self, x):
        return self.cell(self.project(x))[0]


class Transformer(nn.TransformerEncoderLayer):
    def forward(self, x):
        return super().forward(x)


NETWORKS = {
    "convolutional": lambda: nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1),
        nn.BatchNorm2d(4),
        nn.SiLU(),
        nn.MaxPool2d(2),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.ConvTranspose2d(4, 2, 2, stride=2, groups=2),
        nn.AvgPool2d(3, 2, 1),
    ),
    "transformer": lambda: Transformer(8, 2, 12, activation="gelu"),
    "recurrent": Recurrent,
}
SHAPES = {"convolutional": (2, 3, 6, 6), "transformer": (5, 2, 8), "recurrent": (4, 2, 3)}


def exported(network, x):
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        options = {"input_names": ["x"], "output_names": ["y"], "do_constant_folding": False, "dynamo": False}
        torch.onnx.export(network, (x,), file, **options)
    return onnx.load_from_string(file.getvalue())


def assert_torchs_gradients(name, device, transform):
    torch.manual_seed(0)
    network, x = NETWORKS[name]().eval(), torch.from_numpy(normal(*SHAPES[name])).requires_grad_()
    with torch.no_grad():  # The exporter merges weights that are equal.
        for each in [*network.parameters(), *filter(torch.is_floating_point, network.buffers())]:
            each.add_(torch.rand_like(each) / 4)
    network(x).sin().sum().backward()
    expected = {key: each.grad.numpy() for key, each in network.named_parameters()}
    model = opened(exported(network, x), device)

    def loss(weights, x):
        return mst.sum(mst.sin(model({"x": x}, weights)["y"]))

    for_weights, for_x = transform(mst.grad(loss, (0, 1)))(
        model.parameters, mst.tensor(x.detach().numpy(), device=device)
    )
    assert_close(
        [for_x.numpy(), *(for_weights[key].numpy() for key in expected)], [x.grad.numpy(), *expected.values()], 1e-4
    )
    assert not any(np.any(each.numpy()) for key, each in for_weights.items() if key not in expected)


@pytest.mark.parametrize("name", NETWORKS)
def test_gradients_are_torchs(name):
    assert_torchs_gradients(name, "cpu", lambda function: function)


def test_a_compiled_gradient_is_torchs(device):
    assert_torchs_gradients("transformer", device, mst.compile)
