"""The lake: immutable Parquet parts, and for each step one small manifest that is written last.

A step is one stage of the pipeline for one corpus or model, such as `corpora/hinglish/raw`. Readers
start from a manifest, so they never see half a table. Folders are listed only to find the inbox's
files, to see that none is lost, and to delete what no manifest names.

Whoever finds a file damaged leaves a mark beside it. It then counts as gone, so that the next run
rebuilds it. A marked file is checked at every look, so restoring it is enough too.
"""

import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem
from pydantic import BaseModel

from snasa_core.base.errors import (
    DamagedError,
    SnasaError,
    UnreachableError,
    WriteError,
    check_format,
    require_extra,
)
from snasa_core.base.files import write_atomically
from snasa_core.project.damage import contradicts_name, is_damaged, part_hash

FORMAT = 1
_VERSION_KEYS = ("ETag", "etag", "generation", "LastModified", "last_modified", "mtime", "created")
DAMAGE_MARK = ".damaged"  # ends the name of an empty file beside the damaged one
log = logging.getLogger(__name__)


class Part(BaseModel):
    """One Parquet file of a table."""

    path: str  # relative to the lake; the name holds a hash of the content
    rows: int
    source: str = ""  # in tables built file by file: the key of what the part was made from
    size: int | None = None  # in bytes; earlier releases did not record it


class Manifest(BaseModel):
    """What a step has stored, and what it was made from."""

    format: int = FORMAT
    step: str
    key: str  # a hash of the step's inputs, settings and version
    fingerprint: str  # a hash of what it gave; later steps rerun only if this changes
    tables: dict[str, list[Part]]
    files: list[str]
    file_sizes: dict[str, int] = {}
    facts: dict[str, dict[str, Any]]  # by the stage that found them
    blocked: str | None = None  # why no later step may use it
    memo: dict[str, Any] = {}  # saves work next time; not part of the fingerprint
    seconds: float = 0  # of processor time, when it first gave this output

    @property
    def owner(self) -> str:
        """The corpus, model or language that the step is for."""
        return self.step.split("/")[1]

    @property
    def stage(self) -> str:
        return self.step.split("/")[2]

    def paths(self) -> list[str]:
        return [part.path for parts in self.tables.values() for part in parts] + self.files

    def sizes(self) -> dict[str, int]:
        """The size that each file was written with, where that is known."""
        parts = [part for parts in self.tables.values() for part in parts]
        return {part.path: part.size for part in parts if part.size} | self.file_sizes


def fingerprint(value: object) -> str:
    """A short hash of anything that can be written as JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


def _raise_unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


class Lake:
    """A project's stored data, on a disk or in an object store. Get it from `Project.lake`.

    Every path that a method takes is relative to the lake, with forward slashes.

    Parameters
    ----------
    location : str or Path
        A folder, or as a string any URL that fsspec opens, such as `s3://bucket/lake`.

    Examples
    --------
    >>> lake = Project.open(".").lake
    >>> predictions = lake.manifest("models/hinglish/predictions")
    >>> lake.read(predictions, "posts", columns=["text", "label"]).column_names
    ['text', 'label']
    """

    def __init__(self, location: str | Path) -> None:
        self._fs = LocalFileSystem()
        self._root = Path(location).as_posix()
        if isinstance(location, str):
            if location.startswith("s3://"):
                require_extra("s3fs", "s3")
            try:
                # Other processes write here too, so no listing may be remembered.
                self._fs, self._root = fsspec.core.url_to_fs(location, use_listings_cache=False)
            except (ImportError, ValueError) as error:
                raise SnasaError(f"The lake {location} cannot be opened: {error}.") from None
        self._is_local = isinstance(self._fs, LocalFileSystem)

    def locate(self, path: str) -> str:
        """The full path or URL, as a user would write it."""
        if self._is_local:
            return self._full_path(path)
        return self._fs.unstrip_protocol(self._full_path(path))

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        """Open a file to read its bytes."""
        with self.local(path) as copy:
            with self._explaining_missing(path):
                file = copy.open("rb")
            with file:
                yield file

    def content(self, path: str) -> bytes:
        with self._explaining_missing(path), self._explaining_outage():
            return self._fs.cat_file(self._full_path(path))

    def exists(self, path: str) -> bool:
        return self._size_of(path) is not None

    def sizes(self, paths: Collection[str]) -> dict[str, int]:
        """The size of each of these files that exists, and has not been found damaged."""
        if len(paths) < 3:
            asked = [name for path in paths for name in (path, path + DAMAGE_MARK)]
            found = {name: size for name in asked if (size := self._size_of(name)) is not None}
        else:
            # Listing takes one request for each folder, instead of two for each file.
            found = {
                f"{folder}/{name}": size
                for folder in {path.rpartition("/")[0] for path in paths}
                for name, (size, *_) in self.files(folder).items()
            }
        faults = self.examine(path for path in paths if path + DAMAGE_MARK in found)
        return {path: found[path] for path in paths if path in found and path not in faults}

    def has_all(self, paths: list[str]) -> bool:
        """Whether every one of these files exists, and none has been found damaged."""
        return self.sizes(paths).keys() == set(paths)

    def suspects(self, manifest: Manifest) -> list[str]:
        """Its files that are gone, were found damaged, or have changed in size. None is read."""
        paths = manifest.paths()
        found = self.sizes(paths)
        written = found | manifest.sizes()
        return [path for path in paths if path not in found or found[path] != written[path]]

    def examine(self, paths: Iterable[str]) -> dict[str, str]:
        """Read these files whole, and say of each that cannot be used: "gone" or "damaged"."""
        faults = {}
        for path in paths:
            if not self.exists(path):
                faults[path] = "gone"
            elif is_damaged(path, self.content(path)):
                faults[path] = "damaged"
            self._mark(path, faults.get(path) == "damaged")
        return faults

    def _mark(self, path: str, damaged: bool) -> None:
        # Somebody who may only read the lake still learns which file it is.
        with suppress(WriteError, UnreachableError):
            if not damaged:
                self.remove(path + DAMAGE_MARK)
            elif not self.exists(path + DAMAGE_MARK):
                self.write(path + DAMAGE_MARK, b"")

    def refuse_damaged(self, paths: Iterable[str]) -> None:
        """After a failure, say so if one of these files is damaged. A run can rebuild them."""
        for path, fault in self.examine(paths).items():
            if fault == "damaged":
                raise DamagedError(
                    f"{self.locate(path)} is damaged. The next `snasa run` rebuilds it."
                ) from None

    def files(self, folder: str) -> dict[str, list[Any]]:
        """Every file below a folder, by relative path: its size, then values that show a change."""
        root = self._full_path(folder).removesuffix("/") + "/"
        # On a disk, fsspec would pass over a folder that it may not read.
        options = {"on_error": _raise_unless_gone} if self._is_local else {}
        found = {}
        with suppress(FileNotFoundError), self._explaining_outage():
            found = self._fs.find(root, detail=True, **options)
        return {
            name.removeprefix(root): [details["size"], *self._version_of(details)]
            for name, details in sorted(found.items())
            # Some tools make a folder in an object store as an object that ends in a slash.
            if name.startswith(root) and not name.endswith("/")
        }

    def folders(self, folder: str) -> list[str]:
        """The names of the folders directly in a folder."""
        entries = []
        with suppress(FileNotFoundError, NotADirectoryError), self._explaining_outage():
            entries = self._fs.ls(self._full_path(folder), detail=True)
        paths = (entry["name"].rstrip("/") for entry in entries if entry["type"] == "directory")
        return sorted(path.rpartition("/")[2] for path in paths if path != self._full_path(folder))

    def move(self, path: str, target: str) -> None:
        """Give a file another path. If this is killed, the file is whole at one or both."""
        with self._explaining_outage(missing_is_fine=False):
            if self._is_local:
                Path(self._full_path(target)).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self._full_path(path), self._full_path(target))
                return
            self._fs.cp_file(self._full_path(path), self._full_path(target))
        self.remove(path)

    def write(self, path: str, content: bytes | Path) -> None:
        """Store bytes, or a copy of a local file, whole or not at all."""
        if self._is_local:
            source = BytesIO(content) if isinstance(content, bytes) else content.open("rb")
            with source:
                write_atomically(Path(self._full_path(path)), source)
            return
        # An upload to an object store is atomic by itself.
        with self._explaining_outage(missing_is_fine=False):
            if isinstance(content, bytes):
                self._fs.pipe_file(self._full_path(path), content)
            else:
                self._fs.put_file(str(content), self._full_path(path))

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError), self._explaining_outage():
            # `rm` would read brackets in a name as a pattern.
            self._fs.rm_file(self._full_path(path))

    def remove_folder(self, path: str) -> None:
        for name in self.files(path):
            self.remove(f"{path}/{name}")
        if self._is_local:
            shutil.rmtree(self._full_path(path), ignore_errors=True)

    @contextmanager
    def local(self, path: str, folder: bool = False) -> Iterator[Path]:
        """A file, or a folder's own files, on this machine's disk. A remote one is copied."""
        if self._is_local:
            yield Path(self._full_path(path))
            return
        with tempfile.TemporaryDirectory() as temporary:
            copy = Path(temporary, Path(path).name)
            if folder:
                names = [name for name in self.files(path) if "/" not in name]
                targets = {f"{path}/{name}": copy / name for name in names}
            else:
                targets = {path: copy}
            for source, target in targets.items():
                target.parent.mkdir(exist_ok=True)
                with self._explaining_missing(path), self._explaining_outage():
                    self._fs.get_file(self._full_path(source), str(target))
            yield copy

    def _full_path(self, path: str) -> str:
        return f"{self._root}/{path}"

    def _size_of(self, path: str) -> int | None:
        # fsspec's `exists` would take any error for a no, and so an outage for an empty lake.
        with suppress(FileNotFoundError, NotADirectoryError), self._explaining_outage():
            return self._fs.info(self._full_path(path))["size"]
        return None

    def _version_of(self, details: dict[str, Any]) -> list[Any]:
        if self._is_local:
            # A copy can keep an old modification time, but not the other one.
            return [details["mtime"], details["created"]]
        return [str(details[key]) for key in _VERSION_KEYS if key in details]

    @contextmanager
    def _explaining_missing(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise SnasaError(
                f"{self.locate(path)} is gone: it was deleted, or an earlier asset was rebuilt. "
                "Materialize the earlier assets too, or use `snasa run`."
            ) from None

    @contextmanager
    def _explaining_outage(self, missing_is_fine: bool = True) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each file system has errors of its own.
            if missing_is_fine and isinstance(error, FileNotFoundError | NotADirectoryError):
                raise
            raise UnreachableError(
                f"Cannot use the lake {self.locate('')}: {str(error).rstrip('.')}. Check that it "
                f"exists, and {'its permissions' if self._is_local else 'your credentials'}."
            ) from None

    def write_part(self, prefix: str, table: pa.Table, source: str = "") -> Part:
        """Store a table as one Parquet file, named by the prefix and a hash of its content."""
        buffer = BytesIO()
        pq.write_table(table.combine_chunks(), buffer, compression="zstd")
        content = buffer.getvalue()
        path = f"{prefix}-{part_hash(content)}.parquet"
        self.write(path, content)
        return Part(path=path, rows=len(table), source=source, size=len(content))

    def read_part(self, part: Part, columns: list[str] | None = None) -> pa.Table:
        try:
            return self._read_parquet(part.path, columns)
        except (ValueError, OSError, pa.ArrowException, UnreachableError):
            self.refuse_damaged([part.path])
            raise

    def _read_parquet(self, path: str, columns: list[str] | None) -> pa.Table:
        # The texts are most of a file. Without them, a few small requests beat fetching it whole.
        if columns and "text" not in columns:
            with self._explaining_missing(path), self._explaining_outage():
                file = self._fs.open(self._full_path(path), "rb", cache_type="none")
        else:
            content = self.content(path)
            if contradicts_name(path, content):
                raise ValueError(f"{path} does not have the hash in its name")
            file = BytesIO(content)
        explaining = nullcontext() if self._is_local else self._explaining_outage()
        with file, explaining:
            # Arrow's own threads, left holding a Python file, can abort the process as it exits.
            return pq.ParquetFile(file, pre_buffer=False).read(columns, use_threads=False)

    def read(self, manifest: Manifest, table: str, columns: list[str] | None = None) -> pa.Table:
        """Read one of a step's tables.

        Parameters
        ----------
        manifest : Manifest
            The step's manifest, from `Lake.manifest`.
        table : str
            One of the names in `manifest.tables`, such as "posts".
        columns : list of str, optional
            The columns to read. By default, all are read.

        Returns
        -------
        pyarrow.Table
        """
        return pa.concat_tables(self.read_part(part, columns) for part in manifest.tables[table])

    def load[Shape: BaseModel](self, path: str, shape: type[Shape], fix: str = "") -> Shape | None:
        """A JSON file as the pydantic model `shape`, or None if it does not exist.

        If it is damaged, the error ends with the sentence `fix`.
        """
        if not self.exists(path):
            return None
        try:
            stored = json.loads(self.content(path))
            check_format(self.locate(path), stored["format"], FORMAT)
            return shape.model_validate(stored)
        except (ValueError, KeyError, TypeError):
            raise DamagedError(f"{self.locate(path)} is damaged. {fix}") from None

    def manifest(self, step: str) -> Manifest | None:
        """Find out what a step has stored.

        Parameters
        ----------
        step : str
            The step's folder, such as "corpora/hinglish/raw" or "models/hinglish/predictions".

        Returns
        -------
        Manifest or None
            None if the step has not been built yet, or if its manifest is damaged.
        """
        try:
            return self.load(f"{step}/manifest.json", Manifest, "`snasa run` rebuilds it.")
        except DamagedError as error:
            _warn_once(str(error))
            return None

    def commit(self, manifest: Manifest) -> None:
        """Write a step's manifest, which makes its new tables visible all at once."""
        self.write(f"{manifest.step}/manifest.json", manifest.model_dump_json(indent=1).encode())
