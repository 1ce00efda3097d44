"""Tell this project's runs from others', and its live runs from killed ones.

Dagster shows a killed run as started for ever. So a run holds a lock, which dies with its process.
"""

import atexit
import time

import dagster as dg
from pydantic import Field

from assets.resource import ProjectResource
from pipelines.jobs import RETRAIN, SCORE
from snasa_core.project import Project
from snasa_core.project.lake import fingerprint
from snasa_core.project.locks import AdvisoryLocks, FileLocks, Lock

OWNER_TAG = "snasa/project"
# This tag says that the run has taken its lock. It holds the run's id, because a re-execution
# inherits the tags of its parent.
_BEGAN = "snasa/began"
STOPPED_TAG = "snasa/stopped"  # It holds the id of a run that a user stopped with Ctrl-C.
_TO_START = 180  # seconds within which a new run takes its lock
_UNFINISHED = [
    dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")
]


class LockingProjectResource(ProjectResource):
    """A snasa project on one machine. Its runs hold a lock, which shows that they are alive."""

    standalone: bool = Field(default=False, description="Whether all jobs here use our executor.")

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        assert context.run is not None and context.instance is not None
        # Another executor may start a process for each step, and none would last the whole run.
        if self.standalone or context.run.job_name in (SCORE, RETRAIN):
            hold_run_lock(self.open(), context.instance, context.run.run_id)


def owner_tags(project: Project) -> dict[str, str]:
    """The tags of this project's runs: those on its lake, whose locks this process can see."""
    locks = project.locks
    lake = locks.lake if isinstance(locks, AdvisoryLocks) else project.lake.locate("")
    return {OWNER_TAG: fingerprint([lake, locks.identity()])}


def hold_run_lock(project: Project, instance: dg.DagsterInstance, run_id: str) -> None:
    """Keep the run's lock until the process ends, when Dagster has recorded how the run ended."""
    lock = project.locks.take(_lock_name(run_id), wait=True)
    atexit.register(_discard, project, run_id, lock)
    instance.add_run_tags(run_id, owner_tags(project) | {_BEGAN: run_id})


def live_runs(project: Project, instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    """The project's runs that are waiting or under way. Any that was killed is marked failed."""
    ours = owner_tags(project)
    live = list(instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED], tags=ours)))
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED, tags=ours)):
        run = record.dagster_run
        began = run.tags.get(_BEGAN) == run.run_id
        overdue = time.time() - record.update_timestamp.timestamp() > _TO_START
        lock = project.locks.take(_lock_name(run.run_id), wait=False) if began or overdue else None
        if not lock:
            live.append(run)
            continue
        # The lock was free, so the process is gone. It may have finished since the list was read.
        latest = instance.get_run_by_id(run.run_id)
        if latest and latest.status == dg.DagsterRunStatus.CANCELING:
            instance.report_run_canceled(latest)
        elif latest and not latest.is_finished:
            instance.report_run_failed(latest, "The process of this run was killed.")
        _discard(project, run.run_id, lock)
    return live


def was_stopped(run: dg.DagsterRun) -> bool:
    """Whether a user ended the run, in the UI or with Ctrl-C."""
    return run.status == dg.DagsterRunStatus.CANCELED or run.tags.get(STOPPED_TAG) == run.run_id


def _lock_name(run_id: str) -> str:
    return f"runs/{run_id}"


def _discard(project: Project, run_id: str, lock: Lock | None) -> None:
    if lock:
        lock.release()
    if isinstance(project.locks, FileLocks):
        project.locks.file(_lock_name(run_id)).unlink(missing_ok=True)
