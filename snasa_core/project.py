"""A project: a folder with `snasa.toml` and `data_lake/`."""

import logging
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from snasa_core.config import FORMAT, Config, CorpusConfig, ModelConfig, validate
from snasa_core.errors import SnasaError
from snasa_core.lake import Lake, write_atomically
from snasa_core.settings import choices

CONFIG = "snasa.toml"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Project:
    root: Path
    config: Config
    lake: Lake

    @classmethod
    def open(cls, root: Path | str = ".") -> Self:
        root = Path(root).resolve()
        return cls(root, validate(tomllib.loads(_config_text(root))), Lake(root / "data_lake"))

    @classmethod
    def create(cls, root: Path) -> Self:
        if (root / CONFIG).exists():
            raise SnasaError(f"{root} is already a project. Choose another folder.")
        (root / "data_lake" / "inbox").mkdir(parents=True, exist_ok=True)
        write_atomically(root / CONFIG, BytesIO(f"format = {FORMAT}\n".encode()))
        return cls.open(root)

    @property
    def state(self) -> Path:
        """Locks and Dagster's history. Nothing in it is needed to rebuild or use a model."""
        return self.root / ".snasa"

    def corpus(self, name: str) -> CorpusConfig:
        if name not in self.config.corpora:
            raise SnasaError(f"There is no corpus {name!r}. {choices(name, self.config.corpora)}.")
        return self.config.corpora[name]

    def model(self, name: str) -> ModelConfig:
        if name not in self.config.models:
            raise SnasaError(f"There is no model {name!r}. {choices(name, self.config.models)}.")
        return self.config.models[name]

    def lock_file(self, name: str) -> FileLock:
        """The system frees it when its holder dies, so a killed run never blocks the next."""
        return FileLock(self.state / "locks" / f"{name.replace('/', '.')}.lock")

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        lock = self.lock_file(name)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.info("Waiting for another run to finish with %s", name)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def editing(self) -> Iterator[Any]:
        """`snasa.toml` with its comments, saved at the end only if it is still valid."""
        import tomlkit

        with self.lock(CONFIG):
            document = tomlkit.parse(_config_text(self.root))
            yield document
            validate(document.unwrap())
            write_atomically(self.root / CONFIG, BytesIO(tomlkit.dumps(document).encode()))


def section(document: Any, *keys: str) -> Any:
    """A table of a document being edited, made if it is missing."""
    import tomlkit

    for key in keys:
        if key not in document:
            document[key] = tomlkit.table()
        document = document[key]
    return document


def _config_text(root: Path) -> str:
    try:
        text = (root / CONFIG).read_text("utf-8-sig")
        tomllib.loads(text)
    except FileNotFoundError:
        raise SnasaError(
            f"There is no {CONFIG} in {root}. Go to a project's folder, or make one with "
            "`snasa init DIR`."
        ) from None
    except ValueError as error:
        raise SnasaError(f"{root / CONFIG} is not valid UTF-8 TOML: {error}.") from None
    return text
