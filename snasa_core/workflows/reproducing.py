"""`snasa reproduce`: put the corpora and models of the papers' tables into a project."""

from pathlib import Path

from snasa_core.base.errors import SnasaError, choices
from snasa_core.papers.experiments import PREFIX, TABLES
from snasa_core.project import Project, section
from snasa_core.project.config import ModelConfig
from snasa_core.stages.corpus.inbox import inbox_path
from snasa_core.workflows.adding import fetch


def declare(project: Project, names: list[str], mirror: Path | None) -> list[str]:
    """Declare what these tables need, and give the credit and terms of each fetched corpus.

    What the project already has stays as it is, so a user's changes are kept.
    """
    for name in names:
        if name not in TABLES:
            raise SnasaError(f"There is no table {name!r}. {choices(name, TABLES)}.")
    tables = [TABLES[name] for name in names]
    experiments = [experiment for table in tables for experiment in table.experiments]
    # A missing package is reported before anything is downloaded.
    for experiment in experiments:
        default = ModelConfig(**experiment.declaration)
        project.config.models.get(experiment.name, default).require_extras()

    lines = []
    for entry in dict.fromkeys(entry for table in tables for entry in table.corpora):
        corpus = PREFIX + entry
        is_there = corpus in project.config.corpora and project.lake.files(inbox_path(corpus))
        if not is_there:
            *_, credit, terms = fetch(project, entry, mirror, model=None, name=corpus)
            lines += [credit, terms]

    with project.editing() as document:
        for experiment in experiments:
            if experiment.name not in section(document, "models"):
                section(document, "models", experiment.name).update(experiment.declaration)
        wanted = {*names, *project.config.reproduce.tables}
        section(document, "reproduce")["tables"] = [name for name in TABLES if name in wanted]
    return lines
