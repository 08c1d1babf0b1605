import gzip
import io
import pickle
import resource
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mstensor as mst


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.npy"


def written(write, *arguments):
    buffer = io.BytesIO()
    write(buffer, *arguments)
    return buffer.getvalue()


def header(**fields):
    return written(np.lib.format.write_array_header_1_0, {"descr": "<f4", "fortran_order": False, **fields})


@contextmanager
def room_for(nbytes):
    """Writes past this size fail, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (nbytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 4)])
def test_whatever_numpy_writes_loads_and_we_write_the_same(device, dtype, shape, path):
    array = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    for version in (1, 2, 3):
        for order, byte_order in ("C<", "F<", "C>", "F>"):
            variant = array.astype(dtype.newbyteorder(byte_order), order)
            path.write_bytes(written(np.lib.format.write_array, variant, (version, 0)))
            t = mst.load(path, device=device)
            assert str(t.device).startswith(device)
            assert_array_equal(t.numpy(), array, strict=True)
    mst.save(path, t)
    assert path.read_bytes() == written(np.save, array)


def test_a_sequence_is_numpys_sequence(path):
    arrays = [np.arange(3), np.float16(2), np.ones((0, 2), bool)]
    with mst.NpyFile(path, "wb") as file:
        for array in arrays:
            file.save(mst.tensor(array))
    assert path.read_bytes() == b"".join(written(np.save, array) for array in arrays)
    with mst.NpyFile(path, "rb") as file:
        for array in arrays:
            assert_array_equal(file.load().numpy(), array, strict=True)
        with pytest.raises(EOFError, match="end of the file"):
            file.load()


def test_a_forgotten_file_loses_nothing_and_leaves_nothing(path):
    file = mst.NpyFile(path, "wb")
    file.save(mst.tensor([1]))
    assert np.load(path).tolist() == [1]
    mst.NpyFile(path, "wb")
    assert (list(path.parent.iterdir()), np.load(path).tolist()) == ([path], [1])
    mst.NpyFile(path, "wb").close()
    assert path.read_bytes() == b""


def test_missing_folders_are_made_and_the_name_is_kept(tmp_path):
    path = tmp_path / "模型 1" / "b" / ("w" * 255)
    mst.save(str(path), mst.tensor([1]))
    assert np.load(path).tolist() == [1]


def test_saving_keeps_links_and_permissions(path):
    path.touch(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    mst.save(link, mst.tensor([1]))
    assert (link.is_symlink(), path.stat().st_mode & 0o777, np.load(path).tolist()) == (True, 0o600, [1])


@pytest.mark.parametrize("size", [100, 100_000])
def test_a_failed_save_leaves_the_old_file_whole(path, size):
    np.save(path, [1])
    t = mst.ones(size, device="cpu")
    with pytest.raises(mst.MSTensorError, match="too large"), room_for(200):
        mst.save(path, t)
    t.free()
    with pytest.raises(mst.MSTensorError, match="freed"):
        mst.save(path, t)
    assert (list(path.parent.iterdir()), np.load(path).tolist()) == ([path], [1])


def test_a_failed_save_leaves_the_sequence_whole(path):
    large = mst.ones(1000, device="cpu")
    with mst.NpyFile(path, "wb") as file:
        file.save(mst.tensor([1]))
        with pytest.raises(OSError, match="too large"), room_for(400):
            file.save(large)
        file.save(mst.tensor([2]))
    assert path.read_bytes() == written(np.save, [1]) + written(np.save, [2])


def test_every_truncation_is_named(path):
    whole = written(np.save, np.arange(3))
    for length in range(1, len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(mst.MSTensorError, match=r"t\.npy.*truncated"):
            mst.load(path)


BAD_FILES = {
    "empty file": b"",
    "npz": written(np.savez, np.arange(3)),
    "gzip": gzip.compress(written(np.save, [1]), mtime=0),
    "a pickle": pickle.dumps([1]),
    "Git LFS": b"version 1\noid sha256:0\n",
    "start with b'1,2": b"1,2,3\n4,5,6\n",
    "complex256": written(np.save, np.ones(1, np.clongdouble)),
    "<U1": written(np.save, ["a"]),
    "datetime64": written(np.save, np.zeros(1, "M8[s]")),
    "got dtype": written(np.save, np.zeros(1, [("a", "i4")])),
    "at most 8 dimensions": written(np.save, np.ones([1] * 9)),
    "expected 4398046511104 bytes.*got 4:": header(shape=(2**40,)) + b"1234",
    "expected at most.*bytes": header(shape=(2**62, 2**62)),
    "0 or more": header(shape=(-1,)),
    "claims 4294967295": b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
    "got 4.0": b"\x93NUMPY\x04\x00\x00\x00",
    "damaged": header(shape=(1,)).replace(b"}", b"("),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_names_its_cause(path, cause):
    path.write_bytes(BAD_FILES[cause])
    with pytest.raises(mst.MSTensorError) as caught:
        mst.load(path)
    caught.value.args = (str(caught.value).replace(str(path), ""),)  # The folder is named after the cause.
    caught.match(cause)


def test_pickled_objects_are_never_loaded(path):
    class Witness:
        def __reduce__(self):
            return Path.touch, (path.with_name("loaded"),)

    np.save(path, np.array([Witness()]))
    with pytest.raises(mst.MSTensorError, match="never loaded"):
        mst.load(path)
    assert not path.with_name("loaded").exists()


def test_misuse(path):
    t = mst.ones(1)
    with pytest.raises(FileNotFoundError, match=r"t\.npy") as caught:
        mst.load(path)
    assert isinstance(caught.value, mst.MSTensorError)
    closed = mst.NpyFile(path, "wb")
    closed.close()
    for call, message in [
        (lambda: mst.save(t, path), "expected a Tensor"),
        (lambda: mst.load(3), "expected a path"),
        (lambda: mst.save(path.parent, t), "regular file"),
        (lambda: mst.NpyFile(path, "w"), "'rb' or 'wb', got 'w'"),
        (lambda: mst.NpyFile(path, "rb").save(t), "'wb' to save"),
        (lambda: mst.NpyFile(path, "wb").load(), "'rb' to load"),
        (lambda: closed.save(t), "was closed"),
    ]:
        with pytest.raises(mst.MSTensorError, match=message):
            call()


@pytest.fixture
def as_on_windows(monkeypatch):
    """An open file cannot be renamed or replaced, and text gets CRLF unless it asks for something else."""
    replace, open_path = Path.replace, Path.open

    def replace_if_closed(source, target):
        if {source, target} & {link.resolve() for link in Path("/proc/self/fd").glob("*") if link.exists()}:
            raise PermissionError(13, "The process cannot access the file")
        return replace(source, target)

    def open_with_crlf(path, mode="r", **options):
        return open_path(path, mode, **({} if "b" in mode else {"newline": "\r\n"}) | options)

    monkeypatch.setattr("mstensor._io.files._RENAMES_OPEN_FILES", False)
    monkeypatch.setattr(Path, "replace", replace_if_closed)
    monkeypatch.setattr(Path, "open", open_with_crlf)


@pytest.mark.usefixtures("as_on_windows")
def test_saving_and_logging_under_the_rules_of_windows(tmp_path):
    path, tensors = tmp_path / "t.npy", [mst.tensor([n, n], device="cpu") for n in range(3)]
    mst.save(path, tensors[0])
    with mst.NpyFile(path, "wb") as file:
        with path.open("rb"), pytest.raises(PermissionError):
            file.save(tensors[0])
        file.save(tensors[1])
        file.save(tensors[2])
    with path.open("rb") as file:
        assert [np.load(file).tolist(), np.load(file).tolist(), file.read()] == [[1, 1], [2, 2], b""]
    assert list(tmp_path.iterdir()) == [path]
    mst.log_tensor(tensors[0], tmp_path / "log")
    assert (tmp_path / "log").read_bytes() == f"{tensors[0]}\n".encode()
