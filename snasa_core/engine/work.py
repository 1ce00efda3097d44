"""A step of the lineage, and what its stage reads from and writes to."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from snasa_core.base.progress import progress
from snasa_core.project import Project
from snasa_core.project.lake import Manifest, Part, fingerprint
from snasa_core.settings import libraries

Jobs = dict[str, Callable[[], dict[str, list[Part]]]]  # by the source that each makes parts of


@dataclass(frozen=True)
class Stage:
    name: str
    version: int  # raise it when the same inputs and settings would give something else
    build: Callable[["Work"], None]
    settings: Callable[[Project, str], object] = lambda project, name: None
    partial: bool = False  # whether it can be built while some of its inputs do not exist
    jobs: Callable[["Work"], Jobs] = lambda work: {}  # the work that other workers can share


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
        return fingerprint(
            [self.path, self.stage.version, settings, self.libraries(project), given]
        )

    def libraries(self, project: Project) -> dict[str, str | None]:
        """The versions of the libraries that its output depends on."""
        if self.stage.name == "raw":
            return libraries.for_reading()
        if self.stage.name in ("clean", "dataset"):
            return libraries.for_text()
        if self.area == "models" and self.stage.name != "promoted":
            return libraries.for_model(project.model(self.name))
        return {}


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
        self.shared: dict[str, dict[str, list[Part]]] = {}  # parts made ahead, by source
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
        """The parts already made from `source`, if they are all still there."""
        ahead = self.shared.get(source)
        parts = ahead or self._last_by_source.get(source, {})
        paths = [part.path for some in parts.values() for part in some]
        return parts if (not ahead and self._last_is_whole) or self.lake.has_all(paths) else {}

    def parts(self, source: str, batches: Iterable[dict[str, pa.Table]]) -> dict[str, list[Part]]:
        """Write what was made from one source. `append` then makes it part of the output."""
        parts: dict[str, list[Part]] = {}
        for batch in batches:
            for name, table in batch.items():
                if len(table):
                    part = self.lake.write_part(f"{self.step.path}/{name}", table, source)
                    parts.setdefault(name, []).append(part)
        return parts

    def do_jobs(self, doing: str) -> None:
        for source, make in progress(self.jobs.items(), doing):
            self.append(self.kept(source) or make())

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
    def jobs(self) -> Jobs:
        return self.step.stage.jobs(self)

    @cached_property
    def _last_is_whole(self) -> bool:
        return self.last is None or self.lake.has_all(self.last.paths())

    @cached_property
    def _last_by_source(self) -> dict[str, dict[str, list[Part]]]:
        found: dict[str, dict[str, list[Part]]] = {}
        for name, parts in self.last.tables.items() if self.last else ():
            for part in parts:
                found.setdefault(part.source, {}).setdefault(name, []).append(part)
        return found
