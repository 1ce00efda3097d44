"""A job that a worker can rebuild. The settings travel with it, so a worker's cannot be stale."""

import json
import os
from dataclasses import replace
from typing import Any

import dagster as dg

from pipelines.definitions import PROJECT_VARIABLE
from snasa_core.config import validate
from snasa_core.errors import SnasaError
from snasa_core.project import Project


def settings_of(project: Project) -> str:
    return project.config.model_dump_json(exclude_defaults=True)


def project_with(settings: str) -> Project:
    own, config = (
        Project.open(os.environ.get(PROJECT_VARIABLE, ".")),
        validate(json.loads(settings)),
    )
    if (ours := own.config.deployment.lake) != (theirs := config.deployment.lake):
        raise SnasaError(
            f"It serves the lake {ours}, not {theirs}. Give each project a Redis database of its own."
        )
    return replace(own, config=config)


def portable_job(project: Project, name: str) -> Any:
    # Not from the project's folder, whose own `assets/` or `pipelines/` would be imported.
    arguments = name, settings_of(project)
    return dg.build_reconstructable_job(__name__, "job", arguments, None, str(project.state))


def job(name: str, settings: str) -> dg.JobDefinition:
    from pipelines.assembly import definitions

    return definitions(project_with(settings)).get_repository_def().get_job(name)
