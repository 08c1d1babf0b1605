import os
import pickle
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mstensor as mst


def holds(process="self"):
    """The descriptors and mappings through which a process keeps our regions alive."""
    names = Path(f"/proc/{process}/maps").read_text().splitlines()
    for link in Path(f"/proc/{process}/fd").iterdir():
        with suppress(FileNotFoundError):  # The listing's own descriptor.
            names.append(str(link.readlink()))
    return [name for name in names if "memfd:mstensor" in name]


@contextmanager
def peer_on(t):
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    command = [sys.executable, Path(__file__).with_name("sharing_peer.py"), str(theirs.fileno())]
    environment = {**os.environ, "PYTHONPATH": str(Path(mst.__file__).parents[1])}
    with subprocess.Popen(command, pass_fds=[theirs.fileno()], env=environment) as process, ours:
        theirs.close()
        ours.settimeout(120)
        socket.send_fds(ours, [pickle.dumps(t.describe())], [t.describe().data.fd])

        def ask(order):
            ours.send(order)
            return pickle.loads(ours.recv(1 << 16))

        yield process, ask


def test_two_processes_see_one_memory(device):
    param = mst.QuantParam(8, 0, 0.5)
    real = mst.tensor([1.0, 2.0], shape=(1, 1, 1, 2), name="frame", layout="NHWC", device=device)
    t = mst.share(mst.quantize(real, param))
    with peer_on(t) as (_, ask):
        seen = ask(b"negate")
        assert (seen.name, seen.layout, seen.quant_params) == ("frame", "NHWC", (param,))
        assert t.flatten().tolist() == [-2, -4]
        np.asarray(t)[..., 0] = 9
        assert ask(b"read").flatten().tolist() == [9, -4]
        t.free()
        assert ask(b"negate").flatten().tolist() == [-9, 4]


def test_nothing_outlives_a_killed_last_user():
    before = holds()
    t = mst.share(mst.ones(4))
    # A file with no name lives only through descriptors and mappings, all of which die with their process.
    assert os.fstat(t.describe().data.fd).st_nlink == 0
    with peer_on(t) as (process, ask):
        ask(b"read")
        t.free()
        assert holds() == before
        assert holds(process.pid)
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert not Path(f"/proc/{process.pid}/maps").read_text()


def test_the_last_user_releases_the_region():
    before = holds()
    t = mst.share(mst.ones(4))
    view, other = t.flatten(), mst.from_descriptor(t.describe())
    del t
    array = np.asarray(mst.from_descriptor(view.describe()))
    del view
    other.free()
    assert array.tolist() == [1] * 4
    assert holds() != before
    del array
    assert holds() == before


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5)])
def test_every_type_and_shape(device, dtype, shape):
    t = mst.share(mst.ones(shape, dtype, device=device))
    assert t.describe().data.data_size == t.nbytes
    np.testing.assert_array_equal(mst.from_descriptor(t.describe()).numpy(), np.ones(shape, dtype), strict=True)


def test_a_record_may_name_part_of_a_region():
    t = mst.share(mst.tensor(np.arange(5000, dtype="i4")))
    whole = t.describe()
    part = mst.from_descriptor(replace(whole, dims=(2,), data=replace(whole.data, offset=4 * 4097, data_size=8)))
    part.set_data(-part)
    assert t[4096:4100].tolist() == [4096, -4097, -4098, 4099]


def test_graphs_and_results_keep_what_they_were_given():
    t = mst.share(mst.tensor([1]))
    results = [t[:].copy(), t.to("cpu"), t.astype(t.dtype), t.evaluate(), pickle.loads(pickle.dumps(t))]
    with mst.graph_mode():
        results.append(t * 1)
    mst.from_descriptor(t.describe()).set_data([7])
    assert [each.evaluate().item() for each in results] == [1] * 6
    np.asarray(t)[0] += 1
    assert mst.from_descriptor(t.describe()).item() == 8


def test_a_peer_cannot_shrink_the_region():
    t = mst.share(mst.ones(4))
    with pytest.raises(PermissionError):
        os.ftruncate(t.describe().data.fd, 0)


@pytest.mark.parametrize(
    ("fields", "buffer", "message"),
    [
        ({"dims": (5,)}, {}, "data_size 20.*got 16"),
        ({}, {"offset": 4}, "within buffer_size 16"),
        ({}, {"offset": -4}, "within buffer_size 16"),
        ({"dims": (8,)}, {"buffer_size": 32, "data_size": 32}, "region of 32 bytes.*got 16"),
        ({"dims": (1,)}, {"offset": 2, "data_size": 4}, "multiple of 4"),
        ({}, {"fd": -1}, r"share\(\)"),
        ({}, {"fd": 2**30}, "Bad file descriptor"),
        ({"format": mst.Format.NHWC}, {}, "4 dimensions"),
        ({"quant_params": (mst.QuantParam(8, 0, 1.0),)}, {}, "signed integer"),
        ({"data": None}, {}, "SharedBuffer"),
    ],
)
def test_a_record_that_does_not_fit_is_refused(fields, buffer, message):
    with mst.share(mst.ones(4)) as t:
        before, record = holds(), t.describe()
        with pytest.raises(mst.MSTensorError, match=message) as caught:
            mst.from_descriptor(replace(record, **{"data": replace(record.data, **buffer), **fields}))
        assert holds() == before, f"{caught.value!r} keeps the region"


def test_a_python_built_against_an_old_c_library_shares_too(monkeypatch):
    for module, prefixes in [("os", ("memfd_", "MFD_")), ("fcntl", ("F_ADD_SEALS", "F_SEAL_"))]:
        for name in [name for name in dir(__import__(module)) if name.startswith(prefixes)]:
            monkeypatch.delattr(f"{module}.{name}")
    shared = mst.share(mst.tensor([1, 2], device="cpu"))
    assert mst.from_descriptor(shared.describe()).tolist() == [1, 2]
    assert not os.get_inheritable(shared.describe().data.fd)
    with pytest.raises(PermissionError):
        os.ftruncate(shared.describe().data.fd, 0)
