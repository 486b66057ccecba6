import subprocess
import sys

import pytest

import stagewise

COMMAND = [sys.executable, "-m", "stagewise"]


def modules_after(*arguments):
    script = (
        "import sys; from stagewise.cli import main\n"
        "try: main()\n"
        "finally: print(*filter(sys.modules.get, sys.modules), file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


def test_help_imports_nothing_heavy():
    assert not modules_after("fit", "--help") & {"numpy", "pyarrow", "duckdb", "numba"}


def test_predict_imports_neither_scikit_learn_nor_pandas(trained):
    assert not modules_after("predict", "model.stagewise", "orders.csv") & {"sklearn", "pandas"}


def test_fitting_a_plain_file_imports_no_slow_library(tmp_path):
    rows = "".join(f"{n}.5,2024-01-{1 + n % 28:02},shop {n % 3},{n % 2}\n" for n in range(60))
    (tmp_path / "t.csv").write_text("x,day,shop,y\n" + rows)
    fit = "fit", tmp_path / "t.csv", "--target=y", "--n-estimators=3", "-o", tmp_path / "m"
    assert not modules_after(*fit) & {"sklearn", "pandas", "duckdb"}


def test_pipes_on_both_sides_and_a_reader_that_stops(trained, tmp_path):
    header, rows = (tmp_path / "orders.csv").read_bytes().split(b"\n", 1)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "predict", "model.stagewise", "-"], **pipes) as process:
        process.stdin.write(header + b"\n" + rows * 50)
        process.stdin.close()
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit t.csv", 2, "--target"),
        ("fit t.csv --target y --max-depth deep", 2, "--max-depth"),
        ("fit t.csv --target y --holdout nan", 2, "--holdout"),
        ("fit t.csv --target y --task guess", 2, "'classification', 'regression'"),
        ("fit t.csv --target y", 1, "No such file or directory: t.csv."),
        ("fit . --target y", 1, "holds no Parquet files"),
        ("predict m.stagewise t.csv", 1, "m.stagewise"),
    ],
)
def test_an_error_is_one_line(cli, line, status, message):
    [error] = cli(line, status).err.splitlines()
    assert message in error


def test_an_interrupt_is_quiet(cli, monkeypatch):
    def interrupt(path):
        raise KeyboardInterrupt

    monkeypatch.setattr(stagewise, "load", interrupt)
    assert cli("predict m.stagewise t.csv", status=130).err == ""
