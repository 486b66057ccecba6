"""Checks on where a result is to go, made before the work starts."""

import os
from pathlib import Path


def check_output(output: Path, *inputs: Path) -> None:
    if output.exists():
        if any(path.exists() and output.samefile(path) for path in inputs):
            raise ValueError(f"Writing to {output} would overwrite an input; choose another name.")
        if output.is_dir():
            raise ValueError(f"Cannot write to {output}, which is a folder.")
        if not output.is_file():  # A device or a pipe is written in place.
            return
    folder = output.parent
    if not folder.is_dir():
        raise ValueError(f"Cannot write to {output}, because the folder {folder} does not exist.")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"Cannot write to {output}, because the folder {folder} is read-only.")
