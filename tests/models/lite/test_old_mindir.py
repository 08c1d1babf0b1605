"""MindSpore 1.5's dialect, for which no exporter is at hand: files of 2.0 are rewritten into it."""

import pytest
from models.lite.running import assert_close, model_file, opened, recorded

from mstensor._models.lite import mindir_messages

_TUPLE, _MONAD = 20, 23


def _flatten(attribute):
    """A tuple's items lie in the attribute's own lists, and `ref_attr_name` tells what they are."""
    items = list(attribute.values)
    slots = "".join(f"value{number}," for number in range(len(items)))
    for item in items:
        attribute.ints.extend(item.ints)
        attribute.strings.extend(item.strings)
        attribute.tensors.extend(item.tensors)
    del attribute.values[:]
    if attribute.name == b"shape":
        attribute.name, attribute.type, attribute.ref_attr_name = b"", 0, b"shape:shape1,"
        for number, tensor in enumerate(attribute.tensors, 1):
            tensor.name = b"shape%d" % number
    elif attribute.type == _TUPLE:
        attribute.type, attribute.ref_attr_name = items[0].type, f"scalar:Tuple[{slots}],".encode()
    elif attribute.type == _MONAD:
        attribute.type, attribute.ref_attr_name = 0, b"Monad:UMonad"


@pytest.mark.parametrize("name", ["mindir20_lenet", "mindir20_mobile", "mindir20_encoder"])
def test_attributes_on_the_nodes(name):
    model = mindir_messages.parse(model_file(name).read_bytes())
    primitives = {b"REF::" + each.name: each for each in model.primitives}
    for node in model.graph.node:
        if primitive := primitives.get(node.op_type):
            node.op_type = primitive.op_type
            node.attribute.extend(primitive.attribute)
        for attribute in node.attribute:
            _flatten(attribute)
    model.ClearField("primitives")
    model.ClearField("mind_ir_version")
    feed, expected = recorded(name)
    with opened(model.SerializeToString()) as old:
        assert [each.name for each in old.get_outputs()] == ["shape1"] * len(expected)
        assert_close([each.numpy() for each in old.predict(feed)], expected.values())
