"""Keep object code on disk: one file for each entry, which starts with its own checksum."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from stagewise.native.linker import ObjectCode

MOST_FILES = 2000


def read(name: str) -> ObjectCode | None:
    """The code of this name, if any folder has it whole."""
    for folder in _folders():
        with suppress(OSError), open(f"{folder}/{name}.code", "rb", buffering=0) as file:
            checksum, _, content = file.read().partition(b"\n")
            if checksum == _checksum(name, content):
                needs, _, image = content.partition(b"\n")
                return ObjectCode(name, needs.decode().split(), image)
    return None


def write(code: ObjectCode) -> None:
    """Save the code in the first folder that takes it, if there is one."""
    from stagewise.files import atomic_write

    content = " ".join(code.needs).encode() + b"\n" + code.image
    for folder in map(Path, _folders()):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(folder / f"{code.name}.code") as file:
                file.write(_checksum(code.name, content) + b"\n" + content)
            _drop_least_used(folder)
            return


def _folders() -> list[str]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [os.path.join(chosen, "stagewise-code")]
    package = os.path.join(os.path.dirname(__file__), "__pycache__")
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    # A relative path would run code from wherever the process happens to be.
    return [os.path.join(root, "stagewise-code") for root in (package, user) if os.path.isabs(root)]


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).hexdigest().encode()


def _drop_least_used(folder: Path) -> None:
    """Other versions and processors may share the folder, so only disuse shows what is stale."""
    with suppress(OSError):  # Another process is at the same task.
        if len(names := os.listdir(folder)) > MOST_FILES:
            files = sorted((folder / name for name in names), key=_last_use, reverse=True)
            for file in files[MOST_FILES * 3 // 4 :]:
                file.unlink(missing_ok=True)


def _last_use(file: Path) -> float:
    status = file.stat()
    return max(status.st_atime, status.st_mtime)
