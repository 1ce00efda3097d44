"""A model's versions, and which of them is served."""

import json
import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from snasa_core.base.errors import DamagedError, NotBuiltError, SnasaError, WriteError, choices
from snasa_core.base.files import sha256
from snasa_core.models.about import About
from snasa_core.project import Project
from snasa_core.project.lake import FORMAT, Manifest

if TYPE_CHECKING:
    import pyarrow as pa

    from snasa_core.models.model import Model
    from snasa_core.project.judging import Judge, Seen

log = logging.getLogger(__name__)


STARTING = "ready"  # the `kind` of a version that had too few labels to be measured


class Version(BaseModel):
    id: str
    created: str
    kind: str
    inputs: list[dict] = []
    dev: dict[str, int | float | str] = {}  # its scores as a candidate
    decision: str = "not judged yet"
    # It learned from posts that have been erased or removed, and goes once another is served.
    retiring: bool = False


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
    undeclared: bool = False  # the model was seen to be missing from snasa.toml

    @property
    def serves_retiring(self) -> bool:
        return any(version.retiring for version in self.versions if version.id == self.promoted)

    def serve(self, id: str) -> None:
        if id != self.promoted:
            self.previous = self.promoted
            self.promoted = id

    def get(self, id: str) -> Version | None:
        return next((version for version in self.versions if version.id == id), None)

    def as_backup(self) -> dict[str, Any]:
        """All that the versions' own folders do not say. `promoted` keeps it as its memo."""
        return self.model_dump(by_alias=True, exclude={"versions": {"__all__": {"inputs"}}})


def _as_left_by(promoted: Manifest) -> Versions:
    if promoted.memo:
        return Versions.model_validate(promoted.memo)
    # An earlier release kept no backup, but did record its decision.
    facts = promoted.facts["promoted"]
    state = Versions(promoted=facts["version"], best=facts["version"])
    state.pinned = "is held" in facts["decision"] or "by hand" in facts["decision"]
    return state


def _list_path(name: str) -> str:
    return f"models/{name}/versions.json"


def note_undeclared(project: Project, name: str) -> None:
    """If this model's name comes back, its versions are then served only for the same data."""
    path = _list_path(name)
    with project.lock(path), suppress(DamagedError):
        state = project.lake.load(path, Versions)
        if state and not state.undeclared:
            state.undeclared = True
            project.lake.write(path, state.model_dump_json(indent=1, by_alias=True).encode())


class Registry:
    def __init__(self, project: Project, name: str) -> None:
        project.model(name)  # It refuses a name that the project does not have.
        self.project = project
        self.lake = project.lake
        self.name = name
        self._path = _list_path(name)

    def folder(self, version: str) -> str:
        return f"models/{self.name}/versions/{version}"

    def read(self) -> Versions:
        """The list of versions. If its file is gone or damaged, it is put together again."""
        if stored := self._stored():
            return stored
        recovered = self._recovered()
        if recovered.versions:
            # Whoever else has the lock is about to write the list anyway.
            with self.project.lock_if_free(self._path) as locked, suppress(WriteError):
                if locked:
                    self._write(self._stored() or recovered)
        return recovered

    @contextmanager
    def editing(self) -> Iterator[Versions]:
        with self.project.lock(self._path) as lock:
            state = self._stored() or self._recovered()
            yield state
            lock.confirm()
            self._write(state)

    def _stored(self) -> Versions | None:
        with suppress(DamagedError):
            state = self.lake.load(self._path, Versions)
            return self._declared_again(state) if state and state.undeclared else state
        return None

    def _declared_again(self, state: Versions) -> Versions:
        """With none of its files, the model is another one that only has the old one's name."""
        state.undeclared = False
        served = state.get(str(state.promoted))
        if served and any(map(self._is_in_inbox, served.inputs)):
            return state
        retiring = [version.model_copy(update={"retiring": True}) for version in state.versions]
        return Versions(versions=retiring, turn=state.turn + 1)

    def _is_in_inbox(self, file: dict[str, Any]) -> bool:
        for corpus in self.project.model(self.name).corpora:
            path = f"inbox/{corpus}/{file['file']}"
            if self.lake.exists(path):
                with self.lake.local(path) as copy:
                    if sha256(copy) == file["sha256"]:
                        return True
        return False

    def _write(self, state: Versions) -> None:
        self.lake.write(self._path, state.model_dump_json(indent=1, by_alias=True).encode())

    def _recovered(self) -> Versions:
        """The list as the last promotion left it, with any version that was trained since."""
        trained, promoted = map(self._manifest, ("trained", "promoted"))
        if not trained and not promoted:
            return Versions()
        state = _as_left_by(promoted) if promoted else Versions()
        files = self.lake.files(f"models/{self.name}/versions")
        present = {name.partition("/")[0] for name in files}
        for id in sorted(present - {version.id for version in state.versions}):
            state.versions.append(Version(id=id, created="unknown", kind="unknown"))
        state.versions = [one for one in state.versions if one.id in {*present, state.promoted}]
        for version in state.versions:
            with suppress(DamagedError):
                about = self.about(version.id)
                version.kind = about.config["kind"]
                version.inputs = [file.model_dump() for file in about.inputs]
        path = self.lake.locate(self._path)
        log.warning("%s was gone or damaged, and has been rebuilt from the versions.", path)
        return state

    def _manifest(self, stage: str) -> Manifest | None:
        return self.lake.manifest(f"models/{self.name}/{stage}")

    def resolve(self, version: str | None = None) -> str:
        """The version asked for, by its id or the start of it, or else the promoted one."""
        state = self.read()
        if version is None and state.promoted:
            return state.promoted
        if version is None:
            raise NotBuiltError(f"Model {self.name} is not trained yet.", f"snasa run {self.name}")
        found = [one.id for one in state.versions if one.id.startswith(version)]
        if len(found) != 1:
            known = choices(version, [one.id for one in state.versions])
            raise SnasaError(f"Model {self.name} has no version {version!r}. {known}.")
        return found[0]

    def load(self, version: str | None = None, *, scoring: bool = False) -> "Model":
        """`scoring` uses any GPU that no other worker has, unless the model is held to the CPU."""
        from snasa_core.models.storage import FILES, load_model

        gpu = scoring and self.project.model(self.name).training.device != "cpu"
        version = self.resolve(version)
        try:
            with self.lake.local(self.folder(version), folder=True) as folder:
                model = load_model(folder, self.lake.open)
        except Exception:  # Each library has errors of its own for a damaged file.
            self.require_sound(version, FILES)
            self._require_sound(version, self.shared_files(version))
            raise
        return model.to("spare" if gpu else "cpu")

    def about(self, version: str) -> About:
        """How a version was made, without loading it."""
        from snasa_core.models.storage import SUMMARY

        with self._reading(version, [SUMMARY]):
            summary = json.loads(self.lake.content(f"{self.folder(version)}/{SUMMARY}"))
        return About.model_validate(summary["about"])

    def seen(self, version: str) -> "Seen":
        from snasa_core.project.judging import SEEN, Seen

        with self._reading(version, [SEEN]):
            return Seen.read(self.lake, self.folder(version))

    def held_out(self, version: str) -> "pa.Table":
        from snasa_core.project.judging import HELD_OUT, read_held_out

        with self._reading(version, [HELD_OUT]):
            return read_held_out(self.lake, self.folder(version))

    def judge(self, version: str) -> "Judge":
        from snasa_core.project.judging import HELD_OUT, SEEN, Judge

        model = self.load(version, scoring=True)
        with self._reading(version, [SEEN, HELD_OUT]):
            return Judge.read(self.lake, self.folder(version), model)

    def require_sound(self, version: str, names: Iterable[str]) -> None:
        """Read these files of a version, and name one that is gone or damaged, with the way out."""
        self._require_sound(version, [f"{self.folder(version)}/{name}" for name in names])

    def shared_files(self, version: str) -> list[str]:
        """The paths of the pretrained weights that the version needs."""
        from snasa_core.models.storage import SUMMARY
        from snasa_core.project.shared_weights import needed_by

        with self._reading(version, [SUMMARY]):
            return needed_by(self.lake, self.folder(version))

    def _require_sound(self, version: str, paths: list[str]) -> None:
        faults = self.lake.examine(paths)
        if not faults:
            return
        trained = self._manifest("trained")
        newest = trained.facts["trained"]["version"] if trained else None
        if newest in (version, None):
            way_out = "The next `snasa run` trains the model again."
        else:
            way_out = (
                "An earlier version cannot be trained again. Restore the file from a backup, or "
                f"serve the newest with `snasa promote {self.name} {newest}` and then "
                f"`snasa promote {self.name} --release`."
            )
        path, fault = next(iter(faults.items()))
        raise DamagedError(f"{self.lake.locate(path)} is {fault}. {way_out}") from None

    @contextmanager
    def _reading(self, version: str, names: Iterable[str]) -> Iterator[None]:
        try:
            yield
        except Exception:  # Each library has errors of its own for a damaged file.
            self.require_sound(version, names)
            raise

    def pin(self, version: str | None) -> None:
        """Serve this version until released; None releases."""
        with self.editing() as state:
            if version is not None:
                chosen = self.resolve(version)
                if any(one.retiring for one in state.versions if one.id == chosen):
                    raise SnasaError(
                        f"Version {chosen} learned from posts that have been erased or removed, "
                        "so it cannot be chosen."
                    )
                self.load(version)  # never serve one that does not open
                state.serve(chosen)
            state.pinned = version is not None
            state.turn += 1

    def mark_retiring(self, ids: Collection[str]) -> None:
        """These versions go: at once if another is served, and otherwise as soon as one is."""
        if not ids:
            return
        with self.editing() as state:
            for version in state.versions:
                version.retiring |= version.id in ids
        for unlisted in set(ids) - {version.id for version in state.versions}:
            self.lake.remove_folder(self.folder(unlisted))
        self._retire()

    def _retire(self) -> None:
        """The list changes last, so that a kill cannot leave a folder that nothing would remove."""
        state = self.read()
        retiring = {version.id for version in state.versions if version.retiring}
        if not retiring or state.serves_retiring:
            return
        for version in retiring:
            self.lake.remove_folder(self.folder(version))
        with self.editing() as state:
            state.versions = [version for version in state.versions if version.id not in retiring]
            if state.previous in retiring:
                state.previous = None
            for role in ("best", "lowest_loss"):
                if getattr(state, role) in retiring:
                    setattr(state, role, state.promoted)

    def prune(self, spare: str) -> None:
        """Keep the newest few, the promoted one, the one before it, the best ones, and `spare`."""
        self._retire()
        with self.editing() as state:
            newest = state.versions[-self.project.config.retrain.keep_versions :]
            keep = {state.promoted, state.previous, state.best, state.lowest_loss, spare}
            old = [v for v in state.versions if v not in newest and v.id not in keep]
            state.versions = [version for version in state.versions if version not in old]
        for version in old:  # only now, so that no listed version is ever without its files
            self.lake.remove_folder(self.folder(version.id))
