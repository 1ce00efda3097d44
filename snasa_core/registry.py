"""A model's versions, and which of them is served."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from snasa_core.errors import SnasaError, check_format
from snasa_core.lake import FORMAT, write_atomically
from snasa_core.project import Project
from snasa_core.settings import choices

if TYPE_CHECKING:
    import numpy as np

    from snasa_core.models.model import Model

SEEN = "seen.npy"  # the near-duplicate keys of the training rows; it stays in the lake


class Version(BaseModel):
    id: str
    created: str
    kind: str
    inputs: list[dict]
    dev: dict[str, int | float | str] = {}  # its scores as a candidate
    decision: str = "not judged yet"


class Versions(BaseModel):
    format: int = FORMAT
    versions: list[Version] = []  # oldest first
    promoted: str | None = None
    best: str | None = None
    held: bool = False  # the user chose `promoted`, and no candidate replaces it
    turn: int = 0  # counts the user's choices, so that each one puts the gate out of date

    def get(self, id: str) -> Version | None:
        return next((version for version in self.versions if version.id == id), None)


class Registry:
    def __init__(self, project: Project, name: str) -> None:
        project.model(name)
        self.project, self.lake, self.name = project, project.lake, name
        self._path = f"models/{name}/versions.json"

    def folder(self, version: str) -> str:
        return f"models/{self.name}/versions/{version}"

    def read(self) -> Versions:
        if not self.lake.exists(self._path):
            return Versions()
        with self.lake.open(self._path) as file:
            stored = json.load(file)
        check_format(self.lake.locate(self._path), stored["format"], FORMAT)
        return Versions.model_validate(stored)

    @contextmanager
    def editing(self) -> Iterator[Versions]:
        with self.project.lock(self._path):
            state = self.read()
            yield state
            self.lake.write(self._path, state.model_dump_json(indent=1).encode())

    def resolve(self, version: str | None = None) -> str:
        """The version asked for, or else the promoted one."""
        state = self.read()
        if version is None and state.promoted:
            return state.promoted
        if version is None:
            raise SnasaError(f"Model {self.name} is not trained yet. Run `snasa run {self.name}`.")
        if not state.get(version):
            known = choices(version, [one.id for one in state.versions])
            raise SnasaError(f"Model {self.name} has no version {version!r}. {known}.")
        return version

    def load(self, version: str | None = None) -> "Model":
        from snasa_core import load

        with self.lake.local(self.folder(self.resolve(version))) as folder:
            return load(folder)

    def seen(self, version: str) -> "np.ndarray":
        import numpy as np

        with self.lake.open(f"{self.folder(version)}/{SEEN}") as file:
            return np.load(file)

    def hold(self, version: str | None) -> None:
        """Serve this version until released; None releases."""
        with self.editing() as state:
            if version is not None:
                self.load(version)  # never serve one that does not open
                state.promoted = version
            state.held, state.turn = version is not None, state.turn + 1

    def prune(self, spare: set[str | None]) -> None:
        """Keep the newest few, the promoted one, the best one, and `spare`."""
        with self.editing() as state:
            newest = state.versions[-self.project.config.retrain.keep_versions :]
            keep = {version.id for version in newest} | {state.promoted, state.best} | spare
            old = [version for version in state.versions if version.id not in keep]
            state.versions = [version for version in state.versions if version.id in keep]
        for version in old:
            self.lake.remove(f"{self.folder(version.id)}/model.json")  # first: it marks it whole
            self.lake.remove(self.folder(version.id))

    def export(self, target: Path) -> str:
        from snasa_core.models.storage import FILES

        version = self.resolve()
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise SnasaError(f"{target} already exists. Export to a new or empty folder.")
        for name in FILES:
            with self.lake.open(f"{self.folder(version)}/{name}") as file:
                write_atomically(target / name, file)
        return version
