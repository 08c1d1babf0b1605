"""`mstensor convert` and `mstensor info`."""

import shutil

import pytest
from models.lite.op_cases import X
from models.lite.running import assert_close, model_file, recorded
from models.lite.writing import one

import mstensor as mst
from mstensor._cli.main import main
from mstensor._models.lite import translate
from mstensor._models.providers import onnx_runtime


def shown(path, capsys, *options):
    assert main(["info", str(path), *options]) == 0
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("name", ["lenet", "mindir20_mobile"])
def test_convert_writes_what_onnx_runtime_runs(name, tmp_path):
    out, (feed, expected) = str(tmp_path / "out.onnx"), recorded(name)
    assert main(["convert", str(model_file(name)), out]) == 0
    assert_close(onnx_runtime().InferenceSession(out).run(list(expected), feed), expected.values())


def test_a_failed_convert_loses_nothing(tmp_path, capsys):
    model, cut, out = str(shutil.copy(model_file("lenet"), tmp_path)), tmp_path / "cut.ms", tmp_path / "out.onnx"
    data = model_file("lenet").read_bytes()
    cut.write_bytes(data[:-100])
    out.write_bytes(b"older")
    for arguments, cause in [
        ([str(cut), str(out)], "truncated"),
        ([str(out), model], "expected a .ms or .mindir file"),
        ([model, model], "the model itself"),
        ([str(tmp_path / "absent"), str(out)], "No such file"),
        ([model, str(tmp_path)], "expected a regular file"),
    ]:
        assert main(["convert", *arguments]) == 1
        assert cause in capsys.readouterr().err
    assert (out.read_bytes(), (tmp_path / "model.ms").read_bytes()) == (b"older", data)


def test_info_shows_ports_and_ops(capsys):
    lines = shown(model_file("tfl_int8_io"), capsys)
    assert "image int8 [1, 24, 16, 3] NHWC scale 0.03031, zero point 2" in lines
    assert {"converted_from TFLite", "Conv2DFusion 4"} <= set(lines)
    assert "input_ids int32 [?, ?]" in shown(model_file("bert_dynseq"), capsys)


def test_info_shows_an_ort_file(tmp_path, capsys):
    options = onnx_runtime().SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(path := tmp_path / "abs.ort"), 4
    onnx_runtime().InferenceSession(translate(one("Abs", X).bytes()).onnx, options)
    assert {"format ort", "Abs 1"} <= set(shown(path, capsys))


@pytest.mark.parametrize(("name", "suffix"), [("lenet", ".onnx"), ("lenet", ".mindir"), ("mindir20_lenet", ".MS")])
def test_no_file_is_written_under_the_name_of_another_format(name, suffix, tmp_path):
    with pytest.raises(ValueError, match="the format that will be written"):
        mst.Model(model_file(name)).save(tmp_path / f"model{suffix}")
    with pytest.raises(ValueError, match=r"a name for a \.onnx file"):
        mst.Model(translate(one("Abs", X).bytes()).onnx).save(tmp_path / "model.ms")
    assert main(["convert", str(model_file(name)), str(tmp_path / "model.ms")])
    assert not list(tmp_path.iterdir())


def test_info_shows_onnx_too(tmp_path, capsys):
    main(["convert", str(model_file("lenet")), str(tmp_path / "lenet")])
    assert {"format onnx", "image float32 [1, 28, 28, 1]", "Conv 2"} <= set(shown(tmp_path / "lenet", capsys))


@pytest.mark.parametrize("as_onnx", [False, True])
def test_info_lists_values_that_can_be_outputs(as_onnx, tmp_path, capsys):
    path = model_file("lenet")
    if as_onnx:
        main(["convert", str(path), str(path := tmp_path / "lenet")])
    assert "Values" not in shown(path, capsys)
    lines = shown(path, capsys, "--values")
    values = [line.split(" ", 1) for line in lines[lines.index("Values") + 1 :]]
    assert sum(op.startswith("Conv") for op, _ in values) == 2
    names = [name for _, name in values]
    assert list(mst.Model(path, outputs=names).output_shapes) == names


def test_info_escapes_control_characters(tmp_path, capsys):
    (tmp_path / "model").write_bytes(one("Abs", X).bytes(name="\x1b[2J"))
    assert r"name '\x1b[2J'" in shown(tmp_path / "model", capsys)
