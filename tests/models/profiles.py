"""Asks ONNX Runtime's own profile where a model's convolutions and products ran."""

import json
import tempfile
from pathlib import Path

from mstensor._models import runtime

_real_session = runtime._session
_sessions = []


def start(folder):
    """Profile every session that is opened from now on."""

    def profiled(model, options, listed):
        options.enable_profiling, options.profile_file_prefix = True, str(Path(tempfile.mkdtemp(dir=folder), "profile"))
        _sessions.append(_real_session(model, options, listed))
        return _sessions[-1]

    runtime._session = profiled


def providers_of_heavy_ops():
    """Stop, and give each session's providers that ran a convolution or a product."""
    runtime._session = _real_session
    found = []
    while _sessions:
        events = [each.get("args", {}) for each in json.loads(Path(_sessions.pop().end_profiling()).read_bytes())]
        heavy = [each for each in events if any(word in each.get("op_name", "") for word in ("Conv", "MatMul", "Gemm"))]
        found += sorted({each["provider"] for each in heavy if "provider" in each})
    return found
