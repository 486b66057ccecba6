"""The ``stagewise`` command. Each command imports what it needs when it runs."""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from stagewise.cli.commands import Command
from stagewise.cli.terminal import complain, note

_INTERRUPTED = 130
_PIPE_CLOSED = 141
# Each is the function of that name, in the module of that name.
_COMMANDS = ("fit", "predict", "evaluate", "certify", "report", "trace")


@click.group()
@click.version_option(
    package_name="stagewise", message="stagewise %(version)s", help="Show the version and exit."
)
def app() -> None:
    """Train boosted models on tables in files, and predict with them."""


def run(arguments: Sequence[str]) -> int:
    """Run a command line and give its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            return _invoke(list(arguments) or ["--help"])
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits, and would report the failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except click.ClickException as error:
        complain(error.format_message())
        return error.exit_code
    except Exception as error:
        if os.environ.get("STAGEWISE_TRACEBACK"):
            raise
        if "Query interrupted" in str(error):  # DuckDB replaces the KeyboardInterrupt.
            return _INTERRUPTED
        complain(_explain(error))
        return 1


def _invoke(arguments: list[str]) -> int:
    for name in arguments[:1] if arguments[0] in _COMMANDS else _COMMANDS:
        app.add_command(Command(getattr(import_module(f"{__name__}.{name}"), name)))
    try:
        with app.make_context("stagewise", arguments) as context:
            app.invoke(context)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    if isinstance(error, ValueError | TypeError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this table."
    return f"Unexpected {type(error).__name__} (set STAGEWISE_TRACEBACK=1 to see where): {error}"


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed, which a command would wait for in vain."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def main() -> NoReturn:
    # Unwind on a kill too, so that temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    if not any(argument.startswith("--scheduler") for argument in sys.argv):  # Dask needs it.
        sys.meta_path.insert(0, _WithoutPandas())
    # OpenBLAS's idle threads would spin for a tenth of a second as NumPy is imported.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Imports make many lasting objects, which the collector would walk often.
    gc.set_threshold(100_000)
    status: list[int] = []
    atexit.register(_leave, status)  # Before any library's handlers, so it runs after them.
    status.append(run(sys.argv[1:]))
    sys.exit(*status)


def _leave(status: list[int]) -> None:
    """End a finished command without freeing every module and library first."""
    if status:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(*status)
