"""A project's assets. They are made from `snasa.toml`, so edges show which corpora fed a table."""

import dagster as dg

from assets import corpus, dataset, model, monitor, prepare, publish
from assets.base import View, code_version, step_asset
from snasa_core.project import Project
from snasa_core.stages.graph import steps

_VIEWS = corpus.VIEWS | dataset.VIEWS | prepare.VIEWS | model.VIEWS | monitor.VIEWS | publish.VIEWS


def project_assets(project: Project) -> list[dg.AssetsDefinition]:
    return [
        step_asset(step, _VIEWS.get(step.stage.name, View()), code_version(project, step))
        for step in steps(project.config)
    ]
