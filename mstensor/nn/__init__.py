"""The ops of neural networks, with the arguments and conventions of `torch.nn.functional`.

Pictures have the shape (batch, channels, height, width), and the batch may be left out. A size of a kernel, a stride, a
padding or a dilation is one integer, or one for the height and one for the width. A quantised operand counts as
the real values that it stands for.
"""

from mstensor.nn._layers import dropout, embedding, gelu, linear, log_softmax, scaled_dot_product_attention, silu
from mstensor.nn._losses import binary_cross_entropy_with_logits, cross_entropy, mse_loss, one_hot
from mstensor.nn._norms import batch_norm, group_norm, layer_norm, rms_norm
from mstensor.nn._pictures import avg_pool2d, conv1d, conv2d, conv_transpose2d, interpolate, max_pool2d

__all__ = [
    "avg_pool2d",
    "batch_norm",
    "binary_cross_entropy_with_logits",
    "conv1d",
    "conv2d",
    "conv_transpose2d",
    "cross_entropy",
    "dropout",
    "embedding",
    "gelu",
    "group_norm",
    "interpolate",
    "layer_norm",
    "linear",
    "log_softmax",
    "max_pool2d",
    "mse_loss",
    "one_hot",
    "rms_norm",
    "scaled_dot_product_attention",
    "silu",
]
