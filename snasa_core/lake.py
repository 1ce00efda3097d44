"""The lake: immutable Parquet parts, and per step one small manifest that is written last.

Readers start from a manifest, so they never see half a table. Folders are listed only to find
the inbox's files and to sweep up.
"""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, Any, TypeVar

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem
from pydantic import BaseModel

from snasa_core.errors import SnasaError, WriteError, check_format

FORMAT = 1
Shape = TypeVar("Shape", bound=BaseModel)


class Part(BaseModel):
    path: str  # relative to the lake; the name holds a hash of the content
    rows: int
    source: str = ""  # in tables built file by file: the key of what the part was made from


class Manifest(BaseModel):
    format: int = FORMAT
    step: str
    key: str  # a hash of the step's inputs, settings and version
    fingerprint: str  # a hash of what it gave; later steps rerun only if this changes
    tables: dict[str, list[Part]]
    files: list[str]
    facts: dict[str, dict[str, Any]]  # by the stage that found them
    blocked: str | None = None  # why no later step may use it
    memo: dict[str, Any] = {}  # saves work next time; not part of the fingerprint
    seconds: float = 0  # of processor time, when it first gave this output

    def paths(self) -> list[str]:
        return [part.path for parts in self.tables.values() for part in parts] + self.files


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def sha256(file: IO[bytes]) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


class Lake:
    def __init__(self, location: str | Path) -> None:
        if isinstance(location, Path):
            self._fs, self._root = LocalFileSystem(), location.as_posix()
        else:
            self._fs, self._root = fsspec.core.url_to_fs(location)
        self._local = isinstance(self._fs, LocalFileSystem)

    def locate(self, path: str) -> str:
        return f"{self._root}/{path}"

    def open(self, path: str) -> IO[bytes]:
        try:
            return self._fs.open(self.locate(path), "rb")
        except FileNotFoundError:
            raise SnasaError(
                f"{self.locate(path)} is gone: it was deleted, or an earlier asset was rebuilt. "
                "Materialize the earlier assets too, or use `snasa run`."
            ) from None

    def exists(self, path: str) -> bool:
        return self._fs.exists(self.locate(path))

    def files(self, folder: str) -> dict[str, dict[str, Any]]:
        """Every file below a folder, by relative path, with the file system's details."""
        root = self.locate(folder) + "/"
        found = self._fs.find(root, detail=True)
        return {name.removeprefix(root): found[name] for name in sorted(found)}

    def write(self, path: str, content: bytes | IO[bytes]) -> None:
        """Whole or not at all: an object store's upload is, and a local file is made so."""
        source = BytesIO(content) if isinstance(content, bytes) else content
        if self._local:
            write_atomically(Path(self.locate(path)), source)
        else:
            with self._fs.open(self.locate(path), "wb") as file:
                shutil.copyfileobj(source, file)

    def remove(self, path: str) -> None:
        """A file, or a folder with all that it holds."""
        if self._local and Path(self.locate(path)).is_dir():
            shutil.rmtree(self.locate(path))  # fsspec would read brackets in the path as a pattern
        elif self.exists(path):
            self._fs.rm_file(self.locate(path))

    @contextmanager
    def local(self, path: str) -> Iterator[Path]:
        """A file or folder of the lake on this machine's disk."""
        if self._local:
            yield Path(self.locate(path))
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / Path(path).name
            self._fs.get(self.locate(path), str(copy), recursive=True)
            yield copy

    def write_part(self, prefix: str, table: pa.Table, source: str = "") -> Part:
        buffer = BytesIO()
        pq.write_table(table.combine_chunks(), buffer, compression="zstd")
        content = buffer.getvalue()
        path = f"{prefix}-{hashlib.sha256(content).hexdigest()[:16]}.parquet"
        self.write(path, content)
        return Part(path=path, rows=len(table), source=source)

    def read_part(self, part: Part, columns: list[str] | None = None) -> pa.Table:
        with self.open(part.path) as file:
            # Arrow's own threads, left holding a Python file, can abort the process as it exits.
            return pq.ParquetFile(file, pre_buffer=False).read(columns, use_threads=False)

    def read(self, manifest: Manifest, table: str, columns: list[str] | None = None) -> pa.Table:
        return pa.concat_tables(self.read_part(part, columns) for part in manifest.tables[table])

    def load(self, path: str, shape: type[Shape], fix: str) -> Shape | None:
        """A JSON file with a format version, if it exists."""
        if not self.exists(path):
            return None
        try:
            with self.open(path) as file:
                stored = json.load(file)
            check_format(self.locate(path), stored["format"], FORMAT)
            return shape.model_validate(stored)
        except (ValueError, KeyError, TypeError):
            raise SnasaError(f"{self.locate(path)} is damaged. {fix}") from None

    def manifest(self, step: str) -> Manifest | None:
        fix = "Delete it, and `snasa run` will rebuild it."
        return self.load(f"{step}/manifest.json", Manifest, fix)

    def commit(self, manifest: Manifest) -> None:
        self.write(f"{manifest.step}/manifest.json", manifest.model_dump_json(indent=1).encode())


def export_files(target: Path, files: Iterable[tuple[str, bytes | IO[bytes]]]) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise SnasaError(f"{target} already exists. Export to a new or empty folder.")
    for name, content in files:
        write_atomically(target / name, BytesIO(content) if isinstance(content, bytes) else content)


def write_atomically(path: Path, source: IO[bytes]) -> None:
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise WriteError(
            f"Could not write {path}: {error.strerror}. What was stored before is unchanged. "
            "Check the disk's free space and the folder's permissions, then run again."
        ) from error
    finally:
        temporary.unlink(missing_ok=True)
