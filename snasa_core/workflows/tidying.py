"""Removing what nothing will read again. Do so only while no run is under way."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from snasa_core.base.files import is_temporary
from snasa_core.models.storage import FILES
from snasa_core.project import Project, shared_weights
from snasa_core.project.registry import Registry
from snasa_core.stages import graph
from snasa_core.stages.model.trained import TRAINED

# A temporary file that nobody has written to for so long was left by a process that was killed.
ABANDONED_SECONDS = 3600
log = logging.getLogger(__name__)


def tidy(project: Project) -> None:
    """Remove stray temporary files, and what the declared models no longer have.

    A corpus or model that is no longer declared is left alone. Its files go with `snasa remove`.
    """
    _remove_temporary_files(project)
    all_steps = {step.path for step in graph.steps(project.config)}
    for name in project.config.models:
        folders = {file.partition("/")[0] for file in project.lake.files(f"models/{name}")}
        for stage in graph.model_stages():
            if stage.name in folders and stage.path(name) not in all_steps:
                _remove_stage(project, stage.path(name))
        _remove_broken_versions(project, name)
    shared_weights.remove_unneeded(project)


def _remove_temporary_files(project: Project) -> None:
    beside_settings = list(project.root.glob(".*.tmp"))
    below = [project.state]
    # An object store has none, because its uploads appear whole.
    if "://" not in project.lake.locate(""):
        below.append(Path(project.lake.locate("")))
    for file in [*beside_settings, *(file for folder in below for file in folder.rglob(".*.tmp"))]:
        with suppress(FileNotFoundError):
            is_ours = is_temporary(file.name) and file.is_file()
            if is_ours and time.time() - file.stat().st_mtime > ABANDONED_SECONDS:
                file.unlink()


def _remove_stage(project: Project, path: str) -> None:
    with project.lock_if_free(path) as locked:
        if locked:
            # The manifest goes first, so that a kill leaves none that names missing parts.
            project.lake.remove(f"{path}/manifest.json")
            project.lake.remove_folder(path)
            log.info("Removed %s, a stage that the model no longer has.", path)


def _remove_broken_versions(project: Project, name: str) -> None:
    """A kill can leave a folder that is half written or half deleted, and is not in the list."""
    registry = Registry(project, name)
    with project.lock_if_free(TRAINED.path(name)) as locked:
        if not locked:
            return
        files = project.lake.files(f"models/{name}/versions")
        listed = {version.id for version in registry.read().versions}
        for version in {file.partition("/")[0] for file in files} - listed:
            if not all(f"{version}/{file}" in files for file in FILES):
                project.lake.remove_folder(registry.folder(version))
