"""A project's assets. They are made from `snasa.toml`, so edges show which corpora fed a table."""

import dagster as dg

from assets import corpus, dataset, model, monitor, prepare, publish
from assets.base import step_asset
from assets.views import View
from snasa_core.engine.stage import Stage
from snasa_core.project import Project
from snasa_core.stages.graph import steps

_VIEWS = corpus.VIEWS | dataset.VIEWS | prepare.VIEWS | model.VIEWS | monitor.VIEWS | publish.VIEWS


def view_of(stage: Stage) -> View:
    return _VIEWS.get(stage.name, View())


def project_assets(project: Project) -> list[dg.AssetsDefinition]:
    return [step_asset(project, step, view_of(step.stage)) for step in steps(project.config)]
