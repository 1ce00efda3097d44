"""Put the corpora and models of some tables into a project."""

from pathlib import Path

from snasa_core.base.errors import SnasaError, choices
from snasa_core.papers.experiments import PREFIX, TABLES
from snasa_core.project import Project, section
from snasa_core.project.config import ModelConfig
from snasa_core.workflows.adding import fetch


def declare(project: Project, names: list[str], mirror: Path | None) -> list[str]:
    """What is there already stays as it is, so a user's changes hold. Gives lines to print."""
    for name in set(names) - TABLES.keys():
        raise SnasaError(f"There is no table {name!r}. {choices(name, TABLES)}.")
    tables, lines = [TABLES[name] for name in names], []
    for one in (one for table in tables for one in table.experiments):
        project.config.models.get(one.name, ModelConfig(**one.declaration)).require_extras()
    for corpus in dict.fromkeys(corpus for table in tables for corpus in table.corpora):
        if PREFIX + corpus not in project.config.corpora or not project.lake.files(
            f"inbox/{PREFIX}{corpus}"
        ):
            lines += fetch(project, corpus, mirror, None, PREFIX + corpus)[-2:]
    with project.editing() as document:
        for experiment in (one for table in tables for one in table.experiments):
            if experiment.name not in section(document, "models"):
                section(document, "models", experiment.name).update(experiment.declaration)
        wanted = {*names, *project.config.reproduce.tables}
        section(document, "reproduce")["tables"] = [name for name in TABLES if name in wanted]
    return lines
