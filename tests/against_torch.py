"""Holds a function and its gradients against torch's, taken in float64."""

import numpy as np
import torch
from support import on_the_adapter

import mstensor as mst


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def check_with_gradients(ours, theirs, arrays, device, tolerance=5e-5):
    """Float arrays are differentiated, and the others only passed."""
    floats = [at for at, each in enumerate(arrays) if each.dtype.kind == "f"]
    inputs = [torch.tensor(each) for each in arrays]
    for at in floats:
        inputs[at] = inputs[at].double().requires_grad_()
    result = theirs(*inputs)
    weights = np.cos(np.arange(result.numel(), dtype=np.float32)).reshape(result.shape)
    expected = result, *torch.autograd.grad((result * torch.tensor(weights)).sum(), [inputs[at] for at in floats])

    def loss(*tensors):
        result = ours(*tensors)
        return (result * weights).sum(), result

    tensors, both = [mst.tensor(each, device=device) for each in arrays], mst.grad(loss, floats, has_aux=True)
    # The two devices share the builders, and so each need run only one of the modes.
    with on_the_adapter(device):
        gradients, value = (both if device == "cpu" else mst.compile(both))(*tensors)
    for actual, exact in zip((value, *gradients), expected, strict=True):
        assert (actual.shape, actual.dtype) == (exact.shape, mst.float32)
        np.testing.assert_allclose(actual.numpy(), exact.detach().numpy(), tolerance, tolerance)
