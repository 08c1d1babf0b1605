"""Damages the samples, and opens and runs each under a cap on memory and time: `fuzz.py FIRST_SEED COUNT`.

The only failure allowed is a clear refusal. It shows each seed before trying it, and last how many were refused and
how many ran.
"""

import random
import resource
import signal
import sys
from pathlib import Path

import numpy as np

import mstensor as mst
from mstensor._models.lite import flatbuffer, mindir_messages

sys.path.insert(0, str(Path(__file__).parents[2]))
from models.lite.op_cases import RECORDED
from models.lite.running import HERE, opened
from models.lite.writing import write

_ADDRESS_SPACE, _SECONDS_EACH, _LARGEST_RUN = 3 << 30, 10, 1 << 20
_NUMBERS = [0, 1, 2, 3, 4, 5, 7, 64, 255, 4096, 1 << 20, 2**31 - 1, -1, -2, -5, -(2**31)]
FILES = [path.read_bytes() for path in sorted(HERE.glob("*/*/model.*")) if path.stat().st_size < 40_000]
FILES += [sketch.bytes() for sketch in RECORDED.values()]


def scramble(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(8, len(data))
        word = rng.choice(_NUMBERS).to_bytes(4, "little", signed=True)
        at, new = rng.choice([(at, rng.randbytes(1)), (at, bytes([data[at] ^ 1 << rng.randrange(8)])), (at & ~3, word)])
        data[at : at + len(new)] = new
    return bytes(data)


def _places(item):
    """Every integer and list of a decoded file, as its container and its key."""
    for key, value in item.items() if isinstance(item, dict) else enumerate(item):
        if type(value) in (int, list) or (isinstance(value, memoryview) and len(value) <= 32):
            yield item, key
        if isinstance(value, dict | list):
            yield from _places(value)


def edit_ms(data, rng):
    """A well-formed file with one wrong number, or a list of the wrong length."""
    root = flatbuffer.read(data)
    tensors = [each for each in root["allTensors"] if len(each["data"]) <= 32 or each["quantParams"]]
    container, key = rng.choice(list(_places(rng.choice([root["nodes"], root["nodes"], tensors]))))
    old = container[key]
    if isinstance(old, memoryview):
        words = np.frombuffer(bytes(old).ljust(32), np.int32).copy()
        words[rng.randrange(max(len(old) // 4, 1))] = rng.choice(_NUMBERS)
        container[key] = words.tobytes()[: len(old)]
    elif key == "value_type":
        container.update(value_type=rng.randrange(1, 222), value={})
    else:
        container[key] = rng.choice([old[1:], old + old[:1], old[::-1]] if isinstance(old, list) else _NUMBERS)
    try:
        return write(root)
    except (OverflowError, TypeError):  # The number does not fit its slot.
        return data[: rng.randrange(len(data))]


def edit_mindir(data, rng):
    model = mindir_messages.parse(data)
    owners = [*model.primitives, *model.graph.node]
    attributes = [item for owner in owners for each in owner.attribute for item in (each, *each.values)]
    node, primitive, attribute = rng.choice(model.graph.node), rng.choice(model.primitives), rng.choice(attributes)
    match rng.randrange(4):
        case 0:
            primitive.op_type = rng.choice(model.primitives).op_type
        case 1:
            node.input[rng.randrange(len(node.input) + 1) :] = [rng.choice(model.graph.node).output[0]]
        case _:
            attribute.i = rng.choice(_NUMBERS)
            attribute.ints[:] = [attribute.i] * len(attribute.ints)
    return model.SerializeToString()


def damaged(seed):
    rng = random.Random(seed)
    data = rng.choice(FILES)
    return rng.choice([scramble, edit_ms if data[4:8] == b"MSL2" else edit_mindir])(data, rng)


def runs(data):
    try:
        with opened(data) as model:
            if sum(np.prod(each.shape) for each in (*model.get_inputs(), *model.get_outputs())) < _LARGEST_RUN:
                model.predict()
    except mst.MSTensorError as error:
        assert "expected" in str(error), error  # noqa: PT017
        return False
    return True


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (_ADDRESS_SPACE, _ADDRESS_SPACE))
    first, count = map(int, sys.argv[1:])
    ran = 0
    for seed in range(first, first + count):
        print(seed, end="\r", flush=True)
        signal.setitimer(signal.ITIMER_PROF, _SECONDS_EACH)  # Of processor time. Its signal ends the process.
        ran += runs(damaged(seed))
    print(count - ran, ran)
