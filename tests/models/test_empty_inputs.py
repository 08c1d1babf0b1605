import numpy as np
import onnx.parser
import pytest
from models.lite.op_cases import RECORDED
from models.lite.writing import write

import mstensor as mst
from mstensor._models.lite import flatbuffer


def recurrent(op, gates):
    """Batch first, as exporters leave it, and with a cache that is put before the steps."""
    text = f"""<ir_version: 8, opset_import: ["" : 17]>
    f (float[b,c,1] cache, float[b,s,1] x) => (float[t,1,b,1] y)
    <float[1,{gates},1] w = {{{",".join("1" * gates)}}}> {{
        all = Concat<axis=1>(cache, x)
        steps = Transpose<perm=[1,0,2]>(all)
        y = {op}<hidden_size=1>(steps, w, w)
    }}"""
    return mst.Model(onnx.parser.parse_model(text).SerializeToString(), device="cpu")


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(("op", "gates", "shape"), [("GRU", 3, (0, 2)), ("GRU", 3, (2, 0)), ("LSTM", 4, (0, 2))])
def test_a_recurrent_layer_with_nothing_to_read_is_refused(op, gates, shape):
    with pytest.raises(ValueError, match=f"leave the {op} something to read"):
        recurrent(op, gates).predict([ones(*shape, 1)] * 2)


def test_an_empty_cache_is_no_empty_layer():
    model = recurrent("GRU", 3)
    with_cache, without = (model.predict([ones(1, n, 1), ones(1, 3 - n, 1)])[0] for n in (1, 0))
    np.testing.assert_array_equal(without.numpy(), with_cache.numpy())


def test_a_lite_file_that_declares_an_empty_sequence():
    root = flatbuffer.read(RECORDED["gru"].bytes())
    root["allTensors"][0]["dims"][0] = 0
    with pytest.raises(ValueError, match="leave the GRU something to read"):
        mst.Model(write(root), device="cpu").predict()
