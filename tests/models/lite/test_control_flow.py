"""Branches and loops are followed on opening. The converter's own are among the samples, as `*_loop`."""

import numpy as np
import onnx
import pytest
from models.lite.op_cases import X, real
from models.lite.running import assert_close, predicted
from models.lite.writing import Sketch, stored

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite import control_flow, translate

WEIGHT = real(5, 5) / 3
LIST = {"dataType": 17}


def loop(limit, step=1, *, is_tail_call=True):
    """`for i in range(0, limit, step): x[i % 3] = x[i % 3] @ WEIGHT.T` on a list, as the converter writes it."""
    sketch, subgraphs = Sketch(), []

    def add(op, *operands, result="float32", **attributes):
        return sketch.add(op, *operands, results=[result], **attributes).outputs[0]

    def parameters():
        return [sketch._tensor({"dataType": 34}), sketch._tensor(LIST)]

    def close(inputs, output):
        start = sum(len(each["nodeIndices"]) for each in subgraphs)
        nodes = range(start, len(sketch.nodes))
        subgraphs.append({"inputIndices": inputs, "outputIndices": [output], "nodeIndices": nodes})

    items = add("TensorListFromTensor", X, stored([4, 5]), result=LIST)
    called = add("Call", add("PartialFusion", stored(0), items, sub_graph_index=1), is_tail_call=is_tail_call)
    close(list(sketch.inputs), negated := add("Neg", called))

    given = parameters()
    goes_on = add("Less", given[0], limit, result="bool")
    branches = [add("PartialFusion", *given, sub_graph_index=index) for index in (2, 3)]
    close(given, add("Call", add("Switch", goes_on, *branches)))

    index, items = given = parameters()
    place = add("Mod", index, stored(3), result="int32")
    product = add("FullConnection", add("TensorListGetItem", items, place), stored(WEIGHT))
    following = add("AddFusion", index, stored(step), result="int32")
    items = add("TensorListSetItem", items, place, product, result=LIST)
    close(given, add("Call", add("PartialFusion", following, items, sub_graph_index=1)))

    given = parameters()
    close(given, stacked := add("TensorListStack", given[1], stored([4, 5])))
    sketch.outputs = [stacked if is_tail_call else negated]
    return sketch.bytes(subGraph=subgraphs)


@pytest.mark.parametrize("count", [0, 1, 7])
@pytest.mark.parametrize("is_tail_call", [True, False])
def test_a_loop_over_a_list(count, is_tail_call):
    expected = X.copy()
    for index in range(count):
        expected[index % 3] = expected[index % 3] @ WEIGHT.T
    data = loop(stored(count), is_tail_call=is_tail_call)
    assert_close(predicted(data, [X]), [expected if is_tail_call else -expected])


def test_the_turns_of_a_loop_share_its_weights():
    graph = onnx.load_from_string(translate(loop(stored(7))).onnx).graph
    assert sum(tuple(each.dims) == WEIGHT.shape for each in graph.initializer) == 1


def test_a_loop_that_an_input_ends_is_refused():
    with pytest.raises(InvalidValueError, match="control flow that is known on opening"):
        translate(loop(np.array([3], np.int32)))


def test_a_loop_without_end_is_refused(monkeypatch):
    monkeypatch.setattr(control_flow, "_MOST_STEPS", 500)
    with pytest.raises(InvalidValueError, match="loops that end within 500 ops"):
        translate(loop(stored(1), step=0))
