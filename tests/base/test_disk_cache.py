"""The disk cache gives what was stored, or compiles again."""

import os
import sys

import pytest

from mstensor._base import disk_cache
from mstensor._base.disk_cache import cached


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MSTENSOR_KERNEL_CACHE", str(tmp_path))
    return tmp_path / "kernels-1"


def test_an_entry_serves_only_its_key_and_version(monkeypatch):
    assert [cached("a", lambda: b"1"), cached("a", lambda: b"2"), cached("b", lambda: b"3")] == [b"1", b"1", b"3"]
    monkeypatch.setattr(disk_cache, "__version__", "99")
    assert cached("a", lambda: b"4") == b"4"


def test_an_entry_of_format_1_is_read(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "__version__", "0.1.0")
    folder.mkdir()
    entry = folder / "e91558683f94a60b2994a457241b361910462127b88bffaa1adbab1e70b951e2"
    entry.write_bytes(bytes.fromhex("f665cf03b2b168d54522a137a1bded347a416e8cc36e10dceaab77dd8f3d08de") + b"code")
    entry.chmod(0o600)
    assert cached("key", lambda: b"fresh") == b"code"


@pytest.mark.parametrize("damage", [lambda old: old[:-1], lambda old: b"", lambda old: old[:-1] + b"?"])
def test_a_damaged_entry_is_replaced(folder, damage):
    cached("a", lambda: b"old code")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [cached("a", lambda: b"new"), cached("a", lambda: b"newer")] == [b"new", b"new"]


def test_an_entry_under_another_name_is_a_miss(folder):
    cached("a", lambda: b"1")
    (first,) = folder.iterdir()
    cached("b", lambda: b"2")
    first.replace(*set(folder.iterdir()) - {first})
    assert cached("b", lambda: b"3") == b"3"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_code_that_others_could_write_is_not_used(folder):
    cached("a", lambda: b"1")
    next(folder.iterdir()).chmod(0o666)
    assert cached("a", lambda: b"2") == b"2"


def test_a_cache_that_is_off_or_cannot_be_written_only_compiles(folder, monkeypatch):
    folder.write_text("a file in the folder's place")
    assert [cached("a", lambda: b"1"), cached("a", lambda: b"2")] == [b"1", b"2"]
    monkeypatch.setenv("MSTENSOR_KERNEL_CACHE", "off")
    assert [cached("a", lambda: b"1"), cached("a", lambda: b"2")] == [b"1", b"2"]


def test_a_full_cache_drops_its_oldest_entry_and_no_other_file(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 300)
    monkeypatch.setattr(disk_cache, "_bytes_until_pruning", 0)
    cached("old", lambda: bytes(100))
    (folder / "notes.txt").write_bytes(bytes(1000))
    for each in folder.iterdir():
        os.utime(each, (0, 0))
    cached("young", lambda: bytes(100))
    cached("youngest", lambda: bytes(100))
    assert (folder / "notes.txt").exists()
    assert [cached("young", lambda: b"again"), cached("old", lambda: b"again")] == [bytes(100), b"again"]
