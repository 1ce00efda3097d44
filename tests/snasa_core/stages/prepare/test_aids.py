"""Helpers, emoji labels and teachers, through the pipeline."""

import numpy as np
import pytest

from snasa_core import SentimentClassifier
from snasa_core.base.errors import SnasaError
from snasa_core.project.registry import Registry
from snasa_core.stages.graph import steps
from snasa_core.workflows.starter import FOLDER
from snasa_core.workflows.triggers import Memory, plan_training


@pytest.fixture(scope="module")
def blended(new_workspace, starter):
    """The default kind and its student, run through Dagster. The helper's labels are all wrong."""
    made, english = new_workspace(), starter("english")
    wrong = {"negative": "positive", "neutral": "negative", "positive": "neutral"}
    made.add("en", [row | {"label": wrong[row["label"]]} for row in english], "--no-model")
    made.add("mix", starter("hinglish"), "--with", "en", language="hi-en")
    made.snasa("add", "mix", FOLDER / "hinglish-unlabelled.tsv")
    made.set("models.mix.training", epochs=4)
    made.set("models.mix.emoji", map="paper")
    made.snasa("distill", "mix")
    made.snasa("run")
    return made


@pytest.mark.slow
def test_the_default_is_a_blend_whose_report_shows_each_aids_gain(blended):
    assert [(row["model"], row["kind"]) for row in blended.json("report")] == [
        ("mix", "blend"),
        ("mix-fast", "linear"),
    ]
    gains = {row["aid"]: row for row in blended.table("models/mix/aids", "gains")}
    assert set(gains) == {"en", "emoji labels"} and not gains["en"]["used"]
    train = blended.table("models/mix/aids", "train")
    assert not any(row["helper"] and row["label_source"] == "given" for row in train)
    assert any(row["label_source"] == "emoji" for row in train) == gains["emoji labels"]["used"]
    page = (blended.root / "data_lake/reports/hi-en.html").read_text("utf-8")
    assert f"{gains['en']['log_loss_gain']:.3f}" in page and "left out" in page


@pytest.mark.slow
def test_a_student_follows_its_teacher_and_sees_no_dev_or_test_text(blended, tmp_path):
    (step,) = (s for s in steps(blended.project.config) if s.stage.name == "teacher_labeled")
    assert [need.path for need in step.needs] == ["models/mix-fast/dataset", "models/mix/promoted"]
    rows = blended.table(step.path, "train")
    taught = [row for row in rows if row["label_source"] == "teacher"]
    teacher = Registry(blended.project, "mix").load()
    expected = teacher.balanced(teacher.predict_proba([row["text"] for row in taught]))
    assert len(taught) > 30
    np.testing.assert_allclose([row["probabilities"] for row in taught], expected, atol=1e-5)
    held = [row for name in ("dev", "test") for row in blended.table("models/mix/dataset", name)]
    assert not {row["near_key"] for row in rows} & {row["near_key"] for row in held}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mix"], "already a model 'mix-fast'"),
        (["mix-fast"], "'mix-fast' cannot teach"),
        (["mixx"], "Did you mean 'mix'"),
    ],
)
def test_a_wrong_teacher_is_refused(blended, arguments, message):
    assert message in blended.refused("distill", *arguments)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["blend", "emoji-snasa"])
def test_the_estimator_gives_the_pipelines_model(workspace, starter, kind):
    def columns(rows):
        return [row["text"] for row in rows], [row["label"] for row in rows]

    signs = {"negative": " 😡", "neutral": "", "positive": " 😍"}
    rows = [row | {"text": row["text"] + signs[row["label"]]} for row in starter("hindi")]
    labelled, test, helper = rows[:60], rows[60:70], starter("english")[:30]
    unlabelled = columns(rows[70:130])[0]
    workspace.add("en", helper, "--no-model")
    options = "--with", "en", "--kind", kind, "--test", workspace.save("test.csv", test)
    workspace.add("hi", labelled, *options, language="hi")
    workspace.drop("hi", "posts.csv", [{"text": text} for text in unlabelled])
    workspace.build(until="promoted")
    assert workspace.facts("models/hi/emoji_labeled")["rows_labelled"] > 30

    stored = Registry(workspace.project, "hi").load()
    estimator = SentimentClassifier("hi", kind=kind)
    estimator.fit(*columns(labelled), helper=columns(helper), unlabelled=unlabelled)
    for corpus in stored.about.stages["vocabulary"]["corpora"]:
        corpus["test_coverage"] = None  # The estimator has no test rows.
    for stage, facts in estimator.model_.about.stages.items():
        assert facts == stored.about.stages[stage]
    texts = columns(test)[0]
    np.testing.assert_array_equal(estimator.predict_proba(texts), stored.predict_proba(texts))


@pytest.mark.slow
def test_a_changed_lexicon_file_retrains(trained):
    trained.set("models.en", lexicons=["mine.toml", "bundled"])
    with pytest.raises(SnasaError, match=r"mine\.toml cannot be read"):
        trained.build()
    for label in ("positive", "negative"):
        (trained.root / "mine.toml").write_text(f'{label} = "love* great"')
        assert "models/en/trained" in trained.build()


@pytest.mark.slow
def test_a_student_is_not_tested_on_rows_that_its_teacher_trained_on(trained):
    trained.snasa("distill", "en")
    trained.snasa("promote", "en", trained.versions("en").promoted)
    trained.set("corpora.en", test_share=0.4)
    trained.build()
    teacher, student = trained.json("report")
    assert student["left_out"] == teacher["left_out"] > 50


@pytest.mark.slow
def test_the_sensor_gives_a_student_its_new_texts_when_its_teacher_is_due(trained, starter):
    trained.snasa("distill", "en")
    trained.build()
    trained.set("models.en", seed=1)
    trained.drop("en", "new.csv", [{"text": row["text"]} for row in starter("spanish")])
    trained.build(until="clean")
    planned = [step.path for step in plan_training(trained.project, Memory()).steps]
    assert {"models/en-fast/dataset", "models/en-fast/trained"} < set(planned)
