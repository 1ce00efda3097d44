"""A stage's checks, as Dagster's asset checks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import dagster as dg

from snasa_core.engine.stage import Check, Stage
from snasa_core.engine.work import Output
from snasa_core.project import Project
from snasa_core.stages.publish.checks import CHECKS, Unknown, every_file_is_used


def specs(stage: Stage, key: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            check.__name__, asset=key, description=check.__doc__, blocking=check in stage.blocking
        )
        for check in (*stage.blocking, *CHECKS.get(stage.name, ()))
    ]


def results(stage: Stage, output: Output) -> list[dg.AssetCheckResult]:
    # The build has run the blocking checks. They run again only to show which one failed.
    found = {check: check(output) if output.manifest.blocked else None for check in stage.blocking}
    found |= {check: check(output) for check in CHECKS.get(stage.name, ())}
    return [_result(stage, check, problem) for check, problem in found.items()]


def problems(found: Sequence[dg.AssetCheckResult]) -> list[str]:
    return [str(one.metadata["problem"].value) for one in found if "problem" in one.metadata]


def _result(stage: Stage, check: Check, problem: str | None) -> dg.AssetCheckResult:
    # A file that is not used stops nothing, but `snasa run` fails for it, so it is shown in red.
    is_error = check in stage.blocking or check is every_file_is_used
    kind = "unknown" if isinstance(problem, Unknown) else "problem"
    return dg.AssetCheckResult(
        check_name=check.__name__,
        passed=problem is None,
        severity=dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN,
        metadata={kind: str(problem)} if problem else {},
    )


@contextmanager
def recording(
    project: Project, context: dg.AssetExecutionContext, result: dg.MaterializeResult
) -> Iterator[None]:
    """Yield the result within this, and its checks are the ones shown, however runs overlap.

    Dagster shows the checks of the run that was launched last. If an earlier run materializes the
    asset after that one, as a training does while posts are scored, it says "Not evaluated".
    """
    if not result.check_results:
        yield
        return
    with project.lock("recording checks", quiet=True):
        yield
        for one in result.check_results:
            key = dg.AssetCheckKey(context.asset_key, str(one.check_name))
            if _is_hidden(context, key):
                _record_again(context, key)


def _is_hidden(context: dg.AssetExecutionContext, key: dg.AssetCheckKey) -> bool:
    """Whether the check shown is of another run, which will not evaluate it any more."""
    shown = context.instance.get_latest_asset_check_evaluation_record(key)
    if shown is None or shown.run_id == context.run.run_id:
        return False
    other = context.instance.get_run_by_id(shown.run_id)
    return shown.status.name != "PLANNED" or other is None or other.is_finished


def _record_again(context: dg.AssetExecutionContext, key: dg.AssetCheckKey) -> None:
    """The copy belongs to no run, and `snasa forget` could not delete it, so it quotes nothing."""
    instance = context.instance
    run_id = context.run.run_id
    for entry in instance.all_logs(run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION):
        evaluation = entry.get_dagster_event().asset_check_evaluation_data
        if evaluation.asset_check_key == key:
            source = {"evaluated in run": dg.MetadataValue.dagster_run(run_id)}
            instance.report_runless_asset_event(evaluation.with_metadata(source))
