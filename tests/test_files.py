import os
import stat
import threading

import pytest

from stagewise.files import atomic_write


def write(path, content, error=None):
    with atomic_write(path) as file:
        file.write(content)
        if error:
            raise error


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    write(path := tmp_path / "file", b"old")
    with atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_write_leaves_nothing_but_the_old_file(tmp_path, error):
    write(path := tmp_path / "file", b"old")
    with pytest.raises(error):
        write(path, b"new", error)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_an_error_names_the_path_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.file"):
        write(tmp_path / "absent" / "file", b"")


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and named pipes")
def test_links_modes_and_pipes_are_kept(tmp_path):
    write(path := tmp_path / "file", b"old")
    path.chmod(0o600)
    (link := tmp_path / "link").symlink_to(path)
    write(link, b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write, args=(pipe, b"piped")).start()
    assert pipe.read_bytes() == b"piped"
