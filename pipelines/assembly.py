"""A project's Dagster definitions."""

from functools import partial

import dagster as dg

from assets.lineage import project_assets
from pipelines.automation import inbox_sensor, retrain_schedule
from pipelines.jobs import RETRAIN, SCORE
from pipelines.runs import hold_run_lock
from snasa_core.errors import require_extra
from snasa_core.project import Project
from snasa_core.stages.sharing import Recruit


def definitions(project: Project) -> dg.Definitions:
    # A process per step would cost seconds each, and most steps take less than one.
    executor = dg.in_process_executor
    if project.config.deployment.workers:
        require_extra("dagster_celery", "cluster")
        from pipelines.cluster.executor import on_workers

        executor = on_workers(project)
    return dg.Definitions(
        assets=project_assets(project),
        jobs=[SCORE, RETRAIN],
        sensors=[inbox_sensor(project)],
        schedules=[retrain_schedule(project)],
        resources={"run": _run(project)},
        executor=executor,
    )


def _run(project: Project) -> dg.ResourceDefinition:
    @dg.resource(description="Shows that the run is alive; on a worker, lets a step call for help.")
    def run(context: dg.InitResourceContext) -> Recruit | None:
        if project.config.deployment.workers:  # the executor holds the run's lock
            from pipelines.cluster.worker import recruit

            return partial(recruit, project)
        assert context.run is not None and context.instance is not None
        hold_run_lock(project, context.instance, context.run.run_id)
        return None

    return run
