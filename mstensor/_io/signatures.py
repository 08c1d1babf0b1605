"""Names a file by its first bytes, for the error of a reader that was given the wrong kind."""

import re

HEAD_BYTES = 64

_AS_MODEL = "open it with Model"
_KINDS = {
    rb"\x93NUMPY": "one array in the npy format: open it with load",
    rb"PK[\x03\x05]": "an npz or other zip archive: open it with load_weights",
    rb'....\0\0\0\0\{["\s}]': "a safetensors file: open it with load_weights",
    rb"....MSL2": f"a MindSpore Lite model: {_AS_MODEL}",
    rb"....TFL3": "a TensorFlow Lite model: convert it to ONNX or .ms",
    rb"\x0a[\x00-\x10][0-9.]*\x12": f"a MindIR model: {_AS_MODEL}",
    # The IR version, and then one of the fields that may follow it.
    rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]": f"an ONNX model: {_AS_MODEL}",
    rb"GGUF": "a GGUF file: take the model's safetensors or ONNX file instead",
    rb"\x89HDF": "an HDF5 file: save its arrays as safetensors or npz",
    rb"\x1f\x8b": "a gzip file: decompress it",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded",
    rb"(\xef\xbb\xbf)?version \S+\s": "a Git LFS pointer: fetch the file that it stands for, with git lfs pull",
    rb"(?i)\s*<(!doctype|html)": "a web page: download the file itself, not the page that shows it",
    rb'\s*\{\s*"(metadata|weight_map)"': "the index of weights in several files: load each file that it names",
}


def file_kind(head: bytes) -> str | None:
    """What a file that starts with these `HEAD_BYTES` is, and what to do with it. None if it is of no known kind."""
    return next((kind for pattern, kind in _KINDS.items() if re.match(pattern, head, re.DOTALL)), None)
