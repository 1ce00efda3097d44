"""The versions that score a model's posts: its own, and for a mixed stream those of other models.

A stream is a model whose corpora have the language `auto`. Each post goes to the project's served
model that suits it. The stream's own version takes the rest, or the ready model does until the
stream has enough labels for that version to be measured.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.engine.needs import facts_of
from snasa_core.engine.stage import Edge, Step
from snasa_core.engine.work import Work
from snasa_core.models.about import About
from snasa_core.models.model import Model
from snasa_core.models.ready.model import CLASSES, NAME, ready_model
from snasa_core.models.routing import Router, ready_name
from snasa_core.project import Project
from snasa_core.project.config import Config
from snasa_core.project.registry import Registry
from snasa_core.readers.labels import ordered
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.model.promoted import PROMOTED
from snasa_core.stages.prepare import model_libraries


@dataclass(frozen=True)
class Served:
    """One version of a project's model, or else the ready model, which has no registry."""

    name: str
    version: str
    about: About
    registry: Registry | None

    @classmethod
    def of(cls, project: Project, name: str, version: str) -> Self:
        registry = Registry(project, name)
        return cls(name, version, registry.about(version), registry)

    @property
    def classes(self) -> list[str]:
        return DATASET.facts_in(self.about.stages).classes if self.registry else CLASSES

    @property
    def is_measured(self) -> bool:
        """Whether it was scored on any held-out rows."""
        return self.about.measured

    def load(self, device: str | None = None) -> Model:
        """Without a `device`, it scores where the pipeline does."""
        if self.registry is None:
            return ready_model()
        if device is None:
            return self.registry.load(self.version, scoring=True)
        return self.registry.load(self.version).to(device)

    def unlearned(self, rows: pa.Table) -> pa.Table:
        """The rows whose labels did not train it."""
        if self.registry is None:
            return rows
        return rows.filter(~self.registry.seen(self.version).includes_labels_of(rows))


@dataclass(frozen=True)
class Lineup:
    name: str
    is_stream: bool
    members: list[Served]  # The last one takes the posts that no other suits.
    left_out: dict[str, str]  # other served models, each with the reason

    @classmethod
    def of(cls, project: Project, name: str, versions: Mapping[str, str]) -> Self:
        """`versions` has the version of each model that is served, by the model's name."""
        if not project.config.is_stream(name):
            return cls(name, False, [Served.of(project, name, versions[name])], {})
        served = {one: Served.of(project, one, version) for one, version in versions.items()}
        rest = served.pop(name, None)
        has_own_classes = rest is not None and not set(rest.classes).issubset(CLASSES)
        if rest is None or not (rest.is_measured or has_own_classes):
            rest = Served(ready_name(project.config.models), NAME, About(name=NAME), None)
        classes = rest.classes if has_own_classes else CLASSES
        members: list[Served] = []
        left_out = {}
        for other in served.values():
            if reason := _unfit(project.config, other, classes, members):
                left_out[other.name] = reason
            else:
                members.append(other)
        return cls(name, True, [*members, rest], left_out)

    @classmethod
    def given_to(cls, work: Work) -> Self:
        """That of a step which needs `served_versions`."""
        promoted = work.inputs_from(PROMOTED.name)
        versions = {name: PROMOTED.facts_in(one.facts).version for name, one in promoted.items()}
        return cls.of(work.project, work.name, versions)

    @classmethod
    def now(cls, project: Project, name: str, version: str | None = None) -> Self:
        """The promoted versions, or with `version` in place of the model's own."""
        registry = Registry(project, name)
        promoted = {
            one: Registry(project, one).read().promoted for one in _models(project.config, name)
        }
        if version or not project.config.is_stream(name):
            promoted[name] = registry.resolve(version)
        return cls.of(project, name, {one: id for one, id in promoted.items() if id})

    @property
    def rest(self) -> Served:
        return self.members[-1]

    @property
    def version(self) -> str:
        """A stream's version names those of all its members."""
        if not self.is_stream:
            return self.rest.version
        return ", ".join(
            f"{one.name} {one.version}" if one.registry else one.name for one in self.members
        )

    @property
    def classes(self) -> list[str]:
        return ordered(label for member in self.members for label in member.classes)

    def load(self, device: str | None = None) -> Model | Router:
        if not self.is_stream:
            return self.rest.load(device)
        models = {member.name: member.load(device) for member in self.members}
        return Router.with_last_resort(models, About(name=self.name, version=self.version))

    def divided(self, scored: pa.Table) -> Iterator[tuple[Served, pa.Table]]:
        """Each member, with the rows that it scored."""
        if not self.is_stream:
            yield self.rest, scored
            return
        for member in self.members:
            yield member, scored.filter(pc.field("model") == member.name)


def served_versions(config: Config, name: str, earlier: Sequence[Step]) -> list[Edge]:
    """What a stage needs for a lineup. A stream is scored with whichever models are there."""
    edges = facts_of(PROMOTED, _models)(config, name, earlier)
    return [replace(edge, optional=config.is_stream(name)) for edge in edges]


def scoring_libraries(project: Project, name: str) -> dict[str, str | None]:
    """A stream also depends on the word lists and weights that come with each release."""
    libraries = dict(model_libraries(project, name))
    if project.config.is_stream(name):
        libraries["snasa"] = metadata.version("snasa")
    return libraries


def _models(config: Config, name: str) -> list[str]:
    """The models that may score the posts of this one."""
    if not config.is_stream(name):
        return [name]
    in_use = filter(config.is_in_use, config.teachers_first)
    return [*(other for other in in_use if not config.is_stream(other)), name]


def _unfit(config: Config, model: Served, classes: list[str], taken: list[Served]) -> str | None:
    """Why a model does not score a stream with these classes, or None if it does."""
    if not set(model.classes).issubset(classes):
        return f"its classes are not among {', '.join(classes)}"
    if not model.is_measured:
        return "it has too few labels to be measured"
    corpora = set(config.models[model.name].corpora)
    for other in taken:
        if set(config.models[other.name].corpora) == corpora:
            return f"{other.name} has the same corpora"
    return None
