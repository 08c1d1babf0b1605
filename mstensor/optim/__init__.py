"""Optimisers, with the arguments and the arithmetic of `torch.optim`. They update a tree of parameters in place."""

from mstensor.optim._clipping import clip_grad_norm, grad_norm
from mstensor.optim._optimizer import Optimizer
from mstensor.optim._rules import SGD, Adam, AdamW

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "clip_grad_norm", "grad_norm"]
