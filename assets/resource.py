"""The project, as a Dagster resource."""

import json
from typing import Any, Self

import dagster as dg
from pydantic import Field

from snasa_core.engine.fanout import Recruit
from snasa_core.project import Project
from snasa_core.project.config import validate

RESOURCE_KEY = "snasa"


class ProjectResource(dg.ConfigurableResource):
    """A snasa project: the settings and the lake that its assets are built with."""

    root: str = Field(description="The folder that holds snasa.toml.")
    settings: str | None = Field(
        default=None, description="Settings as JSON, to use in place of those in snasa.toml."
    )

    @classmethod
    def of(cls, project: Project, **fields: Any) -> Self:
        """With its present settings, so that an edit during a run cannot reach only some steps."""
        settings = project.config.model_dump_json(exclude_unset=True)
        return cls(root=str(project.root), settings=settings, **fields)

    def open(self) -> Project:
        if self.settings is None:
            return Project.open(self.root)
        return Project.with_config(self.root, validate(json.loads(self.settings)))

    def recruit(self) -> Recruit | None:
        """How a step calls other workers to share its work. Only a worker can."""
        return None
