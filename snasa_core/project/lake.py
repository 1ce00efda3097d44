"""The lake: immutable Parquet parts, and per step one small manifest that is written last.

Readers start from a manifest, so they never see half a table. Folders are listed only to find
the inbox's files, to see that none is lost, and to sweep up.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from io import BytesIO
from pathlib import Path
from typing import IO, Any, TypeVar

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem
from pydantic import BaseModel

from snasa_core.base.errors import SnasaError, UnreachableError, check_format, require_extra
from snasa_core.base.files import write_atomically

FORMAT = 1
_VERSION_KEYS = ("ETag", "etag", "generation", "LastModified", "last_modified", "mtime", "created")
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


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


class Lake:
    def __init__(self, location: str | Path) -> None:
        self._fs, self._root = LocalFileSystem(), Path(location).as_posix()
        if isinstance(location, str):
            if location.startswith("s3://"):
                require_extra("s3fs", "s3")
            try:  # other processes write here too, so no listing may be remembered
                self._fs, self._root = fsspec.core.url_to_fs(location, use_listings_cache=False)
            except (ImportError, ValueError) as error:
                raise SnasaError(f"The lake {location} cannot be opened: {error}.") from None
        self._local = isinstance(self._fs, LocalFileSystem)

    def locate(self, path: str) -> str:
        """As a user would write it."""
        return self._at(path) if self._local else self._fs.unstrip_protocol(self._at(path))

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with self.local(path) as copy:
            with self._reading(path):
                file = copy.open("rb")
            with file:
                yield file

    def content(self, path: str) -> bytes:
        with self._reading(path), self._reaching():
            return self._fs.cat_file(self._at(path))

    def exists(self, path: str) -> bool:
        # fsspec's `exists` would take any error for a no, and so an outage for an empty lake.
        with suppress(FileNotFoundError, NotADirectoryError), self._reaching():
            return bool(self._fs.info(self._at(path)))
        return False

    def has_all(self, paths: list[str]) -> bool:
        if self._local or len(paths) < 4:
            return all(map(self.exists, paths))
        folders = {path.rpartition("/")[0] for path in paths}  # a request each, not one per file
        return {f"{one}/{name}" for one in folders for name in self.files(one)}.issuperset(paths)

    def files(self, folder: str) -> dict[str, list[Any]]:
        """Every file below a folder, by relative path, with its size and what shows a change.

        On a disk those are two times: a copy can keep an old modification time, but not the other.
        """
        root, found = self._at(folder) + "/", {}
        with suppress(FileNotFoundError), self._reaching():
            found = self._fs.find(
                root, detail=True, **{"on_error": _unless_gone} if self._local else {}
            )
        return {
            name.removeprefix(root): [details["size"], *self._marks(details)]
            for name, details in sorted(found.items())
            # Some tools make a folder in an object store as an object that ends in a slash.
            if name.startswith(root) and not name.endswith("/")
        }

    def write(self, path: str, content: bytes | Path) -> None:
        """Whole or not at all: an object store's upload is, and a local file is made so."""
        if self._local:
            with BytesIO(content) if isinstance(content, bytes) else content.open("rb") as source:
                write_atomically(Path(self._at(path)), source)
            return
        with self._reaching(missing_is_fine=False):
            if isinstance(content, bytes):
                self._fs.pipe_file(self._at(path), content)
            else:
                self._fs.put_file(str(content), self._at(path))

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError), self._reaching():
            self._fs.rm_file(self._at(path))  # `rm` would read brackets as a pattern

    def remove_folder(self, path: str) -> None:
        for name in self.files(path):
            self.remove(f"{path}/{name}")
        if self._local:
            shutil.rmtree(self._at(path), ignore_errors=True)

    @contextmanager
    def local(self, path: str, folder: bool = False) -> Iterator[Path]:
        """A file or folder of the lake on this machine's disk."""
        if self._local:
            yield Path(self._at(path))
            return
        with tempfile.TemporaryDirectory() as temporary:
            copy = Path(temporary, Path(path).name)
            names = [name for name in self.files(path) if "/" not in name] if folder else [""]
            for name in names:
                (copy / name).parent.mkdir(exist_ok=True)
                with self._reading(path), self._reaching():
                    self._fs.get_file(self._at(f"{path}/{name}".rstrip("/")), str(copy / name))
            yield copy

    def _at(self, path: str) -> str:
        return f"{self._root}/{path}"

    def _marks(self, details: dict[str, Any]) -> list[Any]:
        if self._local:
            return [details["mtime"], details["created"]]
        return [str(details[key]) for key in _VERSION_KEYS if key in details]

    @contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise SnasaError(
                f"{self.locate(path)} is gone: it was deleted, or an earlier asset was rebuilt. "
                "Materialize the earlier assets too, or use `snasa run`."
            ) from None

    @contextmanager
    def _reaching(self, missing_is_fine: bool = True) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each file system has errors of its own
            if missing_is_fine and isinstance(error, FileNotFoundError | NotADirectoryError):
                raise
            raise UnreachableError(
                f"Cannot use the lake {self.locate('')}: {str(error).rstrip('.')}. Check that it "
                f"exists, and {'its permissions' if self._local else 'your credentials'}."
            ) from None

    def write_part(self, prefix: str, table: pa.Table, source: str = "") -> Part:
        buffer = BytesIO()
        pq.write_table(table.combine_chunks(), buffer, compression="zstd")
        content = buffer.getvalue()
        path = f"{prefix}-{hashlib.sha256(content).hexdigest()[:16]}.parquet"
        self.write(path, content)
        return Part(path=path, rows=len(table), source=source)

    def read_part(self, part: Part, columns: list[str] | None = None) -> pa.Table:
        with self._reading(part.path), self._reaching():
            if self._local or (columns and "text" not in columns):  # a few small ranges will do
                file = self._fs.open(self._at(part.path), "rb", cache_type="none")
            else:
                file = BytesIO(self._fs.cat_file(self._at(part.path)))
        with file, self._reaching() if not self._local else nullcontext():
            # Arrow's own threads, left holding a Python file, can abort the process as it exits.
            return pq.ParquetFile(file, pre_buffer=False).read(columns, use_threads=False)

    def read(self, manifest: Manifest, table: str, columns: list[str] | None = None) -> pa.Table:
        return pa.concat_tables(self.read_part(part, columns) for part in manifest.tables[table])

    def load(self, path: str, shape: type[Shape], fix: str) -> Shape | None:
        """A JSON file with a format version, if it exists."""
        if not self.exists(path):
            return None
        try:
            stored = json.loads(self.content(path))
            check_format(self.locate(path), stored["format"], FORMAT)
            return shape.model_validate(stored)
        except (ValueError, KeyError, TypeError):
            raise SnasaError(f"{self.locate(path)} is damaged. {fix}") from None

    def manifest(self, step: str) -> Manifest | None:
        fix = "Delete it, and `snasa run` will rebuild it."
        return self.load(f"{step}/manifest.json", Manifest, fix)

    def commit(self, manifest: Manifest) -> None:
        self.write(f"{manifest.step}/manifest.json", manifest.model_dump_json(indent=1).encode())
