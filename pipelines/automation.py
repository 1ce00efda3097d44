"""The sensor that watches the inboxes, and the schedule that retrains. Both are on by default."""

import time

import dagster as dg

from assets.base import asset_key
from pipelines.history import keep_house
from pipelines.jobs import RETRAIN, SCORE, Job
from pipelines.runs import live_runs, owner_tags, was_stopped
from snasa_core.base.errors import SnasaError
from snasa_core.engine.build import out_of_date
from snasa_core.engine.stage import Step
from snasa_core.project import Project
from snasa_core.project.forgotten import is_erasing
from snasa_core.project.lake import fingerprint
from snasa_core.stages.graph import edges, steps
from snasa_core.stages.model.trained import TRAINED
from snasa_core.workflows.triggers import (
    Memory,
    Plan,
    files_not_in_use,
    plan_scoring,
    plan_training,
    record_tick,
    situation,
)

_RELOAD = "snasa.toml now has other assets. Reload the definitions."
_ERASING = "posts are being erased; if that was stopped, `snasa forget` finishes it"
_TIDY_EVERY = 3600  # seconds
_ASSET_JOB = "__ASSET_JOB"  # the job of the assets that a user materializes from the UI
_TRAININGS_READ = 50


def inbox_sensor(loaded: Project, jobs: list[Job]) -> dg.SensorDefinition:
    @dg.sensor(
        jobs=jobs,
        description=_describe_sensor(loaded),
        minimum_interval_seconds=loaded.config.retrain.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def inbox(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        project = _as_it_is_now(loaded)
        if project is None:
            record_tick(loaded, [_RELOAD.rstrip(".")])
            return dg.SensorResult(skip_reason=_RELOAD)
        if is_erasing(project.lake):
            record_tick(project, [_ERASING])
            return dg.SensorResult(skip_reason=_ERASING)
        memory = Memory.model_validate_json(context.cursor or "{}")
        requests = _look(project, context.instance, memory)
        if time.time() - memory.tidied_at > _TIDY_EVERY and keep_house(project, context.instance):
            memory.tidied_at = time.time()
        record_tick(project, memory.notes)
        notes = ". ".join(memory.notes)
        if requests and notes:
            context.log.info(notes)
        return dg.SensorResult(
            run_requests=requests,
            skip_reason=None if requests else notes or "Nothing has changed",
            cursor=memory.model_dump_json(),
        )

    return inbox


def _describe_sensor(project: Project) -> str:
    limits = project.config.retrain
    return (
        "Watches each corpus's inbox, and scores a new or changed file once it has stopped "
        f"changing. Retrains a model that has {limits.labelled_rows:,} new labelled rows, "
        f"{limits.emoji_rows:,} new emoji-labelled rows or new settings, and one with too few "
        "labels as soon as it has another. A tick that starts nothing says why, and names any "
        "files that are not in use."
    )


def _look(project: Project, instance: dg.DagsterInstance, memory: Memory) -> list[dg.RunRequest]:
    """The runs that are due. The reasons are left in `memory.notes`."""
    busy = {run.job_name for run in live_runs(project, instance)}
    newest = instance.get_runs(dg.RunsFilter(tags=owner_tags(project)), limit=1)
    runs = [[run.run_id, run.status.name, was_stopped(run)] for run in newest]
    # This comes before the plans, so that a change while they are made shows at the next tick.
    now = fingerprint([situation(project), sorted(busy), runs])
    if memory.is_resting_in(now):
        return []
    memory.resting_in = None
    plans = {
        SCORE: Plan(notes=["a scoring run is under way"]),
        RETRAIN: Plan(notes=["a run that may train is under way"]),
    }
    if SCORE not in busy:
        plans[SCORE] = plan_scoring(project, memory, only_new_files=bool(busy))
    may_be_training = any(job != SCORE for job in busy)
    if not may_be_training:
        last = _last_trainings(project, instance)
        stopped = {name: run.run_id for name, run in last.items() if was_stopped(run)}
        failed = [name for name, run in last.items() if run.is_failure and name not in stopped]
        plans[RETRAIN] = plan_training(project, memory, failed, stopped)
    requests = [_request(project, job, plan.steps) for job, plan in plans.items() if plan.steps]
    memory.notes = files_not_in_use(project)
    memory.notes += [note for plan in plans.values() for note in plan.notes]
    if not requests and not plans[SCORE].is_settling:
        memory.rest_in(now)
    return requests


def retrain_schedule(loaded: Project, job: Job) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        project = _as_it_is_now(loaded)
        if project is None:
            return dg.SkipReason(_RELOAD)
        all_steps = steps(project.config)
        stale = out_of_date(project, all_steps)
        if not stale:
            return dg.SkipReason("Nothing has changed since the last training")
        return _request(project, RETRAIN, [step for step in all_steps if step.path in stale])

    settings = loaded.config.retrain
    try:
        return dg.ScheduleDefinition(
            name="retrain_on_schedule",
            job=job,
            execution_fn=tick,
            cron_schedule=settings.schedule,
            execution_timezone=settings.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description=(
                "Retrains each model whose labels or settings have changed, however few labels "
                "are new. The sensor `inbox` does so at once when many are."
            ),
        )
    except dg.DagsterInvalidDefinitionError:
        raise SnasaError(
            f"snasa.toml: retrain.schedule {settings.schedule!r} or retrain.timezone "
            f'{settings.timezone!r} is not valid. Write them like "0 3 * * *" and "Asia/Kolkata".'
        ) from None


def _as_it_is_now(loaded: Project) -> Project | None:
    """The project with today's settings, or None if its graph is no longer the one loaded."""
    project = Project.open(loaded.root)
    return project if edges(steps(project.config)) == edges(steps(loaded.config)) else None


def _request(project: Project, job: str, selected: list[Step]) -> dg.RunRequest:
    selection = [asset_key(step) for step in selected]
    return dg.RunRequest(job_name=job, asset_selection=selection, tags=owner_tags(project))


def _last_trainings(project: Project, instance: dg.DagsterInstance) -> dict[str, dg.DagsterRun]:
    """For each model, the newest of the recent runs that was meant to train it."""
    records = [
        record
        for job in (RETRAIN, _ASSET_JOB)
        for record in instance.get_run_records(
            dg.RunsFilter(job_name=job, tags=owner_tags(project)), _TRAININGS_READ
        )
    ]
    trainings = {
        step.name: asset_key(step) for step in steps(project.config) if step.stage is TRAINED
    }
    last = {}
    for record in sorted(records, key=lambda record: record.storage_id):
        run = record.dagster_run
        for name, key in trainings.items():
            if not run.asset_selection or key in run.asset_selection:
                last[name] = run
    return last
