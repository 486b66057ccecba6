import os

import pytest

from stagewise.native import cache
from stagewise.native.linker import ObjectCode

CODE = ObjectCode("one", ["log", "exp"], b"\x7fELF\n\0 and the rest\n")


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path / "stagewise-code"


def test_only_a_whole_file_of_the_right_name_is_read(folder):
    assert cache.read("one") is None
    cache.write(CODE)
    assert cache.read("one") == CODE
    [file] = folder.iterdir()
    whole = file.read_bytes()
    for at in range(len(whole)):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            file.write_bytes(damaged)
            assert cache.read("one") is None
    file.with_stem("two").write_bytes(whole)
    assert cache.read("two") is None


def test_a_full_folder_loses_its_least_used_files(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_FILES", 4)
    for name, read, written in ("a", 9, 1), ("b", 2, 2), ("c", 3, 3), ("d", 1, 4):
        cache.write(CODE._replace(name=name))
        os.utime(folder / f"{name}.code", (read, written))
    cache.write(CODE)
    assert sorted(file.stem for file in folder.iterdir()) == ["a", "d", "one"]


def test_the_working_folder_is_never_taken_for_the_users(monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert [os.path.isabs(folder) for folder in cache._folders()] == [True]
