"""The two jobs. Whoever starts one selects the assets that are out of date."""

from typing import Any

import dagster as dg

from assets.base import asset_key
from snasa_core.engine.stage import Step
from snasa_core.project import Project
from snasa_core.stages.graph import scoring, steps

SCORE = "score"
RETRAIN = "retrain"
Job = Any  # Dagster does not export the type that `define_asset_job` gives.


def project_jobs(project: Project, executor: dg.ExecutorDefinition) -> dict[str, Job]:
    """The jobs by name. Each names its assets and executor, so no other definitions alter it."""

    def job(name: str, selected: list[Step], description: str) -> Job:
        selection = dg.AssetSelection.assets(*map(asset_key, selected))
        return dg.define_asset_job(name, selection, description=description, executor_def=executor)

    all_steps = steps(project.config)
    return {
        SCORE: job(
            SCORE,
            scoring(all_steps),
            "Take in new files, score their posts and update the reports. Fits nothing.",
        ),
        RETRAIN: job(
            RETRAIN,
            all_steps,
            "Bring everything up to date, training the models whose data changed.",
        ),
    }
