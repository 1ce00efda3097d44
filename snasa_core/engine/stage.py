"""The declaration of a stage, and a step: that stage for one corpus, model or language.

The graph, each step's key, a model's version id, the queues and the jobs' selections all follow
from these declarations. No other list says what a stage is.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import pyarrow as pa
from pydantic import BaseModel

from snasa_core.base.errors import NotBuiltError
from snasa_core.engine.work import Jobs, Output, Work
from snasa_core.project import Project
from snasa_core.project.config import Config
from snasa_core.project.lake import Lake, Manifest, fingerprint

type Area = Literal["corpora", "models", "reports", "papers"]
type Queue = Literal["cpu", "gpu"]
QUEUES: tuple[Queue, ...] = ("cpu", "gpu")
# A claim about an output. It gives what is wrong, or None. Its docstring describes it to users.
type Check = Callable[[Output], str | None]
# Finds a step's inputs among the steps before it, given the settings and the step's owner.
type Need = Callable[[Config, str, Sequence["Step"]], list["Edge"]]


class NoFacts(BaseModel):
    """The facts of a stage that only writes tables or files."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Stage[Facts: BaseModel]:
    name: str
    area: Area  # what owns its steps, and their folder in the lake
    version: int  # raise it when the same inputs and settings would give something else
    description: str  # for users: what one row of its main table is
    build: Callable[[Work], Facts]

    # What it reads. It runs again only when one of these changes, so `settings` must hold every
    # setting that `build` uses. Of earlier steps, `build` is shown only what `needs` names.
    needs: Sequence[Need] = ()
    settings: Callable[[Project, str], object] = lambda project, name: None
    libraries: Callable[[Project, str], Mapping[str, str | None]] = lambda project, name: {}

    # What it gives. The first table is the main one. None is for columns that depend on the data.
    tables: Mapping[str, pa.Schema | None] = field(default_factory=dict)
    facts: type[Facts]
    for_training: Sequence[str] = ()  # those of its tables that a model learns from
    blocking: Sequence[Check] = ()  # if one fails, no later step may use the output

    # When and where it runs.
    applies: Callable[[Config, str], bool] = lambda config, name: True
    on_arrival: bool = False  # it runs for every new file, so it must fit nothing
    partial: bool = False  # it can be built while some of its inputs do not exist
    local: bool = False  # its settings include files in the project's folder
    queue: Queue = "cpu"
    jobs: Callable[[Work], Jobs] = lambda work: {}  # the work that other workers can share

    def path(self, owner: str) -> str:
        return f"{self.area}/{owner}/{self.name}"

    def stored(self, lake: Lake, owner: str) -> Manifest | None:
        return lake.manifest(self.path(owner))

    def required(self, lake: Lake, owner: str) -> Manifest:
        manifest = self.stored(lake, owner)
        if manifest is None:
            raise NotBuiltError(f"{self.path(owner)} has not been built yet.")
        return manifest

    def facts_in(self, facts: Mapping[str, Mapping[str, Any]]) -> Facts:
        """Its own, from facts by stage as a manifest, a `Work` or a model's `about` has them."""
        return self.facts.model_validate(facts[self.name])


@dataclass(frozen=True)
class Edge:
    """What a step reads of an earlier one."""

    step: "Step"
    tables: Sequence[str]
    facts: bool  # whether it also reads the facts, and any files that they point to
    optional: bool = False  # whether the step can be built while the earlier one does not exist

    def view(self, manifest: Manifest) -> Manifest:
        """The manifest without all that is not read."""
        tables = {name: manifest.tables[name] for name in self.tables if name in manifest.tables}
        hidden: dict[str, Any] = {} if self.facts else {"facts": {}, "files": []}
        return manifest.model_copy(update={"tables": tables, "memo": {}} | hidden)


@dataclass(frozen=True, eq=False)
class Step:
    stage: Stage
    name: str  # of its owner: a corpus, a model, a language or a paper's table
    edges: Sequence[Edge] = field(default=(), repr=False)

    @cached_property
    def path(self) -> str:
        return self.stage.path(self.name)

    @cached_property
    def needs(self) -> list["Step"]:
        return list(dict.fromkeys(edge.step for edge in self.edges))

    @cached_property
    def required(self) -> list["Step"]:
        """Those of its needs that it cannot be built without."""
        return [edge.step for edge in self.edges if not (edge.optional or self.stage.partial)]

    @property
    def partial(self) -> bool:
        return self.stage.partial or any(edge.optional for edge in self.edges)

    def inputs(self, stored: Mapping[str, Manifest | None]) -> list[Manifest]:
        """What it may read of the stored manifests, which are given by path."""
        found = ((edge, stored[edge.step.path]) for edge in self.edges)
        return [edge.view(manifest) for edge, manifest in found if manifest]

    def rules(self, project: Project) -> str:
        """A hash of the code and libraries that it is built with."""
        return fingerprint([self.stage.version, self.stage.libraries(project, self.name)])

    def key(self, project: Project, stored: Mapping[str, Manifest | None]) -> str:
        """A hash of all that its output depends on."""
        read = [[one.step, sorted(one.paths()), one.facts] for one in self.inputs(stored)]
        settings = self.stage.settings(project, self.name)
        return fingerprint([self.path, self.rules(project), settings, read])
