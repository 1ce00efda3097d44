"""A project: a folder with `snasa.toml` and `data_lake/`."""

import logging
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, Self

from snasa_core.base.errors import SnasaError, choices
from snasa_core.base.files import sha256, write_atomically
from snasa_core.project.config import FORMAT, OWN_LAKE, Config, CorpusConfig, ModelConfig, validate
from snasa_core.project.lake import Lake, fingerprint
from snasa_core.project.locks import AdvisoryLocks, FileLocks, Held, Locks

CONFIG = "snasa.toml"
_GUARD = "locks.txt"  # in the lake
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Project:
    root: Path
    config: Config
    lake: Lake

    @classmethod
    def open(cls, root: Path | str = ".") -> Self:
        root = Path(root).resolve()
        return cls.with_config(root, validate(tomllib.loads(_config_text(root))))

    @classmethod
    def with_config(cls, root: Path | str, config: Config) -> Self:
        """The project in a folder, with these settings in place of those in its `snasa.toml`."""
        root = Path(root).resolve()
        lake = config.deployment.lake
        return cls(root, config, Lake(lake if "://" in lake else root / Path(lake).expanduser()))

    @classmethod
    def create(cls, root: Path) -> Self:
        if (root / CONFIG).exists():
            raise SnasaError(f"{root} is already a project. Choose another folder.")
        (root / OWN_LAKE / "inbox").mkdir(parents=True, exist_ok=True)
        write_atomically(root / CONFIG, BytesIO(f"format = {FORMAT}\n".encode()))
        return cls.open(root)

    @property
    def state(self) -> Path:
        """Locks and Dagster's history. Nothing in it is needed to rebuild or use a model."""
        return self.root / ".snasa"

    def path(self, named: str) -> Path:
        """A file or folder that the settings name."""
        return self.root / Path(named).expanduser()

    def corpus(self, name: str) -> CorpusConfig:
        if name not in self.config.corpora:
            raise SnasaError(f"There is no corpus {name!r}. {choices(name, self.config.corpora)}.")
        return self.config.corpora[name]

    def model(self, name: str) -> ModelConfig:
        if name not in self.config.models:
            raise SnasaError(f"There is no model {name!r}. {choices(name, self.config.models)}.")
        return self.config.models[name]

    @cached_property
    def locks(self) -> Locks:
        """A lake outside the project remembers whose locks guard it, or two folders could clash."""
        chosen, lake = self.config.deployment, self.lake.locate("")
        locks: Locks = AdvisoryLocks(lake) if chosen.postgres else FileLocks(self.state / "locks")
        if chosen.lake == OWN_LAKE:
            return locks
        ours = locks.identity()
        theirs = self.lake.content(_GUARD).decode() if self.lake.exists(_GUARD) else ours
        if theirs != ours and not (chosen.postgres and theirs.startswith("files")):
            raise SnasaError(
                f"The lake {chosen.lake} is in use with other locks ({theirs}). To share it, set "
                "postgres = true everywhere, with one database. If this project or its database "
                f"has only moved, delete {self.lake.locate(_GUARD)}."
            )
        if theirs != ours or not self.lake.exists(_GUARD):
            self.lake.write(_GUARD, ours.encode())
        return locks

    @contextmanager
    def lock(self, name: str, quiet: bool = False) -> Iterator[Held]:
        if not (held := self.locks.take(name, wait=False)):
            log.log(
                logging.DEBUG if quiet else logging.INFO,
                "Waiting for another run to finish with %s",
                name,
            )
            held = self.locks.take(name, wait=True)
        assert held is not None
        try:
            yield held
        finally:
            held.release()

    def digest(self, file: Path) -> str:
        """The SHA-256 of a file that the settings name. It may be large, so it is remembered."""
        if not file.is_file():
            return "missing"
        stat = file.stat()
        known = (
            self.state
            / "hashes"
            / fingerprint([str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
        )
        if not known.exists():
            write_atomically(known, BytesIO(sha256(file).encode()))
        return known.read_text()

    @contextmanager
    def editing(self) -> Iterator[Any]:
        """`snasa.toml` with its comments, saved at the end only if it is still valid."""
        import tomlkit

        with self.lock(CONFIG):
            document = tomlkit.parse(_config_text(self.root))
            yield document
            validate(document.unwrap())
            file = (self.root / CONFIG).resolve()  # it may be a link to the team's
            write_atomically(file, BytesIO(tomlkit.dumps(document).encode()))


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
