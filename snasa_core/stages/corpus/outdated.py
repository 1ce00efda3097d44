"""A run keeps the settings that it began with, so it must not read files that were added since."""

import json

from snasa_core.base.errors import SnasaError
from snasa_core.project import Project
from snasa_core.project.lake import fingerprint


def reading_settings(project: Project, name: str) -> object:
    """All the settings that decide which of a corpus's files are read, and how."""
    keys = {"read", "files", "superseded", "max_rejected"}
    return project.corpus(name).model_dump(include=keys)


def note_change(before: Project, after: Project, name: str) -> None:
    """A worker cannot see the launcher's `snasa.toml`, so the lake tells it what is outdated."""
    if after.config.deployment.workers and name in before.config.corpora:
        marks = {*_noted(after, name), _mark(before, name)} - {_mark(after, name)}
        after.lake.write(_notes(name), json.dumps(sorted(marks)).encode())


def is_outdated(project: Project, name: str) -> bool:
    if project.config.deployment.workers:
        return _mark(project, name) in _noted(project, name)
    now = Project.open(project.root)
    return name not in now.config.corpora or _mark(now, name) != _mark(project, name)


def require_current(project: Project, name: str) -> None:
    """Call it after reading the inbox's manifest: `add` stores the options before the files."""
    if not is_outdated(project, name):
        return
    message = f"The settings of corpus {name} changed after this run began. Run again."
    if project.config.deployment.workers:
        notes = project.lake.locate(_notes(name))
        message += f" If you went back to earlier settings on purpose, delete {notes}."
    raise SnasaError(message)


def _mark(project: Project, name: str) -> str:
    return fingerprint(reading_settings(project, name))


def _notes(name: str) -> str:
    return f"corpora/{name}/outdated.json"


def _noted(project: Project, name: str) -> list[str]:
    lake = project.lake
    return json.loads(lake.content(_notes(name))) if lake.exists(_notes(name)) else []
