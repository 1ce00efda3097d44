"""A project: a folder with its settings in `snasa.toml`, and its data and models in a lake."""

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
from snasa_core.project.guard import locks_of
from snasa_core.project.lake import Lake, fingerprint
from snasa_core.project.locks import Lock, Locks

CONFIG = "snasa.toml"
_DIGEST_LENGTH = 64
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Project:
    """A project's folder, its settings and its lake. Get one with `Project.open`.

    The settings are read once. Open the project again to see later changes to `snasa.toml`.

    Attributes
    ----------
    root : Path
        The folder that holds `snasa.toml`.
    config : Config
        The settings, with the defaults filled in.
    lake : Lake
        The inboxes, and every table and model that the pipeline has stored.

    Examples
    --------
    >>> project = Project.open("reviews")
    >>> project.corpus("hinglish").language
    'hi-en'
    >>> predictions = project.lake.manifest("models/hinglish/predictions")
    >>> posts = project.lake.read(predictions, "posts").to_pandas()
    """

    root: Path
    config: Config
    lake: Lake

    @classmethod
    def open(cls, root: Path | str = ".") -> Self:
        """Open an existing project.

        Parameters
        ----------
        root : Path or str, default "."
            The folder that holds `snasa.toml`.

        Raises
        ------
        SnasaError
            If that file is missing or not valid. The message names the key at fault.
        """
        root = Path(root).resolve()
        return cls.with_config(root, validate(tomllib.loads(_config_text(root))))

    @classmethod
    def with_config(cls, root: Path | str, config: Config) -> Self:
        """Open a project with other settings than those in its `snasa.toml`.

        Parameters
        ----------
        root : Path or str
            The project's folder. Relative paths in the settings start from it.
        config : Config
            The settings to use.
        """
        root = Path(root).resolve()
        location = config.deployment.lake
        if "://" in location:
            return cls(root, config, Lake(location))
        return cls(root, config, Lake(root / Path(location).expanduser()))

    @classmethod
    def create(cls, root: Path) -> Self:
        """Make an empty project, and open it.

        Parameters
        ----------
        root : Path
            A folder that is not yet a project. It is made if it is missing.
        """
        if (root / CONFIG).exists():
            raise SnasaError(f"{root} is already a project. Choose another folder.")
        (root / OWN_LAKE / "inbox").mkdir(parents=True, exist_ok=True)
        write_atomically(root / CONFIG, BytesIO(f"format = {FORMAT}\n".encode()))
        return cls.open(root)

    @property
    def state(self) -> Path:
        """The folder of locks and Dagster's history. No model needs it to be rebuilt or used."""
        return self.root / ".snasa"

    def path(self, named: str) -> Path:
        """A file or folder that the settings name."""
        return self.root / Path(named).expanduser()

    def corpus(self, name: str) -> CorpusConfig:
        """The settings under `[corpora.NAME]`. An unknown name raises SnasaError."""
        if name not in self.config.corpora:
            raise SnasaError(f"There is no corpus {name!r}. {choices(name, self.config.corpora)}.")
        return self.config.corpora[name]

    def model(self, name: str) -> ModelConfig:
        """The settings under `[models.NAME]`. An unknown name raises SnasaError."""
        if name not in self.config.models:
            raise SnasaError(f"There is no model {name!r}. {choices(name, self.config.models)}.")
        return self.config.models[name]

    @cached_property
    def locks(self) -> Locks:
        """PostgreSQL's locks if the settings ask for them, and otherwise files."""
        return locks_of(self.lake, self.config.deployment, self.state / "locks")

    @contextmanager
    def lock(self, name: str, quiet: bool = False) -> Iterator[Lock]:
        """Keep other processes from the lock of this name. Unless `quiet`, a wait is logged."""
        lock = self.locks.take(name, wait=False)
        if lock is None:
            level = logging.DEBUG if quiet else logging.INFO
            log.log(level, "Waiting for another run to finish with %s", name)
            lock = self.locks.take(name, wait=True)
        assert lock is not None
        try:
            yield lock
        finally:
            lock.release()

    @contextmanager
    def lock_if_free(self, name: str) -> Iterator[bool]:
        """Take the lock of this name unless somebody else has it, and say whether it was taken."""
        lock = self.locks.take(name, wait=False)
        try:
            yield lock is not None
        finally:
            if lock:
                lock.release()

    def digest(self, file: Path) -> str:
        """The SHA-256 of a file that the settings name. It may be large, so it is remembered."""
        if not file.is_file():
            return "missing"
        stat = file.stat()
        version = fingerprint([str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
        known = self.state / "hashes" / version
        if not known.exists() or known.stat().st_size != _DIGEST_LENGTH:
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
            # The file may be a link to a team's shared one, and must stay a link.
            file = (self.root / CONFIG).resolve()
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
