"""The forms of weights that no sample has, and weights beside the model."""

import os

import numpy as np
import pytest
from models.lite.op_cases import real, whole
from models.lite.running import assert_close, model_file, predicted, recorded
from models.lite.writing import one, stored, write

import mstensor as mst
from mstensor._base.errors import InvalidValueError
from mstensor._models.lite import flatbuffer, mindir_messages

CELLS = np.int8([[-8, 7, 0], [3, -1, 5], [2, 2, -4]])
CHANNELS = [{"scale": scale, "zeroPoint": zero} for scale, zero in [(0.5, 1), (2, -3), (0.25, 0)]]
BY_ROW = (CELLS - np.array([[1], [-3], [0]])) * np.array([[0.5], [2], [0.25]])
BY_COLUMN = (CELLS - np.array([1, -3, 0])) * np.array([0.5, 2, 0.25])


def read_back(weight, axis=0, **members):
    sketch = one("Gather", weight, whole(*range(weight["dims"][axis])), stored([axis]))
    return predicted(sketch.bytes(**members), sketch.feed)


@pytest.mark.parametrize(
    ("version", "expected"), [("", BY_COLUMN), ("MindSpore Lite 1.10.1", BY_COLUMN), ("MindSpore Lite 1.5.0", BY_ROW)]
)
def test_the_channels_of_a_table_follow_the_version(version, expected):
    assert_close(read_back(stored(CELLS, quantParams=CHANNELS), 1, version=version), [expected], 0)


@pytest.mark.parametrize(("transposed", "expected"), [(False, BY_COLUMN), (True, BY_ROW.T)])
def test_the_channels_of_a_product_are_its_outputs(transposed, expected):
    sketch = one(
        "MatMulFusion", np.eye(3, dtype=np.float32), stored(CELLS, quantParams=CHANNELS), transpose_b=transposed
    )
    assert_close(predicted(sketch.bytes(), sketch.feed), [expected], 0)


def test_corrections_count_per_channel_and_within_their_range():
    channels = [{**each, "varCorr": factor, "meanCorr": 1} for each, factor in zip(CHANNELS, [2, 11, -1], strict=True)]
    assert_close(read_back(stored(CELLS, quantParams=channels)), [BY_ROW * [[2], [1], [1]] + 1], 0)
    assert_close(read_back(stored(CELLS, quantParams=channels[:1])), [(CELLS - 1) * 0.5], 0)


@pytest.mark.parametrize(("bits", "dtype"), [(5, np.int8), (12, np.int16)])
def test_odd_widths_are_packed_even_if_unmarked(bits, dtype):
    number = sum((int(cell) + 2 ** (bits - 1)) << bits * index for index, cell in enumerate(CELLS.flat))
    weight = stored(
        CELLS.astype(dtype), data=number.to_bytes(16, "little"), quantParams=[{"scale": 2, "numBits": bits}]
    )
    assert_close(read_back(weight), [CELLS * 2.0], 0)


def test_clusters():
    weight = stored(np.int8([[-128, -126], [-127, -128]]), quantClusters=[0.5, -2, 7])
    assert_close(read_back(weight), [np.array([[0.5, 7], [-2, 0.5]])], 0)


def test_dummy_parameters_change_neither_floats_nor_indices():
    dummy, table = [{"scale": 3, "zeroPoint": 1}], real(3, 2)
    sketch = one("Gather", table, stored([2, 0], quantParams=dummy), stored([0], quantParams=dummy))
    assert_close(predicted(sketch.bytes(), sketch.feed), [table[[2, 0]]], 0)
    assert_close(read_back(stored(table, quantParams=dummy)), [table], 0)


def test_entropy_coded_integers():
    """A sample's stream of floats, with each symbol's value replaced by its number."""
    root = flatbuffer.read(model_file("embed_wq_mixed").read_bytes())
    weight = next(each for each in root["allTensors"] if each["weightQuantCompressType"] == "FSE")
    data, (floats,) = bytearray(weight["data"]), read_back(weight)
    count = int.from_bytes(data[:2], "little")
    start = 8 + (count + 1) // 2 * 8
    values = np.frombuffer(bytes(data), np.float32, count, start)
    data[start : start + 4 * count] = np.arange(count, dtype=np.int32).tobytes()
    weight |= {"data": data, "dataType": 32, "weightQuantCompressType": "FSE_INT", "quantParams": [{"scale": 0.5}]}
    np.testing.assert_array_equal(values[(read_back(weight)[0] * 2).astype(int)], floats)


@pytest.mark.parametrize(
    ("members", "name"),
    [({"enableHuffmanCode": True}, "Huffman"), ({"weightQuantCompressType": "FSE_INFER"}, "FSE_INFER")],
)
def test_other_encodings_are_refused_by_name(members, name):
    with pytest.raises(InvalidValueError, match=name):
        read_back(stored(CELLS, quantParams=CHANNELS, **members))


def _ms_with_external_weight(location, offset):
    root = flatbuffer.read(model_file("lenet").read_bytes())
    tensor = max(root["allTensors"], key=lambda each: len(each["data"]))
    data = bytes(tensor.pop("data"))
    tensor["externalData"] = [{"location": location, "offset": offset, "length": len(data)}]
    return "lenet", write(root), data


def _mindir_with_external_weight(location, offset):
    model = mindir_messages.parse(model_file("mindir20_lenet").read_bytes())
    tensor = model.graph.parameter[0]
    data, tensor.raw_data, place = tensor.raw_data, b"", tensor.external_data
    place.location, place.offset, place.length = location.encode(), offset, len(data)
    return "mindir20_lenet", model.SerializeToString(), data


@pytest.fixture(params=[_ms_with_external_weight, _mindir_with_external_weight])
def place(request, tmp_path):
    """Writes a model that names `location`. Good weights lie in its folder, and outside it too."""

    def write_model(location, offset=7):
        name, model, data = request.param(location, offset)
        (tmp_path / "model" / "parts").mkdir(parents=True)
        for path in ("model/parts/weights", "outside"):
            (tmp_path / path).write_bytes(bytes(7) + data)
        (tmp_path / "model" / "net").write_bytes(model)
        return name, tmp_path / "model" / "net"

    return write_model


def test_weights_beside_the_model(place):
    name, path = place("parts/weights")
    feed, expected = recorded(name)
    assert_close(predicted(path, feed), expected.values())
    with pytest.raises(InvalidValueError, match="only the model's bytes"):
        predicted(path.read_bytes(), feed)


def test_weights_that_are_linked_as_in_hugging_faces_cache(place, tmp_path):
    name, path = place("weights")
    (snapshot := tmp_path / "snapshot").mkdir()
    (snapshot / "net").symlink_to(path)
    (snapshot / "weights").symlink_to(path.parent / "parts" / "weights")
    feed, expected = recorded(name)
    assert_close(predicted(snapshot / "net", feed), expected.values())


@pytest.mark.parametrize("location", ["../outside", "parts/../../outside", "{}/outside", "link", "linked/outside"])
def test_a_path_never_leads_out_of_the_folder(place, location, tmp_path):
    _, path = place(location.format(tmp_path))
    path.with_name("link").symlink_to(tmp_path / "outside")
    path.with_name("linked").symlink_to(tmp_path)
    with pytest.raises(InvalidValueError, match="inside the model's folder"):
        mst.Model(path)


@pytest.mark.parametrize(
    ("location", "offset", "cause"),
    [
        ("absent", 0, "got none"),
        ("pipe", 0, "got none"),
        ("parts/weights", 8, "got a file of"),
        ("parts/weights", -1, "got a file of"),
        ("a\0b", 0, "null"),
    ],
)
def test_weights_that_are_not_there(place, location, offset, cause):
    _, path = place(location, offset)
    os.mkfifo(path.with_name("pipe"))
    with pytest.raises(InvalidValueError, match=cause):
        mst.Model(path)
