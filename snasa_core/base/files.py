"""Files on this machine's disk, written whole or not at all."""

import hashlib
import os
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


def export_files(target: Path, files: Iterable[tuple[str, bytes | IO[bytes]]]) -> None:
    """Write each (name, content) into a folder that is new or empty."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise SnasaError(f"{target} already exists. Export to a new or empty folder.")
    for name, content in files:
        source = BytesIO(content) if isinstance(content, bytes) else content
        write_atomically(target / name, source)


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
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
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
