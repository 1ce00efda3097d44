"""What a stage's `build` reads from and writes to, and the output as its checks see it."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from snasa_core.base.errors import SnasaError
from snasa_core.base.progress import progress
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Manifest, Part, fingerprint

type Parts = dict[str, list[Part]]  # by table
type Jobs = dict[str, Callable[[], Parts]]  # by the key of the source that each makes parts of


@dataclass(frozen=True)
class Output:
    """A step's output, beside the inputs that it was built from."""

    project: Project
    name: str  # of the corpus, model or language
    manifest: Manifest
    inputs: list[Manifest]

    def read(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """One of its own tables, or else one of its inputs'."""
        source = next(one for one in (self.manifest, *self.inputs) if table in one.tables)
        return self.project.lake.read(source, table, columns)


@dataclass(kw_only=True)
class Work:
    """One build of a step. Its inputs show only what the stage has declared that it needs."""

    project: Project
    name: str  # of the corpus, model or language
    path: str  # the step's folder in the lake
    rules: str  # a hash of the stage's version and libraries, for the keys of its sources
    inputs: list[Manifest]
    last: Manifest | None  # the step's previous output
    schemas: Mapping[str, pa.Schema | None]
    find_jobs: Callable[["Work"], Jobs]

    # `build` fills these in.
    tables: Parts = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    memo: dict[str, Any] = field(default_factory=dict)  # notes for the next build
    carried: dict[str, dict[str, Any]] = field(default_factory=dict)  # facts that it passes on
    shared: dict[str, Parts] = field(default_factory=dict)  # made by other workers, by source

    @property
    def lake(self) -> Lake:
        return self.project.lake

    @property
    def facts(self) -> dict[str, dict[str, Any]]:
        """The facts of its inputs, by stage."""
        return {stage: facts for one in self.inputs for stage, facts in one.facts.items()}

    def inputs_from(self, stage: str) -> dict[str, Manifest]:
        """The outputs of one stage, by the corpus, model or language that each belongs to."""
        return {one.owner: one for one in self.inputs if one.stage == stage}

    def source_of(self, table: str) -> Manifest:
        for one in self.inputs:
            if table in one.tables:
                return one
        raise SnasaError(
            f"{self.path} reads the table {table}, which none of its inputs has. Materialize the "
            "earlier assets too, or use `snasa run`."
        )

    def read(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """A table of its inputs."""
        return self.lake.read(self.source_of(table), table, columns)

    def read_own(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """A table that it has written."""
        return pa.concat_tables(self.lake.read_part(part, columns) for part in self.tables[table])

    def write(self, name: str, rows: pa.Table | list[dict[str, Any]]) -> None:
        if isinstance(rows, list):
            rows = pa.Table.from_pylist(rows, self.schemas[name])
        self.tables[name] = [self.write_part(name, rows)]

    def write_part(self, name: str, rows: pa.Table, source: str = "") -> Part:
        schema = self.schemas[name]
        if schema is not None and rows.column_names != schema.names:
            raise TypeError(f"{self.path} declares {schema.names} for {name}: {rows.column_names}")
        return self.lake.write_part(f"{self.path}/{name}", rows, source)

    def write_parts(self, source: str, batches: Iterable[dict[str, pa.Table]]) -> Parts:
        """Write what was made from one source. `append` then makes it part of the output."""
        parts: Parts = {}
        for batch in batches:
            for name, rows in batch.items():
                if len(rows):
                    parts.setdefault(name, []).append(self.write_part(name, rows, source))
        return parts

    def kept(self, source: str) -> Parts:
        """The parts already made from `source`, if they are all still there and sound."""
        if parts := self.shared.get(source):
            return parts if self.lake.has_all(_paths(parts)) else {}
        parts = self._last_by_source.get(source, {})
        return parts if self._usable_of_last.issuperset(_paths(parts)) else {}

    def append(self, parts: Parts) -> None:
        for name, some in parts.items():
            self.tables.setdefault(name, []).extend(some)

    def ensure(self, *names: str) -> None:
        """See that tables built part by part exist, even with no rows."""
        for name in names:
            if name not in self.tables:
                self.write(name, [])

    @cached_property
    def jobs(self) -> Jobs:
        return self.find_jobs(self)

    def do_jobs(self, doing: str) -> None:
        for source, make in progress(self.jobs.items(), doing):
            self.append(self.kept(source) or make())

    def manifest(self, key: str, stage: str, facts: BaseModel) -> Manifest:
        # The facts go through JSON, so that they are hashed as they will be read back.
        every = self.carried | {stage: json.loads(facts.model_dump_json())}
        paths = {name: [part.path for part in parts] for name, parts in self.tables.items()}
        return Manifest(
            step=self.path,
            key=key,
            fingerprint=fingerprint([paths, self.files, every]),
            tables=self.tables,
            files=self.files,
            file_sizes=self.lake.sizes(self.files),
            facts=every,
            memo=self.memo,
        )

    @cached_property
    def _usable_of_last(self) -> set[str]:
        return set(self.lake.sizes(self.last.paths())) if self.last else set()

    @cached_property
    def _last_by_source(self) -> dict[str, Parts]:
        found: dict[str, Parts] = {}
        for name, parts in self.last.tables.items() if self.last else ():
            for part in parts:
                found.setdefault(part.source, {}).setdefault(name, []).append(part)
        return found


def _paths(parts: Parts) -> list[str]:
    return [part.path for some in parts.values() for part in some]
