import os

import pytest

from backprop_tui.storage import write_atomically


def test_writes_and_replaces(tmp_path):
    path = tmp_path / "new" / "file"
    write_atomically(path, b"one")
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o600
    write_atomically(path, b"two", 0o644)
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o644
    assert path.read_bytes() == b"two"


def test_a_failed_write_leaves_the_old_contents_and_no_litter(tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    path = tmp_path / "file"
    write_atomically(path, b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(path, b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]
