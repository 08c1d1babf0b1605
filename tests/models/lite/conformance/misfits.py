"""The written cases with one operand a cell too long or an axis short. Each must run, or be refused on opening."""

import numpy as np
from models.lite.conformance import written

from mstensor._models.lite.graph import element_type

PREFIX = "misfit"


def spoiled(make):
    def case(d):
        sketch = make(d)
        tensor = sketch.tensors[d.pick(*sketch.nodes[0]["inputIndex"])]
        shape = list(tensor["dims"]) or [1]
        if d.whole(0, 3):
            shape[d.axis(len(shape))] += 1
        else:
            shape = d.pick(shape[1:], [2, *shape])
        tensor["dims"] = shape
        if "data" in tensor:
            tensor["data"] = np.resize(np.frombuffer(tensor["data"], element_type(tensor["dataType"])), shape).tobytes()
        else:
            sketch.feed[tensor["name"]] = np.resize(sketch.feed[tensor["name"]], shape)
        return sketch

    return case


# The values of an input decide whether a broadcast fits.
CASES = {name: spoiled(make) for name, make in written.CASES.items() if name != "broadcast"}
