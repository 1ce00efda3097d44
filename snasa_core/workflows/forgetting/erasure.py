"""Carry out a plan to forget posts.

The journal is written first and deleted last, and no step is built while it exists. All that lies
between can be done again, so an erasure that was killed is finished by starting it once more.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from snasa_core.base.errors import SnasaError
from snasa_core.base.files import sha256, write_atomically
from snasa_core.data.cutting.rows import Cut
from snasa_core.engine.stage import Step
from snasa_core.project import Project
from snasa_core.project.failures import clear_failures
from snasa_core.project.forgotten import JOURNAL, UNFINISHED, add_request, is_erasing
from snasa_core.project.lake import Lake
from snasa_core.project.registry import Registry
from snasa_core.stages import graph
from snasa_core.stages.corpus import superseded
from snasa_core.stages.corpus.outdated import note_change
from snasa_core.stages.corpus.raw import RAW
from snasa_core.workflows.forgetting import tables
from snasa_core.workflows.forgetting.files import (
    FOLDERS,
    UserFile,
    cut_all,
    search_project_folder,
    user_files,
)
from snasa_core.workflows.forgetting.plan import Journal, Rewrite, require_no_faults

_STAGED = f"{UNFINISHED}/files"
_STATE = "The erasure is not finished, and nothing will run until it is."


def erase(project: Project, journal: Journal | None, erase_history: Callable[[], None]) -> set[str]:
    """Erase the journal's posts, or without one finish what was begun.

    Gives the names of the corpora and models that are now out of date.
    """
    lake = project.lake
    with project.lock(UNFINISHED):
        if journal is not None and is_erasing(lake):
            raise SnasaError("Another erasure was stopped just now. Use this command again.")
        journal = journal or lake.load(JOURNAL, Journal, "Delete it, and forget the posts again.")
        if journal is None:
            return set()
        _save(lake, journal)
        if journal.request:
            add_request(lake, journal.request)
        project = Project.open(project.root)
        # A build that began before the journal was written may still store the posts.
        for step in graph.steps(project.config):
            with project.lock(step.path):
                pass
        with project.lock("adding"):
            _erase_from_files(project, journal)
        _erase_from_tables(project, journal)
        clear_failures(project)
        erase_history()
        lake.remove_folder(UNFINISHED)
    return journal.corpora | journal.models


def retiring_models(project: Project) -> set[str]:
    """The models that still serve a version which learned from what has been erased."""
    return {
        name for name in project.config.models if Registry(project, name).read().serves_retiring
    }


def steps_to_rebuild(project: Project, names: set[str]) -> list[Step]:
    """Those of these corpora and models, of the models that use them, and all the reports."""
    steps = graph.steps(project.config)
    own = {step.path for step in steps if step.name in names}
    following = graph.following(steps, own)
    of_models = {step.path for step in following if step.stage.area in ("corpora", "models")}
    needed = graph.needed_for(steps, of_models)
    return [step for step in steps if step in needed or step.stage.area == "reports"]


def _save(lake: Lake, journal: Journal) -> None:
    lake.write(JOURNAL, journal.model_dump_json().encode())


def _erase_from_files(project: Project, journal: Journal) -> None:
    lake = project.lake
    _put_in_place(project, journal)
    files = [file for file in user_files(project) if file.state not in journal.untouched]
    with tempfile.TemporaryDirectory() as scratch:
        cuts, faults = cut_all(project, files, journal.target, Path(scratch))
        require_no_faults(faults, _STATE)
        # A file of texts and its file of labels must change together, so all are stored first.
        for file, found in cuts.items():
            journal.note_texts(found.removed)
            journal.files.add(file.path)
            journal.rewrites += _stage(project, file, found)
        _save(lake, journal)
        _put_in_place(project, journal)
        journal.rewrites = []
        _save(lake, journal)
        lake.remove_folder(_STAGED)

        sheets, _, faults = search_project_folder(project, journal.target, Path(scratch))
        require_no_faults(faults, _STATE)
        for path, found in sheets.items():
            with found.path.open("rb") as content:
                write_atomically(path.resolve(), content)
    for folder in FOLDERS:
        tables.drop_half_written(lake, folder)


def _stage(project: Project, file: UserFile, found: Cut) -> list[Rewrite]:
    lake = project.lake
    contents = {file.path: None if found.is_spent else found.path}
    if file.labels and found.labels:
        contents[file.labels] = found.labels
    elif file.labels and found.is_spent:
        labelled = [other for other in user_files(project) if other.labels == file.labels]
        if len(labelled) == 1:
            contents[file.labels] = None
    rewrites = []
    for path, content in contents.items():
        new = sha256(content) if content else None
        if content:
            lake.write(f"{_STAGED}/{new}", content)
        rewrites.append(Rewrite(path=path, old=_digest(lake, path), new=new))
    return rewrites


def _put_in_place(project: Project, journal: Journal) -> None:
    """Replace each file that still has its old content."""
    lake = project.lake
    for rewrite in journal.rewrites:
        folder, corpus, *rest = rewrite.path.split("/")
        if folder == "inbox" and corpus in project.config.corpora:
            journal.corpora.add(corpus)
            _carry_over_settings(project, corpus, "/".join(rest), rewrite)
        if _digest(lake, rewrite.path) != rewrite.old:
            continue
        if rewrite.new is None:
            lake.remove(rewrite.path)
        else:
            with lake.local(f"{_STAGED}/{rewrite.new}") as content:
                lake.write(rewrite.path, content)


def _carry_over_settings(project: Project, name: str, file: str, rewrite: Rewrite) -> None:
    """A file is superseded or accepted by its content, and must stay so with its new content."""
    before = Project.open(project.root)
    corpus = before.corpus(name)
    raw = RAW.stored(project.lake, name)
    flagged = superseded.flagged_contents(project.lake, corpus, raw, {file: rewrite.old})
    is_superseded = rewrite.old in (*corpus.superseded, *flagged.values())
    if not is_superseded and file not in corpus.files:
        return
    with project.editing() as document:
        table = document["corpora"][name]
        if is_superseded and rewrite.new and rewrite.new not in corpus.superseded:
            table["superseded"] = [*corpus.superseded, rewrite.new]
        if file in corpus.files and rewrite.new is None:
            del table["files"][file]
        for key in ("accepted", "restored"):
            if rewrite.new and getattr(corpus.file(file), key) == rewrite.old:
                table["files"][file][key] = rewrite.new
    note_change(before, Project.open(project.root), name)


def _digest(lake: Lake, path: str) -> str:
    if not lake.exists(path):
        return ""
    with lake.local(path) as copy:
        return sha256(copy)


def _erase_from_tables(project: Project, journal: Journal) -> None:
    lake = project.lake
    traces = tables.find_traces(lake, journal.target, journal.files)
    journal.corpora |= traces.corpora
    journal.models |= traces.models
    # What is recorded here could not be found out again once the tables are scrubbed.
    _save(lake, journal)
    for name in journal.models:
        if name not in project.config.models:
            lake.remove_folder(f"models/{name}")
            continue
        registry = Registry(project, name)
        own = [folder for folder in traces.versions if folder.startswith(registry.folder(""))]
        registry.mark_retiring([folder.rpartition("/")[2] for folder in own])
        tables.drop_what_was_fitted(lake, name)
    tables.scrub(lake, traces.files, partial(tables.doomed_rows, target=journal.target))
    tables.drop_pages(lake)
    for area in tables.AREAS:
        tables.drop_half_written(lake, area)
