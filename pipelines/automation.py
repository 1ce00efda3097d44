"""The sensor that watches the inboxes, and the schedule that retrains. Both are on by default."""

import dagster as dg

from assets.base import asset_key
from pipelines.jobs import RETRAIN, SCORE, Job
from pipelines.runs import live_runs, owner_tags
from snasa_core.base.errors import SnasaError
from snasa_core.engine.build import out_of_date
from snasa_core.engine.stage import Step
from snasa_core.project import Project
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.graph import edges, steps
from snasa_core.workflows.triggers import Memory, Plan, plan_scoring, plan_training

MODELS_TAG = "snasa/models"
_RELOAD = "snasa.toml now has other assets. Reload the definitions."


def inbox_sensor(loaded: Project, jobs: list[Job]) -> dg.SensorDefinition:
    @dg.sensor(
        jobs=jobs,
        minimum_interval_seconds=loaded.config.retrain.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def inbox(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Scores new files at once, and retrains when enough new labels have gathered."""
        project = _as_it_is_now(loaded)
        if project is None:
            return dg.SensorResult(skip_reason=_RELOAD)
        memory = Memory.model_validate_json(context.cursor or "{}")
        busy = {run.job_name for run in live_runs(project, context.instance)}
        plans = {
            SCORE: Plan(notes=["a scoring run is under way"]),
            RETRAIN: Plan(notes=["a run that may train is under way"]),
        }
        if SCORE not in busy:
            plans[SCORE] = plan_scoring(project, memory, only_new_files=bool(busy))
        may_be_training = any(job != SCORE for job in busy)
        if not may_be_training:
            plans[RETRAIN] = plan_training(project, memory, _failed(project, context.instance))
        requests = [_request(project, job, plan.steps) for job, plan in plans.items() if plan.steps]
        notes = ". ".join(note for plan in plans.values() for note in plan.notes)
        if requests and notes:
            context.log.info(notes)
        return dg.SensorResult(
            run_requests=requests,
            skip_reason=None if requests else notes or "Nothing has changed",
            cursor=memory.model_dump_json(),
        )

    return inbox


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
            description="Retrains the models whose data or settings have changed.",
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
    models = dict.fromkeys(step.name for step in selected if step.stage is DATASET)
    tags = owner_tags(project)
    if models:
        tags[MODELS_TAG] = " ".join(models)
    selection = [asset_key(step) for step in selected]
    return dg.RunRequest(job_name=job, asset_selection=selection, tags=tags)


def _failed(project: Project, instance: dg.DagsterInstance) -> list[str]:
    """The models that the last retraining was meant for, if it failed."""
    runs = instance.get_runs(dg.RunsFilter(job_name=RETRAIN, tags=owner_tags(project)), limit=1)
    failed = runs and runs[0].status == dg.DagsterRunStatus.FAILURE
    return runs[0].tags.get(MODELS_TAG, "").split() if failed else []
