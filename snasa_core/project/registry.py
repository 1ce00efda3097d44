"""A model's versions, and which of them is served."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from snasa_core.base.errors import SnasaError, choices
from snasa_core.models.about import About
from snasa_core.project import Project
from snasa_core.project.lake import FORMAT

if TYPE_CHECKING:
    from snasa_core.models.model import Model
    from snasa_core.project.judging import Judge, Seen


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
    previous: str | None = None  # the one served before it
    best: str | None = None  # by macro-F1
    lowest_loss: str | None = None
    # The user chose `promoted`, and no candidate replaces it.
    pinned: bool = Field(default=False, alias="held")
    turn: int = 0  # counts the user's choices, so that each one puts the gate out of date

    def serve(self, id: str) -> None:
        if id != self.promoted:
            self.previous = self.promoted
            self.promoted = id

    def get(self, id: str) -> Version | None:
        return next((version for version in self.versions if version.id == id), None)


class Registry:
    def __init__(self, project: Project, name: str) -> None:
        project.model(name)  # It refuses a name that the project does not have.
        self.project = project
        self.lake = project.lake
        self.name = name
        self._path = f"models/{name}/versions.json"

    def folder(self, version: str) -> str:
        return f"models/{self.name}/versions/{version}"

    def read(self) -> Versions:
        fix = "Restore it, or delete it with the model's `trained` folder and use `snasa run`."
        return self.lake.load(self._path, Versions, fix) or Versions()

    @contextmanager
    def editing(self) -> Iterator[Versions]:
        with self.project.lock(self._path) as lock:
            state = self.read()
            yield state
            lock.confirm()
            self.lake.write(self._path, state.model_dump_json(indent=1, by_alias=True).encode())

    def resolve(self, version: str | None = None) -> str:
        """The version asked for, by its id or the start of it, or else the promoted one."""
        state = self.read()
        if version is None and state.promoted:
            return state.promoted
        if version is None:
            raise SnasaError(f"Model {self.name} is not trained yet. Run `snasa run {self.name}`.")
        found = [one.id for one in state.versions if one.id.startswith(version)]
        if len(found) != 1:
            known = choices(version, [one.id for one in state.versions])
            raise SnasaError(f"Model {self.name} has no version {version!r}. {known}.")
        return found[0]

    def load(self, version: str | None = None, *, scoring: bool = False) -> "Model":
        """`scoring` uses any GPU that no other worker has, unless the model is held to the CPU."""
        from snasa_core.models.storage import load_model

        gpu = scoring and self.project.model(self.name).training.device != "cpu"
        with self.lake.local(self.folder(self.resolve(version)), folder=True) as folder:
            return load_model(folder).to("spare" if gpu else "cpu")

    def about(self, version: str) -> About:
        """How a version was made, without loading it."""
        from snasa_core.models.storage import SUMMARY

        summary = json.loads(self.lake.content(f"{self.folder(version)}/{SUMMARY}"))
        return About.model_validate(summary["about"])

    def seen(self, version: str) -> "Seen":
        from snasa_core.project.judging import Seen

        return Seen.read(self.lake, self.folder(version))

    def judge(self, version: str) -> "Judge":
        from snasa_core.project.judging import Judge

        return Judge.read(self.lake, self.folder(version), self.load(version, scoring=True))

    def pin(self, version: str | None) -> None:
        """Serve this version until released; None releases."""
        with self.editing() as state:
            if version is not None:
                self.load(version)  # never serve one that does not open
                state.serve(self.resolve(version))
            state.pinned = version is not None
            state.turn += 1

    def prune(self, spare: str) -> None:
        """Keep the newest few, the promoted one, the one before it, the best ones, and `spare`."""
        with self.editing() as state:
            newest = state.versions[-self.project.config.retrain.keep_versions :]
            keep = {state.promoted, state.previous, state.best, state.lowest_loss, spare}
            old = [v for v in state.versions if v not in newest and v.id not in keep]
            state.versions = [version for version in state.versions if version not in old]
        for version in old:  # only now, so that no listed version is ever without its files
            self.lake.remove_folder(self.folder(version.id))
