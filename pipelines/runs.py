"""Tell live runs from killed ones. Dagster shows a killed run as started for ever."""

import atexit
import time

import dagster as dg

from snasa_core.locks import FileLocks, Held
from snasa_core.project import Project

_BEGAN = "snasa/began"  # a tag: the run's process has taken its lock on this lake
_TO_START = 180  # seconds within which a new run has done so
_UNFINISHED = [
    dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")
]


def hold_run_lock(project: Project, instance: dg.DagsterInstance, run_id: str) -> None:
    """Until the process ends, which is after Dagster has recorded how the run ended."""
    atexit.register(_discard, project, run_id, project.locks.take(f"runs/{run_id}", wait=True))
    instance.add_run_tags(run_id, {_BEGAN: project.lake.locate("")})


def live_runs(project: Project, instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    """The runs that are waiting or under way. Those whose process has died are marked failed."""
    live = list(instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED])))
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run = record.dagster_run
        if (
            run.tags.get(_BEGAN, lake := project.lake.locate("")) != lake
            and project.config.deployment.postgres
        ):
            continue  # another project's, in the same database
        due = _BEGAN in run.tags or time.time() - record.update_timestamp.timestamp() > _TO_START
        if not (due and (lock := project.locks.take(f"runs/{run.run_id}", wait=False))):
            live.append(run)
            continue
        if (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
            instance.report_run_failed(now, "The process of this run was killed.")
        _discard(project, run.run_id, lock)
    return live


def _discard(project: Project, run_id: str, lock: Held | None) -> None:
    if lock:
        lock.release()
    if isinstance(project.locks, FileLocks):
        project.locks.file(f"runs/{run_id}").unlink(missing_ok=True)
