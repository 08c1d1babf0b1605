"""Real files on our engine, against ONNX Runtime's outputs and torch's gradients. `make soak` runs this."""

import numpy as np
import onnx
import pytest
import timm
import torch
from support import on_the_adapter
from transformers import AutoModel

import mstensor as mst
from benchmarks import pretrained
from benchmarks.engine_models import assert_alike, session


def on_the_engine(name, device):
    return mst.Model(pretrained.file(name), device=device, providers="mstensor")


@pytest.mark.parametrize("name", pretrained.MODELS)
def test_outputs(name, device):
    inputs = pretrained.MODELS[name].inputs()
    with on_the_engine(name, device) as model, on_the_adapter(device):
        outputs = [each.numpy() for each in model.predict(inputs)]
    expected = session(name).run(None, inputs)
    error = max(abs(ours - theirs).max() / abs(theirs).max() for ours, theirs in zip(outputs, expected, strict=True))
    print(f"{name} on {device}: within {error:.1e} of the largest value")
    assert_alike(name, outputs, expected)


def test_decoding_with_a_growing_cache(device):
    model, peer, inputs = on_the_engine("distilgpt2", device), session("distilgpt2"), pretrained.next_tokens(5, 0)
    names = [name for name in inputs if name.startswith("past")]
    ours = dict(inputs)
    for length in range(5, 40):
        (logits, *cache), (expected, *their_cache) = model.predict(ours), peer.run(None, inputs)
        assert_alike("distilgpt2", [logits], [expected])
        inputs = pretrained.next_tokens(1, length) | {"input_ids": expected[:, -1:].argmax(-1)}
        ours = inputs | dict(zip(names, cache, strict=True))
        inputs |= dict(zip(names, their_cache, strict=True))


def assert_same_gradient(ours, theirs, name):
    np.testing.assert_allclose(ours, theirs, 0, 2e-3 * abs(theirs).max() + 1e-6, err_msg=name)


def test_resnets_gradients(device):
    """The exporter folds each batch norm into its convolution, so only the input and the head are torch's own."""
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    image = torch.tensor(pretrained.MODELS["resnet18"].inputs()["image"], requires_grad=True)
    torch.nn.functional.cross_entropy(network(image), torch.tensor([7])).backward()
    model, label = on_the_engine("resnet18", device), mst.tensor([7], device=device)

    def loss(x, parameters):
        return mst.nn.cross_entropy(model.predict(x, parameters=parameters)[0], label)

    parameters = model.parameters()
    for_x, found = mst.grad(loss, (0, 1))(mst.tensor(image.detach().numpy(), device=device), parameters)
    assert_same_gradient(for_x.numpy(), image.grad.numpy(), "image")
    assert_same_gradient(found["network.fc.weight"].numpy(), network.fc.weight.grad.numpy(), "fc")
    # The first convolution's weight is torch's times the norm's scale, so its gradient is torch's over that.
    scale = (network.bn1.weight / (network.bn1.running_var + network.bn1.eps).sqrt()).detach().numpy()
    (first,) = (each for each in found.values() if each.shape == (64, 3, 7, 7))
    assert_same_gradient(first.numpy() * scale[:, None, None, None], network.conv1.weight.grad.numpy(), "conv1")


def test_minilms_gradients(device):
    network = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").eval()
    inputs, direction = pretrained.tokens(24), np.random.default_rng(0).standard_normal((1, 24, 384), np.float32)
    states = network(**{name: torch.tensor(each) for name, each in inputs.items()})[0]
    (states * torch.tensor(direction)).mean().backward()
    model = on_the_engine("minilm", device)
    parameters = model.parameters()
    found = mst.grad(lambda p: mst.mean(model.predict(inputs, parameters=p)[0] * direction))(parameters)
    # The file stores each product's weight transposed, under a name of the exporter's.
    theirs = {}
    for each in (each for each in network.parameters() if each.grad is not None):
        theirs[each.detach().numpy().tobytes()] = each.grad.numpy()
        theirs.setdefault(each.detach().numpy().T.tobytes(), each.grad.numpy().T)
    assert len(parameters) == 101
    for name, each in parameters.items():
        assert_same_gradient(found[name].numpy(), theirs[each.numpy().tobytes()], name)


def test_an_int8_model_is_exact_on_equal_inputs(device):
    """Its outputs agree only loosely, since each layer multiplies the effect of one code that rounds otherwise.

    So each quantiser is given ONNX Runtime's value. All codes and products are then equal, and all else is close.
    """
    proto, inputs = onnx.load(pretrained.file("minilm_int8")), pretrained.tokens(128)
    quantisers = [node for node in proto.graph.node if node.op_type == "DynamicQuantizeLinear"]
    products = [node.output[0] for node in proto.graph.node if node.op_type == "MatMulInteger"]
    names = ["last_hidden_state", *(name for node in quantisers for name in (*node.input, *node.output)), *products]
    theirs = mst.Model(proto.SerializeToString(), device="cpu", outputs=names).predict(inputs)
    expected = {name: each.numpy() for name, each in zip(names, theirs, strict=True)}
    for node in quantisers:
        inputs[given := f"given {node.input[0]}"] = expected[node.input[0]]
        proto.graph.input.append(onnx.helper.make_tensor_value_info(given, onnx.TensorProto.FLOAT, [None] * 3))
        node.input[0] = given
    ours = mst.Model(proto.SerializeToString(), device=device, providers="mstensor", outputs=names).predict(inputs)
    for name, found in zip(names, ours, strict=True):
        tolerance = 1e-5 * abs(expected[name]).max() if expected[name].dtype.kind == "f" else 0
        np.testing.assert_allclose(found.numpy(), expected[name], 0, tolerance, err_msg=name)
