"""`make test` builds every stage at least here, so this test must never be marked slow."""

from assets.lineage import view_of
from assets.views import Outcome, metadata_of
from snasa_core.engine.build import inputs_of
from snasa_core.papers.experiments import TABLES
from snasa_core.stages.graph import model_stages, steps


def test_every_stage_is_built_and_then_current_and_can_be_shown(workspace, starter):
    """The starter's texts stand in for a paper's two corpora."""
    english, hindi = "paper-semeval2017_4a", "paper-iitp_product_midas"
    workspace.add(english, starter("english")[:45], "--kind", "asv", "--representation", "glove")
    workspace.add(hindi, starter("hindi")[:45], "--with", english, language="hi")
    workspace.drop(hindi, "posts.csv", starter("hindi-unlabelled")[:20])
    workspace.hurry(hindi)
    workspace.snasa("distill", hindi)
    for experiment in TABLES["snasa-figure-3"].experiments:
        workspace.set(f"models.{experiment.name}", **experiment.declaration)
        workspace.hurry(experiment.name)
    workspace.set("reproduce", tables=["snasa-figure-3"])

    built = workspace.build()

    every = steps(workspace.project.config)
    assert built == [step.path for step in every]
    assert {step.stage.area for step in every} == {"corpora", "models", "reports", "papers"}
    assert {stage.name for stage in model_stages()} <= {step.stage.name for step in every}
    assert workspace.build() == []

    project = workspace.project
    for step in every:
        manifest = project.lake.manifest(step.path)
        outcome = Outcome(project, step.name, manifest, inputs_of(project, step), earlier=None)
        shown = metadata_of(step.stage, view_of(step.stage), outcome)
        assert ("preview" in shown) == bool(step.stage.tables), step.path
