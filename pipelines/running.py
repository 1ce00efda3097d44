"""`snasa run`: materialize, through Dagster, what is out of date."""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from assets.base import ERROR_TAG, asset_key
from pipelines.assembly import definitions, rebuilt_on_worker
from pipelines.history import keep_house
from pipelines.instance import opened_instance
from pipelines.jobs import RETRAIN, SCORE
from pipelines.runs import STOPPED_TAG, live_runs, owner_tags
from snasa_core.base.errors import SnasaError, require_extra
from snasa_core.engine.stage import Step
from snasa_core.project import Project
from snasa_core.stages.graph import scoring
from snasa_core.stages.publish.checks import every_file_is_used

_LAUNCH_TAG = "snasa/launch"  # finds a run whose id has not been returned


def materialize(project: Project, selected: list[Step]) -> tuple[list[str], list[str]]:
    """Run the steps. Gives the errors, and the warnings of checks."""
    only_scoring = scoring(selected) == selected
    name = SCORE if only_scoring else RETRAIN
    launch = {_LAUNCH_TAG: uuid.uuid4().hex}
    options: dict[str, Any] = {
        "asset_selection": [asset_key(step) for step in selected],
        "raise_on_error": False,
        "tags": owner_tags(project) | launch,
        "run_config": {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
    }
    with opened_instance(project) as instance:
        live_runs(project, instance)  # This marks killed runs as failed.
        with _noting_interruption(instance, launch):
            if project.config.deployment.workers:
                result = _on_workers(project, name, instance, options)
            else:
                job = definitions(project).resolve_job_def(name)
                result = job.execute_in_process(instance=instance, **options)
            step_errors = list(_step_errors(result))
        keep_house(project, instance)
    problems: dict[dg.AssetCheckSeverity, list[str]] = defaultdict(list)
    for check in result.get_asset_check_evaluations():
        # `snasa run` lists unused files itself, also when `raw` was not rebuilt.
        if "problem" in check.metadata and check.check_name != every_file_is_used.__name__:
            problems[check.severity].append(str(check.metadata["problem"].value))
    errors = [*problems[dg.AssetCheckSeverity.ERROR], *step_errors]
    if not result.success and not errors:
        raise SnasaError(f"Run {result.run_id} was stopped. `snasa ui` shows its log.")
    return list(dict.fromkeys(errors)), problems[dg.AssetCheckSeverity.WARN]


@contextmanager
def _noting_interruption(instance: dg.DagsterInstance, tags: dict[str, str]) -> Iterator[None]:
    """Dagster records Ctrl-C as a failure, which the sensor would try again at once."""
    try:
        yield
    except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
        for record in instance.get_run_records(dg.RunsFilter(tags=tags)):
            run_id = record.dagster_run.run_id
            instance.add_run_tags(run_id, {STOPPED_TAG: run_id})
        raise KeyboardInterrupt from None


def _on_workers(
    project: Project, name: str, instance: dg.DagsterInstance, options: dict[str, Any]
) -> Any:
    require_extra("dagster_celery", "cluster")
    from pipelines.cluster.broker import celery_app, served_queues
    from pipelines.cluster.portable import portable_job

    if not served_queues(celery_app()):
        raise SnasaError("No worker is running. Start one with `snasa worker`.")
    return dg.execute_job(portable_job(project, name, rebuilt_on_worker), instance, **options)


def _step_errors(result: dg.ExecuteInProcessResult) -> Iterator[str]:
    for event in result.get_step_failure_events():
        failure = event.step_failure_data.user_failure_data
        error = event.step_failure_data.error
        if error and error.cls_name == "DagsterExecutionInterruptedError":
            raise KeyboardInterrupt
        if failure and ERROR_TAG in failure.metadata:
            yield str(failure.description)
        elif error and error.cls_name != "DagsterAssetCheckFailedError":
            yield f"{event.step_key} failed unexpectedly:\n{error.to_string()}"
