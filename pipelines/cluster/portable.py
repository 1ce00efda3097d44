"""A job that a worker can rebuild. The settings travel with it, so a worker's cannot be stale."""

import json
from collections.abc import Callable
from dataclasses import replace
from importlib import metadata

import dagster as dg
from dagster._core.code_pointer import CustomPointer, ModuleCodePointer
from dagster._core.definitions.reconstruct import ReconstructableJob, ReconstructableRepository

from pipelines.environment import named_project
from snasa_core.base.errors import SnasaError
from snasa_core.project import Project
from snasa_core.project.config import validate
from snasa_core.project.lake import fingerprint
from snasa_core.stages.graph import steps

# This makes the definitions from the settings that were sent. It must be at the top of a module.
Rebuild = Callable[[str], dg.Definitions]


def settings_of(project: Project) -> str:
    config = project.config.model_dump(exclude_defaults=True)
    return json.dumps({"config": config, "installed": _installed(project)})


def project_with(settings: str) -> Project:
    """The worker's project with a launcher's settings, unless the two would build other things."""
    own = named_project()
    sent = json.loads(settings)
    project = replace(own, config=validate(sent["config"]))
    ours = own.config.deployment.lake
    theirs = project.config.deployment.lake
    if ours != theirs:
        raise SnasaError(
            f"It serves the lake {ours}, not {theirs}. Give each its own Redis database."
        )
    for name, value in _installed(project).items():
        if sent["installed"].get(name) != value:
            raise SnasaError(
                f"It differs from the launcher in {name}. Install the same versions on both, and "
                "copy the files that snasa.toml names into the worker's folder."
            )
    return project


def _installed(project: Project) -> dict[str, str]:
    found = {}
    for step in steps(project.config):
        files = step.stage.settings(project, step.name) if step.stage.local else None
        found[step.path] = fingerprint([step.rules(project), files])
    return {"snasa's version": metadata.version("snasa")} | found


def portable_job(project: Project, name: str, rebuild: Rebuild) -> ReconstructableJob:
    # From the project's own folder, a user's `assets/` or `pipelines/` would be imported.
    function = ModuleCodePointer(rebuild.__module__, rebuild.__name__, str(project.state))
    pointer = CustomPointer(function, [settings_of(project)], [])
    return ReconstructableJob(ReconstructableRepository(pointer), name)
