"""How a step of the lineage becomes a Dagster asset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dagster as dg
import pyarrow as pa

from assets.metadata import table_metadata
from assets.resource import RESOURCE_KEY, ProjectResource
from snasa_core.base.errors import SnasaError, UnreachableError
from snasa_core.engine.build import materialize
from snasa_core.engine.work import Step
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Manifest, fingerprint
from snasa_core.stages.graph import scoring

ERROR_TAG = "snasa_error"  # marks a failure whose description is all that a user needs
SCORING_TAG = "fits_nothing"
QUEUES = ("cpu", "gpu")
_TRAINING = ("aids", "trained")


@dataclass(frozen=True)
class Stored:
    """A step's output, as its metadata and checks see it."""

    project: Project
    step: Step
    manifest: Manifest

    @property
    def facts(self) -> dict[str, Any]:
        return self.manifest.facts[self.step.stage.name]

    def read(self, table: str, columns: list[str] | None = None) -> pa.Table:
        return self.project.lake.read(self.manifest, table, columns)


class Unknown(str):
    """What a check gives if it has nothing to judge by. It does not pass, yet nothing is wrong."""


# A claim about a step's output. It gives what is wrong, or None; its docstring describes it.
Check = Callable[[Stored], str | None]


@dataclass(frozen=True)
class View:
    """All that Dagster shows of a stage."""

    description: str
    table: str | None  # the main one
    metadata: Callable[[Stored], dict[str, Any]] = lambda stored: {}
    blocking: Sequence[Check] = ()
    warnings: Sequence[Check] = ()


def asset_key(step: Step) -> dg.AssetKey:
    if step.area == "reports":
        return dg.AssetKey(
            ["reports", "overview" if step.stage.name == "overview" else f"report_{step.name}"]
        )
    if step.area == "papers":
        return dg.AssetKey(["papers", step.name])
    return dg.AssetKey([step.name, step.stage.name])


def code_version(project: Project, step: Step) -> str:
    """The stage's version and a hash of its settings, so that Dagster shows a change as stale."""
    # Some stages also depend on the lake, such as on the inbox's files. That is data, which
    # changes while the definitions stay loaded, so here they are shown an empty lake.
    without_data = replace(project, lake=Lake("memory://snasa-empty"))
    try:
        settings = step.stage.settings(without_data, step.name)
    except SnasaError:  # the step will report it, and the other assets must still load
        settings = None
    if not settings:
        return str(step.stage.version)
    return f"{step.stage.version}-{fingerprint(settings)}"


def step_asset(step: Step, view: View, version: str) -> dg.AssetsDefinition:
    key = asset_key(step)
    kind = {"corpora": "corpus", "models": "model"}.get(step.area)
    checks = [*view.blocking, *view.warnings]

    # Dagster's blocking stops only the run that a check fails in. This stops later ones too.
    def objection(project: Project, made: Manifest) -> str | None:
        return next(
            filter(None, (check(Stored(project, step, made)) for check in view.blocking)), None
        )

    @dg.asset(
        key=key,
        deps=[asset_key(need) for need in step.needs],
        description=view.description,
        group_name=f"{kind}_{step.name}".replace("-", "_") if kind else step.area,
        code_version=version,
        tags={SCORING_TAG: ""} if scoring([step]) else {},
        op_tags={"dagster-celery/queue": "gpu" if step.stage.name in _TRAINING else "cpu"},
        required_resource_keys={RESOURCE_KEY},
        check_specs=[
            dg.AssetCheckSpec(
                check.__name__,
                asset=key,
                description=check.__doc__,
                blocking=check in view.blocking,
            )
            for check in checks
        ],
    )
    def asset(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        resource: ProjectResource = getattr(context.resources, RESOURCE_KEY)
        try:
            project = resource.open()
            manifest, built = materialize(
                project, step, partial(objection, project), resource.recruit()
            )
        except (SnasaError, UnreachableError) as error:
            raise dg.Failure(str(error), metadata={ERROR_TAG: True}) from None
        stored = Stored(project, step, manifest)
        metadata = table_metadata(project.lake, manifest, view.table) if view.table else {}
        return dg.MaterializeResult(
            metadata=view.metadata(stored) | metadata | {"rebuilt": built},
            data_version=dg.DataVersion(manifest.fingerprint),
            check_results=[_result(check, stored, check in view.blocking) for check in checks],
        )

    return asset


def _result(check: Check, stored: Stored, blocking: bool) -> dg.AssetCheckResult:
    problem = check(stored)
    kind = "unknown" if isinstance(problem, Unknown) else "problem"
    return dg.AssetCheckResult(
        check_name=check.__name__,
        passed=problem is None,
        severity=dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
        metadata={kind: str(problem)} if problem else {},
    )
