"""Users' files: where they are kept, and writing so that no crash leaves half of one."""

import errno
import itertools
import os
import stat
from pathlib import Path
from typing import TypeVar

from backprop_tui.errors import InputError

T = TypeVar("T")


def write_atomically(path: Path, data: bytes, mode: int | None = 0o600) -> None:
    """Replace `path` with `data`. A reader sees the old contents or the new, never a mixture.

    Missing folders are created, and a symbolic link is written through. With no `mode`, the
    umask decides. Raises OSError.
    """
    path = path.resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    descriptor = os.open(partial, flags, 0o666 if mode is None else 0o600)
    try:
        with os.fdopen(descriptor, "wb") as file:
            if mode is not None:
                partial.chmod(mode)
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    if os.name == "posix":
        # The rename is itself a change to the folder, and is durable only once that is synced.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def check_writable(path: Path, where: str = "") -> None:
    """Refuse a place where `write_for_user` would fail, before the work that is to go there."""
    if not path.parent.is_dir():
        raise InputError(f"{where}there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise InputError(f"{where}{path} is not a file. Name another.")
    if not all(os.access(x, os.W_OK) for x in (path.resolve().parent, path) if x.exists()):
        raise InputError(f"{where}{path} cannot be written. Name another file.")


def write_for_user(path: Path, data: bytes, like: Path | None = None) -> None:
    """Write as an editor would: the file keeps its mode, or takes that of the file `like`."""
    like = like or path
    if like.exists() and not os.access(like, os.W_OK):
        raise OSError(errno.EACCES, "it is read-only", str(like))
    write_atomically(path, data, stat.S_IMODE(like.stat().st_mode) if like.exists() else None)


def digest(*parts: bytes | memoryview) -> str:
    """A short word that tells these bytes from any others."""
    from hashlib import sha256

    hashed = sha256()
    for part in parts:
        hashed.update(part)
    return hashed.hexdigest()[:16]


def set_aside(path: Path, reason: str) -> Path:
    """Rename `path` without replacing anything."""
    names = (path.with_stem(f"{path.stem}.{reason}-{n}") for n in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))


def data_folder() -> Path:
    from platformdirs import user_data_path

    return Path(os.environ.get("BACKPROP_TUI_HOME") or user_data_path("backprop-tui", False))


def read_versioned(path: Path, kind: type[T], known: int) -> tuple[T | None, Path | None]:
    """What a JSON file with a `format` holds, and where it was set aside if it was damaged.

    Raises OSError, also for a format later than `known`: such a file must be left as it is.
    """
    import msgspec

    try:
        data = path.read_bytes()
        version = msgspec.json.decode(data, type=msgspec.defstruct("File", [("format", int)]))
        if (found := version.format) > known:  # type: ignore[attr-defined]
            raise OSError(0, f"it has format {found}, from a newer backprop-tui", str(path))
        return msgspec.json.decode(data, type=kind), None
    except FileNotFoundError:
        return None, None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None, set_aside(path, "damaged")
