"""Runs in the real MindSpore Lite's Python 3.7: converts and runs the model in each folder that stdin names.

A folder holds `in.npz`, and `model.ms`, `model.mindir` or `source.onnx`. The worker adds `out.npz`, keyed by the
outputs' names, and `fed.npz`, the inputs in the model's layout. It only converts a training step's `source.mindir`.
Each folder has a child process, since Lite may crash.
"""

import os
import signal
import sys
from pathlib import Path

import mindspore_lite as lite
import numpy as np


def convert(form):
    converter = lite.Converter()
    converter.save_type = lite.ModelType.MINDIR if "mindir" in form else lite.ModelType.MINDIR_LITE
    if form == "ms-nchw":
        converter.input_format = lite.Format.NCHW
    if "plain" in form:
        converter.optimize = "none"
    converter.convert(lite.FmkType.ONNX, "source.onnx", "model")


def convert_for_training():
    converter = lite.Converter()
    converter.save_type = lite.ModelType.MINDIR_LITE
    converter.convert(lite.FmkType.MINDIR, "source.mindir", "model")


def run():
    if Path("source.mindir").exists():
        return convert_for_training()
    feed = given = list(np.load("in.npz").values())
    if Path("form").exists():
        form = Path("form").read_text()
        convert(form)
        feed = [
            each.transpose(0, 2, 3, 1) if each.ndim == 4 and form.startswith("ms") and form != "ms-nchw" else each
            for each in feed
        ]
    np.savez("fed.npz", *feed)
    (path,) = Path().glob("model.m*")
    context, model = lite.Context(), lite.Model()
    context.cpu.thread_num = 1
    model.build_from_file(
        str(path), lite.ModelType.MINDIR_LITE if path.suffix == ".ms" else lite.ModelType.MINDIR, context
    )
    inputs = model.get_inputs()
    if tuple(inputs[0].shape[1:]) != feed[0].shape[1:]:  # The converter keeps NCHW for a few graphs.
        feed = given
        np.savez("fed.npz", *feed)
    if any(-1 in each.shape for each in inputs):
        model.resize(inputs, [list(each.shape) for each in feed])
    for tensor, array in zip(inputs, feed):  # noqa: B905
        tensor.set_data_from_numpy(np.ascontiguousarray(array, np.int32 if array.dtype == np.int64 else None))
    outputs = model.predict(inputs)
    np.savez("out.npz", **{f"{at}:{each.name}": each.get_data_to_numpy() for at, each in enumerate(outputs)})
    return None


for folder in sys.stdin.read().splitlines():
    if os.fork() == 0:
        try:
            os.chdir(folder)
            log = os.open("log", os.O_WRONLY | os.O_CREAT)
            os.dup2(log, 1)
            os.dup2(log, 2)
            signal.alarm(20)
            run()
        finally:
            os._exit(0)
    os.wait()
