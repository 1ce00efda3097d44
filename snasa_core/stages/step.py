"""A step of the lineage, how it is built, and how to tell that it is out of date."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from snasa_core.errors import SnasaError
from snasa_core.lake import Manifest, Part, fingerprint
from snasa_core.project import Project

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage:
    name: str
    version: int  # raise it when the same inputs and settings would give something else
    build: Callable[["Work"], None]
    settings: Callable[[Project, str], object] = lambda project, name: None
    partial: bool = False  # whether it can be built while some of its inputs do not exist


@dataclass(frozen=True)
class Step:
    """A stage, for one corpus, model or language."""

    area: str  # corpora, models, reports or papers
    name: str
    stage: Stage
    needs: tuple["Step", ...] = ()

    @cached_property
    def path(self) -> str:
        return f"{self.area}/{self.name}/{self.stage.name}"

    def key(self, project: Project, inputs: Mapping[str, Manifest | None]) -> str:
        given = [found.fingerprint if (found := inputs[n.path]) else None for n in self.needs]
        settings = self.stage.settings(project, self.name)
        return fingerprint([self.path, self.stage.version, settings, given])


class Work:
    """What a stage's `build` reads from and writes to."""

    def __init__(
        self, project: Project, step: Step, key: str, inputs: list[Manifest], last: Manifest | None
    ) -> None:
        self.project, self.lake, self.step, self.name = project, project.lake, step, step.name
        self.key, self.inputs, self.last = key, inputs, last
        self.tables: dict[str, list[Part]] = {}
        self.files: list[str] = []
        self.facts: dict[str, Any] = {}
        self.memo: dict[str, Any] = {}
        self._carried: dict[str, dict[str, Any]] = {}

    def read(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """A table of the first input."""
        return self.lake.read(self.inputs[0], table, columns)

    def found(self, stage: str) -> dict[str, Any]:
        """The facts of an earlier stage, as the first input has them."""
        return self.inputs[0].facts[stage]

    def carry(self, *tables: str) -> None:
        """Pass on the first input's facts, and those of these tables that it has, uncopied."""
        self._carried, stored = self.inputs[0].facts, self.inputs[0].tables
        self.tables |= {name: stored[name] for name in tables if name in stored}

    def write(self, name: str, table: pa.Table) -> None:
        self.tables[name] = [self.lake.write_part(f"{self.step.path}/{name}", table)]

    def kept(self, source: str) -> dict[str, list[Part]]:
        """The parts made from `source` last time, if they are all still there."""
        parts = self._last_by_source.get(source, {})
        whole = all(self.lake.exists(part.path) for some in parts.values() for part in some)
        return parts if whole else {}

    def parts(self, source: str, batches: Iterable[dict[str, pa.Table]]) -> dict[str, list[Part]]:
        """Write what was made from one source. `append` then makes it part of the output."""
        parts: dict[str, list[Part]] = {}
        for batch in batches:
            for name, table in batch.items():
                if len(table):
                    part = self.lake.write_part(f"{self.step.path}/{name}", table, source)
                    parts.setdefault(name, []).append(part)
        return parts

    def append(self, parts: dict[str, list[Part]]) -> None:
        for name, some in parts.items():
            self.tables.setdefault(name, []).extend(some)

    def declare(self, name: str, schema: pa.Schema) -> None:
        """See that a table built part by part exists, even with no rows."""
        if name not in self.tables:
            self.write(name, schema.empty_table())

    def manifest(self) -> Manifest:
        facts = self._carried | {self.step.stage.name: self.facts}
        paths = {name: [part.path for part in parts] for name, parts in self.tables.items()}
        return Manifest(
            step=self.step.path,
            key=self.key,
            fingerprint=fingerprint([paths, self.files, facts]),
            tables=self.tables,
            files=self.files,
            facts=facts,
            memo=self.memo,
        )

    @cached_property
    def _last_by_source(self) -> dict[str, dict[str, list[Part]]]:
        found: dict[str, dict[str, list[Part]]] = {}
        for name, parts in self.last.tables.items() if self.last else ():
            for part in parts:
                found.setdefault(part.source, {}).setdefault(name, []).append(part)
        return found


def materialize(
    project: Project, step: Step, objection: Callable[[Manifest], str | None] = lambda made: None
) -> tuple[Manifest, bool]:
    """The step's manifest, and whether it had to be built. A failure changes nothing.

    An output that `objection` faults is stored, to be looked at, but blocks every later step.
    """
    lake = project.lake
    with project.lock(step.path):
        inputs = {need.path: lake.manifest(need.path) for need in step.needs}
        missing = [path for path, manifest in inputs.items() if manifest is None]
        if missing and not step.stage.partial:
            raise SnasaError(
                f"{step.path} needs {missing[0]}, which has not been built. Materialize the "
                "earlier assets too, or use `snasa run`."
            )
        for found in inputs.values():
            if found and found.blocked:
                raise SnasaError(found.blocked)
        key, last = step.key(project, inputs), lake.manifest(step.path)
        if last and _is_current(project, last, key):
            return last, False
        log.info("%s: %s", step.name, step.stage.name)
        work = Work(project, step, key, [m for m in inputs.values() if m], last)
        start = time.process_time()
        step.stage.build(work)
        manifest = work.manifest()
        same = last if last and last.fingerprint == manifest.fingerprint else None
        manifest.seconds = same.seconds if same else round(time.process_time() - start, 2)
        manifest.blocked = objection(manifest)
        lake.commit(manifest)
        # The last generation stays, for a run that is reading it just now.
        keep = {*manifest.paths(), *(last.paths() if last else ()), f"{step.path}/manifest.json"}
        for name in lake.files(step.path):
            if f"{step.path}/{name}" not in keep:
                lake.remove(f"{step.path}/{name}")
        return manifest, True


def stored(project: Project, path: str) -> Manifest:
    if (manifest := project.lake.manifest(path)) is None:
        raise SnasaError(f"{path} has not been built yet. Use `snasa run` first.")
    return manifest


def out_of_date(project: Project, steps: Collection[Step]) -> dict[str, str]:
    """Which of `steps`, given in order, need building: by path, each with the key it would get.

    A step is out of date if its key changed, a file of it is gone, or it follows one that is out
    of date. Steps that are not given are taken as they are; one that is blocked, or was never
    built, rules out those that need it.
    """
    paths = {step.path for step in steps} | {need.path for step in steps for need in step.needs}
    stored = {path: project.lake.manifest(path) for path in paths}
    stale: dict[str, str] = {}
    for step in steps:
        available = [need.path in stale or _is_usable(stored[need.path]) for need in step.needs]
        if step.needs and not (any if step.stage.partial else all)(available):
            continue
        key, manifest = step.key(project, stored), stored[step.path]
        follows = any(need.path in stale for need in step.needs)
        if follows or manifest is None or not _is_current(project, manifest, key):
            stale[step.path] = key
    return stale


def _is_usable(manifest: Manifest | None) -> bool:
    return manifest is not None and not manifest.blocked


def _is_current(project: Project, manifest: Manifest, key: str) -> bool:
    whole = all(map(project.lake.exists, manifest.paths()))
    return manifest.key == key and whole and not manifest.blocked
