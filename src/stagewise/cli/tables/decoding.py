"""Turn a compressed or encoded file, or a workbook, into plain UTF-8 text."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa

from stagewise.cli.terminal import listed, note

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SAMPLE = 1 << 22
_CHUNK = 1 << 16  # Stays in the processor's cache from one step to the next.
_LINE_OF_SPACES = re.compile(r"\n +(?=\n|\Z)")


def decoded(path: Path, encoding: str | None) -> Callable[[], Iterator[bytes]]:
    """A way to read the file's text as UTF-8, with one kind of line end, many lines at a time."""
    with _explaining(encoding):
        chosen = encoding or _detect_encoding(path)

    def read() -> Iterator[bytes]:
        with _explaining(chosen), io.TextIOWrapper(_open_bytes(path), chosen) as text:
            while chunk := text.read(_CHUNK):
                yield _tidied(chunk + text.readline()).encode()

    return read


@contextmanager
def _explaining(encoding: str | None) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"The file is not {encoding} throughout; name its encoding with --encoding."
        ) from error
    except LookupError as error:
        raise ValueError(f"--encoding {encoding!r} is not a known encoding.") from error
    except (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        if getattr(error, "errno", None):  # The system's own errors, such as a full disk.
            raise
        raise ValueError(f"The compressed file is damaged or cut short: {error}.") from error


def _tidied(lines: str) -> str:
    # Looking for one character is far quicker than a replacement that finds nothing.
    lines = lines.removeprefix("\ufeff")
    lines = lines.replace("\0", "") if "\0" in lines else lines
    return _LINE_OF_SPACES.sub("\n", "\n" + lines)[1:] if " " in lines else lines


def _detect_encoding(path: Path) -> str:
    with _open_bytes(path) as file:
        start = file.read(_SAMPLE)
    if len(start) == _SAMPLE:
        start = start.rpartition(b"\n")[0] or start  # Half a character would mislead.
    matches = charset_normalizer.from_bytes(start, threshold=1, preemptive_behaviour=False)
    # The ranking is made for prose, and can put a rarer encoding first in a table of numbers.
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None:
        raise ValueError("The file does not look like text; if it is, give --encoding.")
    encoding = "utf-8" if match.encoding == "ascii" else codecs.lookup(match.encoding).name
    if not encoding.startswith("utf"):
        note(f"Read the file as {encoding}; if that is wrong, give --encoding.")
    return encoding


def _open_bytes(path: Path) -> Any:
    match path.suffix.lower():
        case ".gz":
            return gzip.open(path)
        case ".bz2":
            return bz2.open(path)
        case ".xz":
            return lzma.open(path)
        case ".zst":
            return pa.CompressedInputStream(pa.OSFile(str(path)), "zstd")
        case ".zip":
            with zipfile.ZipFile(path) as archive:
                names = [
                    name
                    for name in archive.namelist()
                    if not name.endswith("/") and not name.startswith("__MACOSX/")
                ]
                if len(names) != 1:
                    raise ValueError(f"The archive must hold one file, not {len(names)}.")
                return archive.open(names[0])
    return path.open("rb")


def sheet_as_text(path: Path, sheet: str | None) -> bytes:
    """One sheet of a workbook, separated by commas."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as workbook_file:
            workbook = CalamineWorkbook.from_filelike(workbook_file)
        names = workbook.sheet_names
        if sheet is not None and sheet not in names:
            raise ValueError(f"The workbook has no sheet {sheet!r}; it has {listed(names)}.")
        if sheet is None and len(names) > 1:
            note(f"Read the first of the sheets {listed(names)}; --sheet chooses another.")
        chosen = workbook.get_sheet_by_name(sheet or names[0], load_merged_cells=False)
        rows = chosen.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"The workbook cannot be read: {error}.") from error
    text = io.StringIO(newline="")
    csv.writer(text, lineterminator="\n").writerows(map(_as_shown, row) for row in rows)
    return text.getvalue().encode()


def _as_shown(cell: object) -> object:
    """A workbook stores the code 101 as 101.0, which would be another category."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
