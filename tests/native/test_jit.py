import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import stagewise
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, kernel

SCRIPT = """
    import sys
    sys.path.insert(0, ".")
    sys.stderr = sys.stdout
    sys.stdout.isatty = lambda: True
    from stagewise.native.probe import answer
    print(answer(), *{"numba"} & set(sys.modules))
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


def codes(folder):
    return sorted(folder.rglob("*.code"))


def test_compiling_is_announced_once_and_repeated_only_after_a_change(folder, python):
    notice, answer = python(SCRIPT).splitlines()
    assert ("compiling" in notice, answer) == (True, "1 numba")
    assert python(SCRIPT) == "1"
    (folder / "callee.py").write_text(CALLEE.format(22))
    assert python(SCRIPT).splitlines() == [notice, "22 numba"]


def test_processes_that_compile_at_once_leave_a_usable_cache(folder, python):
    with ThreadPoolExecutor(3) as pool:
        assert all("1" in text.split() for text in pool.map(python, [SCRIPT] * 3))
    assert python(SCRIPT) == "1"


def test_the_users_folder_serves_when_the_packages_cannot_and_damage_is_mended(
    folder, python, tmp_path
):
    (folder / "__pycache__").touch()
    homes = {"XDG_CACHE_HOME": str(tmp_path / "user"), "NUMBA_CACHE_DIR": None}
    python(SCRIPT, **homes)
    first, second = codes(tmp_path / "user")
    first.write_bytes(first.read_bytes()[:-9])
    assert python(SCRIPT, **homes).splitlines()[-1] == "1 numba"
    assert python(SCRIPT, **homes) == "1"
    assert codes(tmp_path) == [first, second]


def test_kernels_run_where_no_folder_can_hold_a_cache(folder, python):
    (blocked := folder / "__pycache__").touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert python(SCRIPT, **homes).splitlines()[-1] == "1 numba"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_threads_compile_can_compile_too(folder, python):
    script = """
        import os, signal, sys, threading, time
        sys.path.insert(0, ".")
        from stagewise.native.hashing import uniforms
        from stagewise.native.probe import answer
        for _ in range(3):
            threading.Thread(target=lambda: os.write(1, b"%d " % answer())).start()
        while "numba" not in sys.modules:
            time.sleep(0.001)
        if not (child := os.fork()):
            signal.alarm(100)
            os._exit(int(answer() + len(uniforms(0, 0, 2)) != 3))
        os.write(1, b"%d " % os.waitpid(child, 0)[1])
    """
    assert sorted(python(script).split()) == ["0", "1", "1", "1"]


def test_code_that_needs_numbas_runtime_is_compiled_by_each_process(folder, python):
    callee = """
import math
from stagewise.native.jit import kernel
number = kernel(lambda: math.gamma(2.0))
"""
    (folder / "callee.py").write_text(callee)
    assert [python(SCRIPT).splitlines()[-1] for _ in range(2)] == ["1 numba"] * 2


def test_kernels_compile_while_the_user_has_numba_switched_off(folder, python):
    script = SCRIPT + "    import numba; assert numba.njit(answer) is answer"
    (folder / "callee.py").write_text(CALLEE.format("max(2, min(3, 4))"))
    assert python(script, NUMBA_DISABLE_JIT="1").splitlines()[-1] == "3 numba"


class Cell(Bundle):
    value: np.ndarray


@entry
def _show(cell):
    print(cell.value[0])


def test_code_that_uses_python_objects_is_refused():
    with pytest.raises(TypeError, match="_show uses Python objects"):
        _show(Cell(np.zeros(1)))


def test_python_cannot_call_a_kernel():
    with pytest.raises(TypeError, match="only compiled code"):
        kernel(lambda: 1)()
