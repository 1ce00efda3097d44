"""`snasa remove`, and what becomes of a corpus or model that was taken out of `snasa.toml`."""

import logging
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError, choices
from snasa_core.base.files import sha256
from snasa_core.project import Project, shared_weights
from snasa_core.project.config import Config
from snasa_core.project.failures import clear_failures
from snasa_core.project.lake import Lake
from snasa_core.project.registry import Registry, note_undeclared
from snasa_core.readers.options import Source
from snasa_core.stages import graph
from snasa_core.stages.corpus.inbox import INBOX, inbox_path
from snasa_core.stages.publish import papers
from snasa_core.workflows.forgetting import tables
from snasa_core.workflows.removed import move_out

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Removal:
    corpus: str | None
    files: list[str]  # of its inbox
    models: list[str]  # those that go
    shrinking: list[str]  # those that also have other corpora, and learn again from these

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.corpus, *self.models])))


def undeclared(project: Project, area: Literal["corpora", "models"]) -> list[str]:
    """The corpora or models that the lake has, and `snasa.toml` no longer does."""
    declared = getattr(project.config, area)
    return [name for name in project.lake.folders(area) if name not in declared]


def plan(project: Project, name: str, only_model: bool = False) -> Removal:
    """A name stands for both its corpus and its model. Nothing changes."""
    config = project.config
    lake = project.lake
    known_models = [*config.models, *undeclared(project, "models")]
    known_corpora = [*config.corpora, *undeclared(project, "corpora"), *lake.folders("inbox")]
    known = known_models if only_model else list(dict.fromkeys(known_corpora + known_models))
    if name not in known:
        what = "model" if only_model else "corpus or model"
        raise SnasaError(f"There is no {what} {name!r}. {choices(name, known)}.")

    corpus = name if name in known_corpora and not only_model else None
    models = {name}.intersection(known_models)
    if corpus and corpus not in config.corpora:
        # The leftovers of a corpus must not take with them a model that has moved on to another.
        models -= config.models.keys()
    models |= {other for other, model in config.models.items() if model.corpora == [corpus]}
    models |= {other for other, model in config.models.items() if model.teacher in models}
    using = [other for other, one in config.models.items() if corpus in one.corpora + one.helpers]
    return Removal(
        corpus=corpus,
        files=list(lake.files(inbox_path(corpus))) if corpus else [],
        models=sorted(models),
        shrinking=[other for other in using if other not in models],
    )


def remove(project: Project, removal: Removal) -> str | None:
    """Carry it out, and give the folder that the inbox's files went to, if there were any.

    The settings change early. If this is killed after that, what is left is undeclared: it is not
    served, and removing it again finishes the work.
    """
    lake = project.lake
    corpus = removal.corpus
    for name in removal.shrinking:
        registry = Registry(project, name)
        versions = registry.read().versions
        registry.mark_retiring(
            [one.id for one in versions if any(file["corpus"] == corpus for file in one.inputs)]
        )
    for name in removal.models:
        note_undeclared(project, name)
    with project.editing() as document:
        _undeclare(document, project.config, removal)
    # A build that is under way would store its output after the deletion.
    for step in graph.steps(project.config):
        if step.name in removal.names + removal.shrinking:
            with project.lock(step.path):
                pass

    for name in removal.shrinking:
        _drop_rows_of_corpus(lake, name, str(corpus))
    for name in removal.models:
        _delete_model(project, name)
    shared_weights.remove_unneeded(project)
    folder = None
    if corpus:
        with project.lock("adding"):
            files = list(lake.files(inbox_path(corpus)))
            if files:
                folder = move_out(lake, corpus, files, project.config.corpora.get(corpus))
            lake.remove_folder(inbox_path(corpus))
        lake.remove_folder(f"corpora/{corpus}")
        clear_failures(project, f"corpora/{corpus}")
    tables.drop_pages(lake)
    set_aside_undeclared(Project.open(project.root))
    return folder


def _undeclare(document: dict, config: Config, removal: Removal) -> None:
    for name in config.models.keys() & removal.models:
        del document["models"][name]
    if removal.corpus in config.corpora:
        del document["corpora"][removal.corpus]
    for name in removal.shrinking:
        for key in ("corpora", "helpers"):
            if removal.corpus in getattr(config.models[name], key):
                document["models"][name][key].remove(removal.corpus)


def _drop_rows_of_corpus(lake: Lake, model: str, corpus: str) -> None:
    def of_corpus(rows: pa.Table) -> np.ndarray:
        if "corpus" not in rows.column_names:
            return np.zeros(len(rows), bool)
        return pc.equal(rows["corpus"], corpus).fill_null(False).to_numpy()

    tables.drop_what_was_fitted(lake, model)
    paths = {path for path, _ in tables.tables_with_texts(lake, f"models/{model}")}
    tables.scrub(lake, paths, of_corpus)


def _delete_model(project: Project, name: str) -> None:
    """The list of versions goes last, since a missing one is put together from the rest."""
    for entry in project.lake.folders(f"models/{name}"):
        project.lake.remove_folder(f"models/{name}/{entry}")
    project.lake.remove_folder(f"models/{name}")
    clear_failures(project, f"models/{name}")


def set_aside_undeclared(project: Project) -> None:
    """Delete the pages of what is no longer declared, and note which models are not."""
    lake = project.lake
    for name in undeclared(project, "models"):
        note_undeclared(project, name)
    steps = {step.path for step in graph.steps(project.config)}
    tables.drop_pages(lake, spare=steps)
    for owner in lake.folders(papers.PAGE.area):
        step = papers.PAGE.path(owner)
        page = lake.manifest(step) if step not in steps else None
        for path in page.files if page else ():
            lake.remove(path)


def was_another_corpus(project: Project, name: str, sources: list[Source]) -> bool:
    """Whether new data comes under the name of an undeclared corpus.

    If one of the files was in that corpus, it is the same corpus again, and keeps all that it had.
    """
    inbox = INBOX.stored(project.lake, name)
    if name in project.config.corpora or not sources or inbox is None:
        return False
    earlier = {known["sha256"] for known in inbox.memo.values()}
    return earlier.isdisjoint(sha256(source.path) for source in sources)


def free_name(project: Project, name: str) -> None:
    """Clear what an undeclared corpus has left."""
    lake = project.lake
    inbox = INBOX.stored(lake, name)
    known = inbox.memo if inbox else {}
    message = f"{name} was the name of another corpus, whose tables are now deleted."
    if files := [file for file in lake.files(inbox_path(name)) if file in known]:
        message += f" Its files are in {lake.locate(move_out(lake, name, files, None))}."
    if name not in project.config.models:
        _delete_model(project, name)
    lake.remove_folder(f"corpora/{name}")
    log.info(message)
