import pytest

from stagewise.native import keys, linker


@pytest.fixture
def symbol(monkeypatch):
    for name in "BOUNDSCHECK", "CPU_NAME", "CPU_FEATURES":
        monkeypatch.delenv(f"NUMBA_{name}", raising=False)
    monkeypatch.setattr(keys, "_of_target", keys._of_target.__wrapped__)
    return lambda: keys.symbol("entry", "source")


def test_each_setting_version_and_processor_has_its_own_code(monkeypatch, symbol):
    seen = [symbol()]
    for host in ("x86_64", "old", "+a"), ("x86_64", "old", "+b"), ("x86_64", "new", "+b"):
        monkeypatch.setattr(linker, "host", lambda host=host: host)
        seen.append(symbol())
    for name, value in ("BOUNDSCHECK", "1"), ("CPU_NAME", "haswell"), ("CPU_FEATURES", ""):
        monkeypatch.setenv(f"NUMBA_{name}", value)
        seen.append(symbol())
    for changed in "numba", "llvmlite":
        monkeypatch.setattr(keys, "_of_release", changed.__eq__)
        seen.append(symbol())
    monkeypatch.setattr("sys.version", "another")
    assert len({*seen, symbol()}) == len(seen) + 1


def test_generic_code_is_shared_between_processors(monkeypatch, symbol):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    here, triple = symbol(), linker.host()[0]
    monkeypatch.setattr(linker, "host", lambda: (triple, "other", "+other"))
    assert symbol() == here


def test_a_function_with_no_file_never_meets_older_code():
    function = eval("lambda work: None", {"__name__": "__main__"})
    assert keys.of_source(function) != keys.of_source(function)
