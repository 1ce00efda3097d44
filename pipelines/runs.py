"""Tell live runs from killed ones. Dagster shows a killed run as started for ever."""

import time
from contextlib import suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from snasa_core.project import Project

_TO_START = 180  # seconds within which a new run has taken its lock
_UNFINISHED = [
    dg.DagsterRunStatus[name]
    for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")
]
# A lock is kept until the process ends, which is after Dagster has recorded how the run ended.
_held: list[FileLock] = []


def run_lock(project: Project) -> dg.ResourceDefinition:
    @dg.resource(description="Held while the run's process lives.")
    def lock(context: dg.InitResourceContext) -> None:
        assert context.run is not None
        _held.append(project.lock_file(f"runs/{context.run.run_id}"))
        _held[-1].acquire()
        _marker(project, context.run.run_id).touch()

    return lock


def live_runs(project: Project, instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    """The runs that are waiting or under way. Those whose process has died are marked failed."""
    gone = set()
    for marker in (project.state / "locks").glob("*.started"):
        lock = project.lock_file(f"runs/{marker.stem}")
        with suppress(Timeout), lock.acquire(blocking=False):
            gone.add(marker.stem)
    live = []
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run = record.dagster_run
        never_began = (
            run.status != dg.DagsterRunStatus.QUEUED
            and not _marker(project, run.run_id).exists()
            and time.time() - record.update_timestamp.timestamp() > _TO_START
        )
        if run.run_id in gone or never_began:
            instance.report_run_failed(run, "The process of this run was killed.")
        else:
            live.append(run)
    for run_id in gone:
        _marker(project, run_id).unlink(missing_ok=True)
        Path(project.lock_file(f"runs/{run_id}").lock_file).unlink(missing_ok=True)
    return live


def _marker(project: Project, run_id: str) -> Path:
    return project.state / "locks" / f"{run_id}.started"
