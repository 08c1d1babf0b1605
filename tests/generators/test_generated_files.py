import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mstensor as mst
from mstensor._ops.table import ELEMENTWISE

ROOT = Path(__file__).parents[2]


def check(root):
    command = [sys.executable, root / "tools" / "generate.py", "--check"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_no_generated_file_is_stale():
    done = check(ROOT)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", ["mstensor/_base/data_type.py", "java/src/com/mindspore/config/DataType.java"])
def test_an_edited_file_is_stale(name, tmp_path):
    for folder in ("mstensor", "tools", "java/src"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / name).write_text((ROOT / name).read_text().replace("Float64 = 44", "Float64 = 45"))
    done = check(tmp_path)
    assert done.returncode == 1
    assert f"{name} is stale" in done.stdout


def test_the_codes_are_mindspores():
    assert [int(each) for each in mst.DataType] == [*range(30, 45), 1064, 1128]  # The complex types are our own.
    assert (mst.bool, mst.int32, mst.uint8, mst.float32) == (30, 34, 37, 43)
    assert mst.DataType.kNumberTypeUint32 is mst.DataType.kNumberTypeUInt32 is mst.uint32


def test_every_row_of_the_op_table_is_public():
    assert set(ELEMENTWISE) <= set(mst.__all__)
