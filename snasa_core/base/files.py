"""Files on this machine's disk, written whole or not at all."""

import hashlib
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO

from snasa_core.base.errors import SnasaError, WriteError


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_temporary(name: str) -> bool:
    """Whether a file or folder has one of the names that things have here until they are whole."""
    return re.fullmatch(r"\.[0-9a-f]{32}\.tmp", name) is not None


def _temporary_name() -> str:
    return f".{uuid.uuid4().hex}.tmp"


def export_files(target: Path, files: Iterable[tuple[str, bytes | IO[bytes]]]) -> None:
    """Write each (name, content) into a folder that is new or empty: all of them, or none."""
    is_new = not target.exists()
    if not is_new and not _is_empty_folder(target):
        raise SnasaError(f"{target} already exists. Export to a new or empty folder.")
    # The folder may be a mount point or the working one, so it is filled and not replaced.
    staging = target / _temporary_name()
    names = []
    try:
        for name, content in files:
            source = BytesIO(content) if isinstance(content, bytes) else content
            write_atomically(staging / name, source)
            names.append(name)
        for name in names:
            (staging / name).replace(target / name)
    except BaseException:
        for name in names:
            (target / name).unlink(missing_ok=True)
        raise
    finally:
        # This also removes what an export that was killed has left.
        for entry in target.glob(".*"):
            if is_temporary(entry.name):
                shutil.rmtree(entry, ignore_errors=True)
        if is_new and target.is_dir() and not any(target.iterdir()):
            target.rmdir()


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and all(is_temporary(entry.name) for entry in path.iterdir())


def write_atomically(path: Path, source: IO[bytes]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            shutil.copyfileobj(source, file)
    except OSError as error:
        raise WriteError(
            f"Could not write {path}: {error.strerror}. What was stored before is unchanged. "
            "Check the disk's free space and the folder's permissions, then run again."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of `path` once it is whole."""
    temporary = path.with_name(_temporary_name())
    try:
        with temporary.open("wb") as file:
            # A file that was private must stay so. Some file systems have no permissions to set.
            with suppress(OSError):
                shutil.copymode(path, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _move(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def _move(source: Path, target: Path) -> None:
    if os.name == "nt":
        # Windows cannot replace a file while it is being read, so wait for the reader to finish.
        for _ in range(20):
            with suppress(PermissionError):
                source.replace(target)
                return
            time.sleep(0.1)
    source.replace(target)
