"""How a step of the lineage becomes a Dagster asset."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import dagster as dg

from assets.metadata import figures, table_metadata
from assets.resource import RESOURCE_KEY, ProjectResource
from snasa_core.base.errors import SnasaError, UnreachableError
from snasa_core.engine.build import inputs_of, materialize
from snasa_core.engine.stage import Check, Step
from snasa_core.engine.work import Output
from snasa_core.project import Project
from snasa_core.project.lake import Lake, fingerprint
from snasa_core.stages.publish.checks import CHECKS, Unknown

ERROR_TAG = "snasa_error"  # marks a failure whose description is all that a user needs
SCORING_TAG = "fits_nothing"


@dataclass(frozen=True)
class View:
    """What Dagster shows of a stage besides its description, its facts and its main table."""

    metadata: Callable[[Output], dict[str, Any]] = lambda output: {}


def asset_key(step: Step) -> dg.AssetKey:
    if step.stage.area == "reports":
        return dg.AssetKey(
            ["reports", "overview" if step.stage.name == "overview" else f"report_{step.name}"]
        )
    if step.stage.area == "papers":
        return dg.AssetKey(["papers", step.name])
    return dg.AssetKey([step.name, step.stage.name])


def code_version(project: Project, step: Step) -> str:
    """The stage's version and a hash of its settings and libraries, so that changes show."""
    # Some stages also depend on the lake, such as on the inbox's files. That is data, which
    # changes while the definitions stay loaded, so here they are shown an empty lake.
    without_data = replace(project, lake=Lake("memory://snasa-empty"))
    try:
        settings = step.stage.settings(without_data, step.name)
    except SnasaError:  # the step will report it, and the other assets must still load
        settings = None
    return f"{step.stage.version}-{fingerprint([settings, step.rules(project)])}"


def step_asset(step: Step, view: View, version: str) -> dg.AssetsDefinition:
    key = asset_key(step)
    kind = {"corpora": "corpus", "models": "model"}.get(step.stage.area)
    stage = step.stage

    @dg.asset(
        key=key,
        deps=[asset_key(need) for need in step.needs],
        description=stage.description,
        group_name=f"{kind}_{step.name}".replace("-", "_") if kind else step.stage.area,
        code_version=version,
        tags={SCORING_TAG: ""} if stage.on_arrival else {},
        op_tags={"dagster-celery/queue": stage.queue},
        required_resource_keys={RESOURCE_KEY},
        check_specs=[
            dg.AssetCheckSpec(
                check.__name__,
                asset=key,
                description=check.__doc__,
                blocking=check in stage.blocking,
            )
            for check in (*stage.blocking, *CHECKS.get(stage.name, ()))
        ],
    )
    def asset(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        try:
            return _materialized(getattr(context.resources, RESOURCE_KEY), step, view)
        except (SnasaError, UnreachableError) as error:
            raise dg.Failure(str(error), metadata={ERROR_TAG: True}) from None

    return asset


def _materialized(resource: ProjectResource, step: Step, view: View) -> dg.MaterializeResult:
    stage = step.stage
    project = resource.open()
    manifest, built = materialize(project, step, resource.recruit())
    output = Output(project, step.name, manifest, inputs_of(project, step))
    metadata = figures(stage.facts_in(manifest.facts)) | view.metadata(output)
    if stage.tables:
        metadata |= table_metadata(project.lake, manifest, next(iter(stage.tables)))
    # The build has run the blocking checks. They run again only to show which one failed.
    results = [
        _result(check, check(output) if manifest.blocked else None, dg.AssetCheckSeverity.ERROR)
        for check in stage.blocking
    ]
    warnings = CHECKS.get(stage.name, ())
    results += [_result(one, one(output), dg.AssetCheckSeverity.WARN) for one in warnings]
    return dg.MaterializeResult(
        metadata=metadata | {"rebuilt": built},
        data_version=dg.DataVersion(manifest.fingerprint),
        check_results=results,
    )


def _result(
    check: Check, problem: str | None, severity: dg.AssetCheckSeverity
) -> dg.AssetCheckResult:
    kind = "unknown" if isinstance(problem, Unknown) else "problem"
    return dg.AssetCheckResult(
        check_name=check.__name__,
        passed=problem is None,
        severity=severity,
        metadata={kind: str(problem)} if problem else {},
    )
