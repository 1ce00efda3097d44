"""Assemble a project's Dagster definitions: its assets, jobs, sensor, schedule and executor."""

import sys

import dagster as dg

try:
    from assets.lineage import project_assets
except ModuleNotFoundError as error:
    if error.name != "assets.lineage":
        raise
    raise ImportError(
        f"{sys.modules['assets'].__file__} hides snasa's package `assets`. Give snasa a code "
        "location of its own, whose working directory is the project's folder."
    ) from None

from assets.resource import RESOURCE_KEY, ProjectResource
from pipelines.automation import inbox_sensor, retrain_schedule
from pipelines.jobs import RETRAIN, project_jobs
from pipelines.runs import LockingProjectResource
from snasa_core.base.errors import require_extra
from snasa_core.project import Project


def definitions(project: Project, standalone: bool = False) -> dg.Definitions:
    """The project's definitions. Merged with others, they leave those jobs and assets alone.

    If they are `standalone`, our executor is also the default one, and so runs the assets that
    are materialized from the UI.
    """
    if project.config.deployment.workers:
        require_extra("dagster_celery", "cluster")
        return _assemble(project, ProjectResource.of(project), standalone)
    resource = LockingProjectResource.of(project, standalone=standalone)
    return _assemble(project, resource, standalone)


def rebuilt_on_worker(settings: str) -> dg.Definitions:
    """A worker calls this by name, with the settings that the launcher sent."""
    from pipelines.cluster.portable import project_with
    from pipelines.cluster.worker import WorkerProjectResource

    project = project_with(settings)
    return _assemble(project, WorkerProjectResource.of(project), standalone=True)


def _assemble(project: Project, resource: ProjectResource, standalone: bool) -> dg.Definitions:
    executor = _executor(project)
    jobs = project_jobs(project, executor)
    return dg.Definitions(
        assets=project_assets(project),
        jobs=list(jobs.values()),
        sensors=[inbox_sensor(project, list(jobs.values()))],
        schedules=[retrain_schedule(project, jobs[RETRAIN])],
        resources={RESOURCE_KEY: resource},
        executor=executor if standalone else None,
    )


def _executor(project: Project) -> dg.ExecutorDefinition:
    if not project.config.deployment.workers:
        # A process per step would cost seconds each, and most steps take less than one.
        return dg.in_process_executor
    from pipelines.cluster.executor import on_workers

    return on_workers(project, rebuilt_on_worker)
