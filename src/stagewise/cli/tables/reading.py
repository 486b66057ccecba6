"""Open a table of any supported format."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from stagewise.cli.options import FileOptions
from stagewise.cli.tables.columns import Source
from stagewise.cli.terminal import note

STANDARD_INPUT = Path("-")


@contextmanager
def open_table(
    path: Path,
    options: FileOptions,
    expected: Sequence[str] = (),
    conventions: Mapping[str, str] | None = None,
) -> Iterator[Source]:
    """Open a CSV, Parquet or spreadsheet file, or a folder of Parquet files.

    The ``expected`` column names help to find the header. The ``conventions`` of the training
    file settle spellings that this file leaves open.
    """
    if path.is_dir():
        from stagewise.cli.tables.folder import FolderSource

        yield FolderSource(path)
        return
    with tempfile.TemporaryDirectory(prefix="stagewise-") as folder:
        scratch = Path(folder)
        if path == STANDARD_INPUT or not path.is_file():
            path = _spool(path, scratch / "piped")
        with path.open("rb") as file:
            signature = file.read(4)
        if not signature:
            raise ValueError("The file is empty.")

        if signature == b"PAR1" or path.suffix.lower() == ".parquet":
            from stagewise.cli.tables.parquet import ParquetSource

            if options != FileOptions():
                note("A Parquet file is read as it is stored, so the reading options are not used.")
            with closing(ParquetSource(path)) as parquet:
                yield parquet
        else:
            from stagewise.cli.tables.delimited import DelimitedSource

            yield DelimitedSource(path, scratch, options, expected, conventions)


def _spool(pipe: Path, copy: Path) -> Path:
    """Save what can be read only once."""
    source = sys.stdin.buffer if pipe == STANDARD_INPUT else pipe.open("rb")
    with source, copy.open("wb") as file:
        shutil.copyfileobj(source, file)
    return copy
