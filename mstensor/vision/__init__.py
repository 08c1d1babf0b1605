"""From a picture to a model's input, and from a detector's output to boxes, poses and masks."""

from mstensor.vision._decode import decode, decode_masks, decode_poses
from mstensor.vision._draw import draw
from mstensor.vision._images import Picture
from mstensor.vision._letterbox import Letterbox
from mstensor.vision._pixels import Nv12Frame
from mstensor.vision._preprocess import preprocess
from mstensor.vision._results import Detection, Pose, Segment
from mstensor.vision._suppression import nms

__all__ = [
    "Detection",
    "Letterbox",
    "Nv12Frame",
    "Picture",
    "Pose",
    "Segment",
    "decode",
    "decode_masks",
    "decode_poses",
    "draw",
    "nms",
    "preprocess",
]
