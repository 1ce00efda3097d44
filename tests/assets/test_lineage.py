"""The graph, and that each check can fail."""

import dagster as dg
import numpy as np
import pyarrow as pa
import pytest

from assets.lineage import project_assets
from pipelines.instance import dagster_home
from snasa_core.engine.build import inputs_of
from snasa_core.engine.work import Output
from snasa_core.fitting.emoji_labeled import EMOJI_LABELED
from snasa_core.fitting.pairs import PAIRS
from snasa_core.fitting.segmented import SEGMENTED
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.graph import steps
from snasa_core.stages.prepare import stage_of
from snasa_core.stages.publish import checks

POOR_COVERAGE = {"corpus": "a", "words": 1, "trigrams": 1, "dev_coverage": 0.1, "test_coverage": 1}


def test_the_graph(siamese):
    edges = {
        asset.key.to_user_string(): " ".join(
            sorted(k.to_user_string() for k in asset.dependency_keys)
        )
        for asset in project_assets(siamese.project)
    }
    assert edges == {
        "en/inbox": "",
        "en/raw": "en/inbox",
        "en/clean": "en/raw",
        "mix/inbox": "",
        "mix/raw": "mix/inbox",
        "mix/clean": "mix/raw",
        "mix/dataset": "en/clean mix/clean",
        "mix/segmented": "mix/dataset",
        "mix/emoji_labeled": "mix/dataset",
        "mix/vocabulary": "mix/dataset mix/emoji_labeled mix/segmented",
        "mix/pairs": "mix/dataset mix/emoji_labeled",
        "mix/trained": "mix/dataset mix/emoji_labeled mix/pairs mix/segmented mix/vocabulary",
        "mix/validation": "mix/trained",
        "mix/promoted": "mix/validation",
        "mix/baseline": "mix/dataset",
        "mix/evaluation": "mix/baseline mix/dataset mix/promoted",
        "mix/predictions": "mix/clean mix/promoted",
        "mix/doubts": "mix/dataset",
        "mix/audit": "mix/clean mix/promoted",
        "reports/report_hi-en": "en/clean mix/audit mix/doubts mix/evaluation mix/predictions",
        "reports/overview": "reports/report_hi-en",
    }


def test_history_persists_with_metadata_worth_opening(siamese):
    with dg.DagsterInstance.from_config(str(dagster_home(siamese.project))) as instance:
        assert not instance.telemetry_enabled
        event = instance.get_latest_materialization_event(dg.AssetKey(["mix", "evaluation"]))
    shown = event.asset_materialization.metadata
    assert shown["macro_f1"].value == siamese.json("report")[0]["macro_f1"]
    assert shown["dagster/row_count"].value == 3
    assert {r.data["file"] for r in shown["input files"].records} >= {"en.csv", "mix.csv"}
    assert {"version", "seed", "code", "config", "confusion matrix", "Accuracy by epoch"} < set(
        shown
    )


def column(name, value):
    return lambda table, stored: table.set_column(
        table.column_names.index(name), name, pa.array([value] * len(table), table[name].type)
    )


@pytest.mark.parametrize(
    ("check", "stage", "table", "damage"),
    [
        (checks.texts_keep_their_words, "clean", "posts", column("clean", "<url> 1")),
        (
            DATASET.blocking[0],
            "dataset",
            "dev",
            lambda _, s: s.read("train"),
        ),
        (
            stage_of(SEGMENTED).blocking[0],
            "segmented",
            "words",
            column("morphs", ["a"]),
        ),
        (
            stage_of(EMOJI_LABELED).blocking[0],
            "emoji_labeled",
            "train",
            column("label_source", "emoji"),
        ),
        (checks.emoji_agree_with_given_labels, "emoji_labeled", None, {"agreement": 0.53}),
        (
            checks.dev_trigrams_are_known,
            "vocabulary",
            None,
            {"corpora": [POOR_COVERAGE]},
        ),
        (stage_of(PAIRS).blocking[0], "pairs", "pairs", column("y", 1)),
        (checks.every_class_is_recognized, "validation", None, {"never_right": ["neutral"]}),
        (checks.newest_candidate_is_served, "promoted", None, {"version": "older"}),
        (
            checks.model_beats_the_majority_class,
            "evaluation",
            "scores",
            column("difference_low", -0.1),
        ),
        (checks.posts_are_in_scope, "predictions", "drift", column("out_of_scope", 0.5)),
    ],
)
def test_a_check_passes_on_good_output_and_fails_on_bad(siamese, check, stage, table, damage):
    project = siamese.project
    (step,) = (s for s in steps(project.config) if (s.name, s.stage.name) == ("mix", stage))
    stored = Output(project, step.name, project.lake.manifest(step.path), inputs_of(project, step))
    assert check(stored) is None
    if table:
        damaged = damage(stored.read(table), stored)
        stored.manifest.tables[table] = [project.lake.write_part("scratch/damaged", damaged)]
    else:
        stored.manifest.facts[stage].update(damage)
    assert check(stored)


@pytest.mark.slow
def test_a_failed_blocking_check_stops_later_runs_too(trained, monkeypatch):
    monkeypatch.setattr("snasa_core.data.splits.near", lambda rows, _: np.zeros(len(rows), bool))
    trained.drop(
        "en",
        "test/leak.csv",
        [
            {"text": r["text"], "label": r["label"]}
            for r in trained.table("models/en/dataset", "train")[:20]
        ],
    )
    for _ in range(2):
        assert "20 training rows of en" in trained.refused("run")
    assert len(trained.versions("en").versions) == 1
