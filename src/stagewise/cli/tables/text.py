"""A table's text, in the form that each of its readers takes."""

import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path


class Text:
    """Each call of ``read`` gives all of it as UTF-8, in chunks of whole lines."""

    def __init__(self, read: Callable[[], Iterable[bytes]], scratch: Path) -> None:
        self._read, self._copy = read, scratch / "table.csv"

    def lines(self) -> Iterator[str]:
        for chunk in self._read():
            yield from io.StringIO(chunk.decode(), newline="")

    def pieces(self, size: int) -> Iterator[bytearray]:
        """Whole lines, of at least ``size`` bytes in all but the last piece."""
        piece = bytearray()
        for chunk in self._read():
            piece += chunk
            if len(piece) >= size:
                yield piece
                piece = bytearray()
        if piece:
            yield piece

    def copy(self) -> Path:
        """DuckDB sees only this file, so it never takes the user's path for a pattern or a URL."""
        if not self._copy.exists():
            with self._copy.open("wb") as file:
                file.writelines(self._read())
        return self._copy

    def remove_copy(self) -> None:
        self._copy.unlink(missing_ok=True)
