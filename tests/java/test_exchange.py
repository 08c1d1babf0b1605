"""Java and Python agree on files and on seeds."""

import json

import numpy as np

import mstensor as mst

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def test_each_reads_the_others_files_and_draws_the_same_values(run_java, device, tmp_path):
    arrays = [np.array([[0, 1, 2], [3, 100, 127]]).astype(each) for each in TYPES]
    with mst.NpyFile(tmp_path / "python.npy", "wb") as file:
        for array in arrays:
            file.save(mst.tensor(array))

    done = run_java("Exchange", tmp_path / "python.npy", tmp_path / "java.npy", len(arrays), device=device)
    assert done.returncode == 0, done.stderr
    assert [json.loads(line) for line in done.stdout.splitlines()] == [each.ravel().tolist() for each in arrays]

    drawn = [
        mst.random_normal((3, 4), 0.3, mst.float64, seed=7, seed2=-1),
        mst.uniform((3, 4), 0.3, mst.float16, seed2=2**63 - 1),
        *(mst.initialize((3, 4), each, seed=1, seed2=2) for each in mst.InitType),
    ]
    with (tmp_path / "java.npy").open("rb") as raw, mst.NpyFile(tmp_path / "java.npy", "rb") as file:
        for expected in *arrays, *(each.numpy() for each in drawn):
            np.testing.assert_array_equal(np.load(raw), expected, strict=True)
            np.testing.assert_array_equal(file.load().numpy(), expected, strict=True)
        assert raw.read() == b""
