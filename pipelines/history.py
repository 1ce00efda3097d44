"""Deleting from Dagster's history: what has grown old, and what a user asks to have erased."""

import logging
import shutil
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import dagster as dg

from assets.base import asset_key
from pipelines.instance import home_of, opened_instance
from pipelines.jobs import RETRAIN, SCORE
from pipelines.runs import OWNER_TAG, live_runs, owner_tags
from snasa_core.base.errors import SnasaError, UnreachableError
from snasa_core.project import Project
from snasa_core.project.forgotten import read_record
from snasa_core.project.locks import compact_postgres
from snasa_core.stages.graph import scoring, steps
from snasa_core.workflows.tidying import tidy

# Dagster keeps the results of a deleted run's checks, and deletes them only with all the events of
# their asset. So that is done for the scoring assets, once in so many runs.
RUNS_BETWEEN_WIPES = 10_000
_PAGE = 200  # runs that are read at a time
_FINISHED = [dg.DagsterRunStatus[name] for name in ("SUCCESS", "FAILURE", "CANCELED")]
log = logging.getLogger("snasa_core.history")


def keep_house(project: Project, instance: dg.DagsterInstance) -> bool:
    """Prune the history and tidy the lake. Gives whether there is nothing left to do for now."""
    try:
        with project.lock_if_free("housekeeping") as locked:
            if not locked:
                return True
            # A run keeps the settings that it began with, and may need a stage that has since gone.
            if not live_runs(project, instance):
                tidy(Project.open(project.root))
            _erase_before_forgetting(project, instance)
            return prune_history(project, instance)
    except (SnasaError, UnreachableError, OSError) as error:
        # This must not stop the work that it comes after.
        log.warning("Old runs and files could not be removed. %s", error)
        return True


def prune_history(project: Project, instance: dg.DagsterInstance, seconds: float = 10) -> bool:
    """Delete the runs that are past their span, oldest first. Gives whether it finished in time.

    A run stays while it has the latest materialization of an asset of the project.
    """
    deadline = time.monotonic() + seconds
    limits = project.config.retrain
    now = datetime.now(UTC)
    brief = now - timedelta(days=limits.keep_run_days)
    long = now - timedelta(days=limits.keep_training_days)

    @cache
    def latest_runs() -> set[str]:
        return {event.run_id for event in _latest_events(project, instance)}

    ours = owner_tags(project)[OWNER_TAG]
    for record in _finished_runs(project, instance, before=max(brief, long)):
        run = record.dagster_run
        # In a database that is shared, this is another project's, with assets of the same names.
        if project.config.deployment.postgres and run.tags.get(OWNER_TAG, ours) != ours:
            continue
        expiry = long if run.job_name != SCORE and run.is_success else brief
        if record.create_timestamp.timestamp() > expiry.timestamp() or run.run_id in latest_runs():
            continue
        if time.monotonic() > deadline:
            return False
        if record.storage_id % RUNS_BETWEEN_WIPES == 0:
            _keep_only_latest_events(project, instance)
        _delete_run(instance, run.run_id)
    return True


def erase_history(project: Project, names: Collection[str] | None = None) -> None:
    """Erase the assets' events and the finished runs of these corpora and models, or of all.

    It first waits for the runs that are under way, so hold no lock that a step may need. The
    project's databases are then rewritten, since deleted rows would stay in their free pages.
    """
    if not home_of(project).exists() and not project.config.deployment.postgres:
        return

    def is_meant(key: dg.AssetKey) -> bool:
        return names is None or key.path[0] in names

    with opened_instance(project) as instance:
        _wait_for_started_runs(project, instance)
        own_keys = set(map(asset_key, steps(project.config)))
        for record in _finished_runs(project, instance):
            selection = record.dagster_run.asset_selection
            own_keys.update(selection or ())
            if not selection or any(map(is_meant, selection)):
                _delete_run(instance, record.dagster_run.run_id)
        keys = instance.get_asset_keys()
        if project.config.deployment.postgres:  # Other pipelines may have assets there too.
            keys = [key for key in keys if key in own_keys]
        instance.wipe_assets(list(filter(is_meant, keys)))
    if project.config.deployment.postgres:
        compact_postgres()
        if names is None:  # This is the history from before the project moved to PostgreSQL.
            shutil.rmtree(project.state / "dagster", ignore_errors=True)
    for file in home_of(project).glob("*/**/*.db"):
        with closing(sqlite3.connect(file, timeout=60)) as database:
            database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _erase_before_forgetting(project: Project, instance: dg.DagsterInstance) -> None:
    """`snasa forget` cannot reach a user's own instance, whose previews may quote the posts."""
    requests = read_record(project.lake).requests
    if not requests or _is_own(project, instance):
        return
    forgotten_at = datetime.fromisoformat(requests[-1].made)
    earlier = [one.dagster_run.run_id for one in _finished_runs(project, instance, forgotten_at)]
    if earlier:
        instance.wipe_assets([asset_key(step) for step in steps(project.config)])
    for run_id in earlier:
        _delete_run(instance, run_id)


def _is_own(project: Project, instance: dg.DagsterInstance) -> bool:
    return Path(instance.root_directory) == home_of(project)


def _wait_for_started_runs(project: Project, instance: dg.DagsterInstance) -> None:
    """A queued run has recorded nothing yet, and without a daemon it would never start."""
    queued = dg.DagsterRunStatus.QUEUED
    started = {run.run_id for run in live_runs(project, instance) if run.status != queued}
    if started:
        log.info("Waiting for the runs that are under way to finish")
    while started & {run.run_id for run in live_runs(project, instance)}:
        time.sleep(1)


def _finished_runs(
    project: Project, instance: dg.DagsterInstance, before: datetime | None = None
) -> Iterator[dg.RunRecord]:
    """The project's, oldest first. They may be deleted on the way."""
    # In its own instance, a project also has runs with another tag, from before it was moved, and
    # runs with none, from an earlier release. Others may use its PostgreSQL database too, so there
    # such runs are known by their assets.
    is_own = _is_own(project, instance)
    is_alone = is_own and not project.config.deployment.postgres
    ours = owner_tags(project)
    own_steps = [step for step in steps(project.config) if step.stage.area in ("corpora", "models")]
    own_keys = set(map(asset_key, own_steps))
    wanted = dg.RunsFilter(statuses=_FINISHED, tags=None if is_own else ours, created_before=before)
    page = instance.get_run_records(wanted, _PAGE, ascending=True)
    while page:
        # The next page is read first, while the run that marks its start is still there.
        last = page[-1].dagster_run.run_id
        following = instance.get_run_records(wanted, _PAGE, ascending=True, cursor=last)
        for record in page:
            run = record.dagster_run
            is_tagged = run.tags.get(OWNER_TAG) == ours[OWNER_TAG]
            is_of_snasa = OWNER_TAG in run.tags or run.job_name in (SCORE, RETRAIN)
            has_our_assets = not own_keys.isdisjoint(run.asset_selection or ())
            if is_alone or is_tagged or (is_of_snasa and has_our_assets):
                yield record
        page = following


def _delete_run(instance: dg.DagsterInstance, run_id: str) -> None:
    instance.delete_run(run_id)
    # With SQLite, a run has a database of its own, which Dagster empties but does not remove.
    folder = Path(instance.root_directory, "history", "runs")
    for suffix in ("", "-wal", "-shm"):
        (folder / f"{run_id}.db{suffix}").unlink(missing_ok=True)


def _latest_events(
    project: Project, instance: dg.DagsterInstance, only_scoring: bool = False
) -> list[dg.EventLogEntry]:
    chosen = scoring(steps(project.config)) if only_scoring else steps(project.config)
    found = (instance.get_latest_materialization_event(asset_key(step)) for step in chosen)
    return [event for event in found if event]


def _keep_only_latest_events(project: Project, instance: dg.DagsterInstance) -> None:
    for event in _latest_events(project, instance, only_scoring=True):
        materialization = event.asset_materialization
        assert materialization is not None
        instance.wipe_assets([materialization.asset_key])
        # An event of no run cannot be erased later, so it must not quote any post.
        numbers = {
            name: entry
            for name, entry in materialization.metadata.items()
            if isinstance(entry.value, int | float)
        }
        instance.report_runless_asset_event(materialization.with_metadata(numbers))
