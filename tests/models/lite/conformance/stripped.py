"""The converter's MindIR files, each with one attribute left out, to find what the runtime takes in its place."""

import shutil
from collections import Counter

from mstensor._models.lite import mindir_messages
from mstensor._models.lite.schema import TABLES

_CASES_OF_EACH = 4
# Lite gives nonsense without these.
_NEEDED = {("Conv2DFusion", "group"), ("LayerNormFusion", "begin_params_axis"), ("Squeeze", "axis")}


def derived(folders):
    """New folders, beside those that hold a MindIR file that Lite ran."""
    seen = Counter()
    for folder in folders:
        if not ((folder / "model.mindir").exists() and (folder / "out.npz").exists()):
            continue
        data = (folder / "model.mindir").read_bytes()
        for op, name in _attributes(mindir_messages.parse(data)):
            seen[op, name] += 1
            target = folder.with_name(f"stripped-{op}-{name}-{folder.name.partition('-')[2]}")
            if seen[op, name] > _CASES_OF_EACH:
                continue
            if not target.exists():
                target.mkdir()
                shutil.copy(folder / "fed.npz", target / "in.npz")
                (target / "model.mindir").write_bytes(_without(data, op, name))
            yield target


def _attributes(model):
    stored = {(each.op_type.decode(), member.name.decode()) for each in model.primitives for member in each.attribute}
    return sorted((op, name) for op, name in stored - _NEEDED if name in (member.name for member in TABLES.get(op, ())))


def _without(data, op, name):
    model = mindir_messages.parse(data)
    for primitive in model.primitives:
        for index in reversed(range(len(primitive.attribute))):
            if (primitive.op_type.decode(), primitive.attribute[index].name.decode()) == (op, name):
                del primitive.attribute[index]
    return model.SerializeToString()
