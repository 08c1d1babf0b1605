"""The real MindSpore Lite, which needs a Python 3.7 of its own.

`convert SOURCE.onnx TARGET` writes TARGET.ms. `serve MODEL.ms IMAGE.npy` predicts on two threads for each line that it
reads, and answers with the output in hexadecimal.
"""

import sys

import mindspore_lite as lite
import numpy as np


def convert(source: str, target: str) -> None:
    converter = lite.Converter()
    converter.save_type = lite.ModelType.MINDIR_LITE
    converter.convert(lite.FmkType.ONNX, source, target)


def serve(path: str, image: str) -> None:
    context, model, array = lite.Context(), lite.Model(), np.load(image)
    context.cpu.thread_num = 2
    model.build_from_file(path, lite.ModelType.MINDIR_LITE, context)
    inputs = model.get_inputs()
    for _ in sys.stdin:
        inputs[0].set_data_from_numpy(array)
        print(model.predict(inputs)[0].get_data_to_numpy().tobytes().hex(), flush=True)


if __name__ == "__main__":
    {"convert": convert, "serve": serve}[sys.argv[1]](*sys.argv[2:])
