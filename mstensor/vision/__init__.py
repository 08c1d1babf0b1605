"""From a picture to a detector's input, and from the detector's output to boxes."""

from mstensor.vision._decode import Detection, decode
from mstensor.vision._draw import draw
from mstensor.vision._letterbox import Letterbox
from mstensor.vision._pixels import Nv12Frame
from mstensor.vision._preprocess import preprocess

__all__ = ["Detection", "Letterbox", "Nv12Frame", "decode", "draw", "preprocess"]
