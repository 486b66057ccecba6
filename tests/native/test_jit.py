import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import stagewise

SCRIPT = """
    import sys
    sys.path.insert(0, ".")
    sys.stderr = sys.stdout
    sys.stdout.isatty = lambda: True
    from stagewise.native.probe import answer
    print(answer())
"""
PROBE = """
import numpy as np
from stagewise.native.bundle import Bundle
from stagewise.native.callee import number
from stagewise.native.jit import entry

class Cell(Bundle):
    value: np.ndarray

@entry
def _fill(cell):
    cell.value[0] = number()

def answer():
    for dtype in "i4", "i8":
        _fill(cell := Cell(np.zeros(1, dtype)))
    return cell.value[0]
"""
CALLEE = "from stagewise.native.jit import kernel\nnumber = kernel(lambda: {})"


@pytest.fixture
def folder(tmp_path):
    """A copy of the native folder, with one more entry, whose callee is in another file."""
    source, copy = Path(stagewise.__file__).parent / "native", tmp_path / "stagewise" / "native"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy.parent / "__init__.py").touch()
    shutil.copy(source.parent / "files.py", copy.parent)
    (copy / "probe.py").write_text(PROBE)
    (copy / "callee.py").write_text(CALLEE.format(1))
    return copy


def test_compiling_is_announced_once_and_repeated_only_after_a_change(folder, python):
    notice, answer = python(SCRIPT).splitlines()
    assert ("compiling" in notice, answer) == (True, "1")
    assert python(SCRIPT) == "1"
    (folder / "callee.py").write_text(CALLEE.format(22))
    assert python(SCRIPT).splitlines() == [notice, "22"]


def test_processes_that_compile_at_once_leave_a_usable_cache(folder, python):
    with ThreadPoolExecutor(3) as pool:
        assert [text[-1] for text in pool.map(python, [SCRIPT] * 3)] == ["1"] * 3
    assert python(SCRIPT) == "1"


def test_kernels_run_where_no_folder_can_hold_a_cache(folder, python):
    (blocked := folder / "__pycache__").touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert python(SCRIPT, **homes).splitlines()[-1] == "1"
