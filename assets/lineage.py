"""A project's assets. They are made from `snasa.toml`, so edges show which corpora fed a table."""

import dagster as dg

from assets import (
    aids,
    cleaning,
    dataset,
    emoji_labels,
    evaluation,
    ingestion,
    labels,
    pairs,
    papers,
    predictions,
    promotion,
    reports,
    segmentation,
    training,
    vectors,
    vocabulary,
)
from assets.base import code_version, step_asset
from snasa_core.project import Project
from snasa_core.stages.graph import steps

_MODULES = (
    ingestion, cleaning, dataset, segmentation, emoji_labels, aids, vocabulary, pairs,
    vectors, training, promotion, evaluation, labels, predictions, reports, papers,
)  # fmt: skip
_VIEWS = {stage: view for module in _MODULES for stage, view in module.VIEWS.items()}


def project_assets(project: Project) -> list[dg.AssetsDefinition]:
    return [
        step_asset(step, _VIEWS[step.stage.name], code_version(project, step))
        for step in steps(project.config)
    ]
