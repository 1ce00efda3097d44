"""Notice that a corpus's settings have changed since a run began.

A run keeps the settings that it began with. It must not read files that were added since, because
it would read them without their options.
"""

import json
from contextlib import suppress

from snasa_core.base.errors import SnasaError
from snasa_core.project import Project
from snasa_core.project.lake import fingerprint


def reading_settings(project: Project, name: str) -> object:
    """All the settings that decide which of a corpus's files are read, and how."""
    keys = {"read", "files", "superseded", "max_rejected"}
    corpus = project.corpus(name)
    if corpus.formerly:
        keys.add("formerly")
    return corpus.model_dump(include=keys)


def note_change(before: Project, after: Project, name: str) -> None:
    """A worker cannot see the launcher's `snasa.toml`, so the lake tells it what is outdated."""
    if after.config.deployment.workers and name in before.config.corpora:
        outdated = {*_noted_as_outdated(after, name), _settings_hash(before, name)} - {
            _settings_hash(after, name)
        }
        after.lake.write(_notes_path(name), json.dumps(sorted(outdated)).encode())


def is_outdated(project: Project, name: str) -> bool:
    if project.config.deployment.workers:
        return _settings_hash(project, name) in _noted_as_outdated(project, name)
    now = Project.open(project.root)
    return name not in now.config.corpora or _settings_hash(now, name) != _settings_hash(
        project, name
    )


def require_current(project: Project, name: str) -> None:
    """Call it after reading the inbox's manifest: `add` stores the options before the files."""
    if not is_outdated(project, name):
        return
    message = f"The settings of corpus {name} changed after this run began. Run again."
    if project.config.deployment.workers:
        notes = project.lake.locate(_notes_path(name))
        message += f" If you went back to earlier settings on purpose, delete {notes}."
    raise SnasaError(message)


def _settings_hash(project: Project, name: str) -> str:
    return fingerprint(reading_settings(project, name))


def _notes_path(name: str) -> str:
    return f"corpora/{name}/outdated.json"


def _noted_as_outdated(project: Project, name: str) -> list[str]:
    lake = project.lake
    if lake.exists(_notes_path(name)):
        # The notes concern only runs that are under way, so damaged ones are not worth a stop.
        with suppress(ValueError):
            return json.loads(lake.content(_notes_path(name)))
    return []
