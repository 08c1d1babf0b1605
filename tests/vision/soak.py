"""The DETR heads find what `transformers` finds in the trained DETR's outputs. `make soak` runs this."""

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoImageProcessor, DetrForObjectDetection, RTDetrImageProcessor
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


@pytest.mark.parametrize("name", ["coffee.png", "chelsea.png"])
def test_rtdetr(name):
    """No trained RT-DETR is at hand, so DETR's odds of each class against no object stand for its logits."""
    image, processor = Image.open(photograph(name)), RTDetrImageProcessor()
    tensor, letterbox = mst.vision.preprocess(image, recipe="rtdetr", device="cpu")
    np.testing.assert_allclose(tensor.numpy(), processor(image, return_tensors="pt").pixel_values, atol=2 / 255)

    with torch.no_grad():
        outputs = DetrForObjectDetection.from_pretrained(NAME)(
            **AutoImageProcessor.from_pretrained(NAME)(image, return_tensors="pt")
        )
    outputs.logits = outputs.logits[..., :-1] - outputs.logits[..., -1:]
    (expected,) = processor.post_process_object_detection(outputs, 0.3, [image.size[::-1]])
    assert len(expected["scores"])

    (found,) = mst.vision.decode([outputs.logits.numpy(), outputs.pred_boxes.numpy()], letterbox, confidence=0.3)
    boxes, scores, class_ids = zip(*found, strict=True)
    assert list(class_ids) == expected["labels"].tolist()
    np.testing.assert_allclose(scores, expected["scores"], atol=1e-5)
    np.testing.assert_allclose(boxes, expected["boxes"].numpy().clip(0, image.size * 2), atol=0.01)
