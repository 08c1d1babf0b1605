"""Holds the translator against the real MindSpore Lite, on small models with seeded attributes.

    make .tools/lite
    PYTHONPATH=tests .venv/bin/python -m models.lite.conformance .tools/lite/bin/python FOLDER [-n ROUNDS] [-k PATTERN]

Each case keeps its files in FOLDER, where a later run finds Lite's outputs again.
"""

import argparse
import re
import subprocess
import sys
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
from models.lite.conformance import converted, misfits, stripped, written
from models.lite.conformance.drawing import Draw
from models.lite.running import opened

from mstensor._base.errors import MSTensorError
from mstensor._models.providers import onnx_runtime

FORMS = "ms", "mindir", "ms-dynamic", "mindir-plain", "ms-nchw", "ms-plain", "mindir-dynamic"


def prepare(root, rounds, pattern):
    """The folder of each case."""
    for family in (written, converted, misfits):
        for name, make in family.CASES.items():
            for number in range(rounds if re.search(pattern, f"{family.PREFIX}-{name}") else 0):
                folder = root / f"{family.PREFIX}-{name}-{number}"
                if not folder.exists():
                    save(folder, make(Draw(zlib.crc32(folder.name.encode()))), FORMS[number % len(FORMS)])
                yield folder


def save(folder, case, form):
    folder.mkdir(parents=True)
    np.savez(folder / "in.npz", *case.feed.values())
    if isinstance(case, converted.Source):
        (folder / "source.onnx").write_bytes(case.bytes(is_dynamic="dynamic" in form))
        (folder / "form").write_text(form)
    else:
        (folder / "model.ms").write_bytes(case.bytes(version="MindSpore Lite 2.0.0"))
    if folder.name.startswith(misfits.PREFIX):  # What Lite makes of such a file means nothing.
        np.savez(folder / "fed.npz", *case.feed.values())
        (folder / "log").touch()


def run_in_lite(python, cases):
    folders = list(cases)
    new = "\n".join(str(folder) for folder in folders if not (folder / "log").exists())
    subprocess.run([python, Path(__file__).with_name("worker.py")], input=new, text=True, check=True)
    return folders


def arrays(path):
    with np.load(path) as stored:
        return dict(stored)


def agree(ours, theirs):
    def close(a, b):
        a, b = a.astype(np.float64), b.astype(np.float64)
        bound = 1e-3 * np.abs(b[np.isfinite(b) & (abs(b) < 1e30)]).max(initial=1e-3)
        return (a.shape == b.shape or a.size == b.size == 1) and np.allclose(a, b, 1e-4, bound, equal_nan=True)

    return theirs is not None and len(ours) == len(theirs) and all(map(close, ours, theirs))


def source_outputs(folder):
    try:
        session = onnx_runtime().InferenceSession(folder / "source.onnx")
        names = [each.name for each in session.get_inputs()]
        return session.run(None, dict(zip(names, arrays(folder / "in.npz").values(), strict=True)))
    except Exception:  # There is no source, or ONNX Runtime lacks its op.
        return None


def judge(folder):
    """A verdict, in capitals for a fault of ours, and its particulars."""
    path = next(folder.glob("model.m*"), None)
    if path is None:
        return "not converted", ""
    lite = arrays(folder / "out.npz") if (folder / "out.npz").exists() else None
    try:
        model = opened(path)
    except MSTensorError as error:
        return "both refuse" if lite is None else "REFUSED", str(error).partition("': ")[2]
    feed = [each.astype(np.int32) if each.dtype == np.int64 else each for each in arrays(folder / "fed.npz").values()]
    try:
        outputs = model.predict(feed)
    except MSTensorError as error:
        return "FAILS LATE", str(error).rpartition("Message: ")[2].replace("\n", " ")
    ours, source = [each.numpy() for each in outputs], source_outputs(folder)
    if lite is None:
        return "only we run it" if source is None or agree(ours, source) else "we run it, unlike its source", ""
    theirs = list(lite.values())
    if not agree(ours, theirs):
        shapes = f"{[each.shape for each in ours]}, Lite {[each.shape for each in theirs]}"
        return "Lite differs from the source, and we do not" if agree(ours, source) else "DIFFERS", shapes
    if (names := [f"{at}:{each.name}" for at, each in enumerate(outputs)]) != list(lite):
        return "OTHER NAMES", f"{names}, Lite {list(lite)}"
    if [each.dtype for each in ours] != [each.dtype for each in theirs]:
        return "OTHER TYPES", f"{[each.dtype for each in ours]}, Lite {[each.dtype for each in theirs]}"
    if source is not None and (formats := {each.layout for each in outputs if each.ndim == 4}) - {"NCHW", None}:
        return "OTHER LAYOUT", str(formats)
    return "same", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", help="a Python with mindspore-lite 2.0.0")
    parser.add_argument("folder", type=Path)
    parser.add_argument("-n", dest="rounds", type=int, default=10, help="cases of each kind")
    parser.add_argument("-k", dest="pattern", default="", help="only the kinds that match")
    options = parser.parse_args()
    onnx_runtime().set_default_logger_severity(4)
    folders = run_in_lite(options.python, prepare(options.folder.resolve(), options.rounds, options.pattern))
    folders += run_in_lite(options.python, options.folder.resolve().glob("exported-*"))
    run_in_lite(options.python, options.folder.resolve().glob("training-*"))
    folders += run_in_lite(options.python, stripped.derived(folders))
    verdicts = Counter()
    for folder in folders:
        verdict, particulars = judge(folder)
        verdicts[verdict] += 1
        if verdict not in ("same", "both refuse", "only we run it", "not converted"):
            print(f"{folder.name}: {verdict} {particulars[:240]}")
    print(dict(verdicts))
    return any(verdict.isupper() for verdict in verdicts)


sys.exit(main())
