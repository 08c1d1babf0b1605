"""The trained DETR finds what `transformers` finds with it. `make soak` runs this."""

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoImageProcessor, DetrForObjectDetection
from vision.resnet import photograph

import mstensor as mst
from benchmarks import pretrained

NAME = "facebook/detr-resnet-50"


@pytest.mark.parametrize("name", ["coffee.png", "chelsea.png"])
def test_detr(name):
    image, processor = Image.open(photograph(name)), AutoImageProcessor.from_pretrained(NAME)
    inputs = processor(image, return_tensors="pt")
    with torch.no_grad():
        outputs = DetrForObjectDetection.from_pretrained(NAME)(**inputs)
    (expected,) = processor.post_process_object_detection(outputs, 0.8, [image.size[::-1]])
    order = expected["scores"].argsort(descending=True)
    assert len(order)

    tensor, letterbox = mst.vision.preprocess(image, recipe="detr", device="cpu")
    np.testing.assert_allclose(tensor.numpy(), inputs.pixel_values, atol=2 / 255 / 0.224)
    (found,) = mst.vision.decode(mst.Model(pretrained.file("detr")).predict(tensor), letterbox, confidence=0.8)
    boxes, scores, class_ids = zip(*found, strict=True)
    assert list(class_ids) == expected["labels"][order].tolist()
    np.testing.assert_allclose(scores, expected["scores"][order], atol=0.01)
    np.testing.assert_allclose(boxes, expected["boxes"][order].numpy().clip(0, image.size * 2), atol=1)
