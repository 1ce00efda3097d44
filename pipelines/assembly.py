"""A project's Dagster definitions."""

import dagster as dg

from assets.lineage import project_assets
from pipelines.automation import inbox_sensor, retrain_schedule
from pipelines.jobs import RETRAIN, SCORE
from pipelines.runs import run_lock
from snasa_core.project import Project


def definitions(project: Project) -> dg.Definitions:
    return dg.Definitions(
        assets=project_assets(project),
        jobs=[SCORE, RETRAIN],
        sensors=[inbox_sensor(project)],
        schedules=[retrain_schedule(project)],
        resources={"run_lock": run_lock(project)},
        # A process per step would cost seconds each, and most steps take less than one.
        executor=dg.in_process_executor,
    )
