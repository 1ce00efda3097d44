"""How a step of the lineage becomes a Dagster asset."""

from collections.abc import Iterator
from dataclasses import replace

import dagster as dg

from assets import checks
from assets.links import report_url
from assets.metadata import warnings
from assets.resource import RESOURCE_KEY, ProjectResource
from assets.views import Outcome, View, metadata_of
from snasa_core.base.errors import SnasaError, UnreachableError
from snasa_core.engine.build import inputs_of, materialize
from snasa_core.engine.stage import Step
from snasa_core.project import Project
from snasa_core.project.lake import Lake, fingerprint

ERROR_TAG = "snasa_error"  # marks a failure whose description is all that a user needs
SCORING_TAG = "fits_nothing"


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


def step_asset(project: Project, step: Step, view: View) -> dg.AssetsDefinition:
    key = asset_key(step)
    kind = {"corpora": "corpus", "models": "model"}.get(step.stage.area)
    stage = step.stage
    # The link is part of the definition, since one stored by a run would outlive its server.
    url = report_url(project.config, step)
    link = f"**[Open the report]({url})**\n\n" if url else ""

    @dg.asset(
        key=key,
        deps=[asset_key(need) for need in step.needs],
        description=link + stage.description,
        metadata={"report": dg.MetadataValue.url(url)} if url else {},
        group_name=f"{kind}_{step.name}".replace("-", "_") if kind else step.stage.area,
        code_version=code_version(project, step),
        tags={SCORING_TAG: ""} if stage.on_arrival else {},
        op_tags={"dagster-celery/queue": stage.queue},
        required_resource_keys={RESOURCE_KEY},
        check_specs=checks.specs(stage, key),
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        resource: ProjectResource = getattr(context.resources, RESOURCE_KEY)
        try:
            result = _materialized(resource, step, view)
            with checks.recording(resource.open(), context, result):
                yield result
        except (SnasaError, UnreachableError) as error:
            raise dg.Failure(str(error), metadata={ERROR_TAG: True}) from None

    return asset


def _materialized(resource: ProjectResource, step: Step, view: View) -> dg.MaterializeResult:
    project = resource.open()
    earlier = project.lake.manifest(step.path)
    manifest, built = materialize(project, step, resource.recruit())
    outcome = Outcome(project, step.name, manifest, inputs_of(project, step), earlier)
    results = checks.results(step.stage, outcome)
    metadata = warnings(checks.problems(results)) | metadata_of(step.stage, view, outcome)
    return dg.MaterializeResult(
        metadata=metadata | {"rebuilt": built},
        data_version=dg.DataVersion(manifest.fingerprint),
        check_results=results,
    )
