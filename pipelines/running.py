"""`snasa run`: materialize, through Dagster and in this process, what is out of date."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator

import dagster as dg
from sqlalchemy.exc import OperationalError

from assets.base import ERROR_TAG, asset_key
from assets.ingestion import every_file_is_used
from pipelines.assembly import definitions
from pipelines.instance import dagster_home
from pipelines.jobs import RETRAIN, SCORE
from pipelines.runs import live_runs
from snasa_core.errors import SnasaError
from snasa_core.project import Project
from snasa_core.stages.graph import scoring
from snasa_core.stages.step import Step


def materialize(project: Project, selected: list[Step]) -> tuple[list[str], list[str]]:
    """Run the steps. Gives the errors, and the warnings of checks."""
    name = SCORE.name if scoring(selected) == selected else RETRAIN.name
    job = definitions(project).resolve_job_def(name)
    try:
        with dg.DagsterInstance.from_config(str(dagster_home(project))) as instance:
            live_runs(project, instance)
            result = job.execute_in_process(
                instance=instance,
                asset_selection=[asset_key(step) for step in selected],
                raise_on_error=False,
                run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            )
    except (OperationalError, sqlite3.OperationalError) as error:
        raise SnasaError(
            f"Could not write to {project.state}: {getattr(error, 'orig', error)}. "
            "The lake is whole. Check the disk's free space, then run again."
        ) from error
    problems: dict[dg.AssetCheckSeverity, list[str]] = defaultdict(list)
    for check in result.get_asset_check_evaluations():
        # `snasa run` lists unused files itself, also when `raw` was not rebuilt.
        if not check.passed and check.check_name != every_file_is_used.__name__:
            problems[check.severity].append(str(check.metadata["problem"].value))
    errors = [*problems[dg.AssetCheckSeverity.ERROR], *_step_errors(result)]
    if not result.success and not errors:
        raise SnasaError(f"Run {result.run_id} was stopped. `snasa ui` shows its log.")
    return list(dict.fromkeys(errors)), problems[dg.AssetCheckSeverity.WARN]


def _step_errors(result: dg.ExecuteInProcessResult) -> Iterator[str]:
    for event in result.get_step_failure_events():
        failure, error = event.step_failure_data.user_failure_data, event.step_failure_data.error
        if error and error.cls_name == "DagsterExecutionInterruptedError":
            raise KeyboardInterrupt
        if failure and ERROR_TAG in failure.metadata:
            yield str(failure.description)
        elif error and error.cls_name != "DagsterAssetCheckFailedError":
            yield f"{event.step_key} failed unexpectedly:\n{error.to_string()}"
