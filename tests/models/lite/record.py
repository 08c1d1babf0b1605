"""Records what the real MindSpore Lite gives for `op_cases.RECORDED`, in `op_cases.npz`.

Run `PYTHONPATH=tests python tests/models/lite/record.py LITE_PYTHON`, with a Python 3.7 that has mindspore-lite 2.0.0.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from models.lite.op_cases import RECORDED

_PREDICT = """
import mindspore_lite as lite, numpy as np
context, model, feed = lite.Context(), lite.Model(), np.load("in.npz")
context.cpu.thread_num = 1
model.build_from_file("model.ms", lite.ModelType.MINDIR_LITE, context)
inputs = model.get_inputs()
for each in inputs:
    each.set_data_from_numpy(feed[each.name])
np.savez("out.npz", *(each.get_data_to_numpy() for each in model.predict(inputs)))
"""

if __name__ == "__main__":
    recorded = {}
    for name, sketch in RECORDED.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.ms").write_bytes(sketch.bytes(version="MindSpore Lite 2.0.0"))
            np.savez(Path(folder, "in.npz"), **sketch.feed)
            run = subprocess.run([sys.argv[1], "-c", _PREDICT], cwd=folder, capture_output=True, text=True, check=False)
            if run.returncode:
                print(f"Lite cannot run {name!r}: {run.stderr[:400]}")
                continue
            recorded |= {f"{name}/{index}": out for index, out in enumerate(np.load(Path(folder, "out.npz")).values())}
    np.savez_compressed(Path(__file__).with_name("op_cases.npz"), **recorded)
