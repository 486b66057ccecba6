"""DuckDB, set up to depend on neither the network nor the computer's time zone.

It is slow to start, so it is imported only for a file that needs it.
"""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Dialect(NamedTuple):
    separator: str
    escape: str
    """What comes before a quote inside quotes."""


def connect() -> "DuckDBPyConnection":
    import duckdb

    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )
    database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


def sniff(database: "DuckDBPyConnection", path: Path, skip_rows: int) -> Dialect:
    import duckdb

    try:
        [(separator, escape)] = database.execute(
            """SELECT Delimiter, Escape FROM sniff_csv(?, skip = ?, quote = '"', comment = '',
               all_varchar = true, ignore_errors = true, sample_size = 2048)""",
            [str(path), skip_rows],
        ).fetchall()
    except duckdb.InvalidInputException:
        return Dialect(",", '"')  # The read itself will name the line at fault.
    return Dialect(separator, escape if escape == "\\" else '"')
