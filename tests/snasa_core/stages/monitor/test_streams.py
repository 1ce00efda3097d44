"""A stream in several languages, scored by the project's models and the ready one."""

import csv
from collections import Counter

import pytest
from fastapi.testclient import TestClient

from assets.lineage import project_assets
from pipelines.serving import app
from pipelines.serving.scorer import Scorer
from snasa_core.engine.build import materialize, out_of_date
from snasa_core.project.registry import Registry
from snasa_core.stages import graph
from snasa_core.stages.monitor.lineup import Lineup
from snasa_core.workflows.triggers import Memory, plan_scoring

EACH = 60
HOMES = {"hinglish": "hinglish", "telugu": "telugu", "spanish": "ready"}
PREDICTIONS = "models/feed/predictions"

pytestmark = pytest.mark.slow


def score(workspace):
    """As `snasa run --no-train` does, without Dagster."""
    steps = graph.scoring(graph.steps(workspace.project.config))
    stale = out_of_date(workspace.project, steps)
    for step in steps:
        if step.path in stale:
            materialize(workspace.project, step)


def routes(workspace):
    return {row["id"]: row["model"] for row in workspace.table(PREDICTIONS, "posts")}


def sheet(workspace, *options):
    workspace.snasa("review", "feed", "-o", "sheet.csv", *options)
    with (workspace.root / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def truth(starter):
    return {f"{name} {at}": row for name in HOMES for at, row in enumerate(starter(name)[:EACH])}


@pytest.fixture(scope="module")
def posts(truth):
    return [
        {"id": id, "text": row["text"], "time": "2024-03-05 12:00", "model": "A1"}
        for id, row in truth.items()
    ]


@pytest.fixture(scope="module")
def _mixed(new_workspace, starter, posts):
    made = new_workspace()
    made.add("feed", posts, "--kind", "linear", language="auto")
    made.add("hinglish", starter("hinglish")[EACH:], "--kind", "linear", language="hi-en")
    made.add("telugu", starter("telugu")[EACH:], "--kind", "linear", language="te")
    made.snasa("run", "hinglish", "telugu")
    score(made)
    return made


@pytest.fixture
def mixed(_mixed, tmp_path):
    return _mixed.copy(tmp_path / "project")


def test_with_no_model_the_ready_one_scores_and_its_errors_are_unmeasured(workspace, posts):
    workspace.add("feed", posts, language="auto")
    score(workspace)
    before_training = routes(workspace)
    workspace.snasa("run")
    assert routes(workspace) == before_training == dict.fromkeys(before_training, "ready")
    assert "unmeasured" in workspace.snasa("trend", "feed").stderr
    for row in workspace.lines("trend", "feed"):
        assert (row["share"], row["low"], row["high"]) == (row["raw_share"], None, None)
        assert row["unmeasured"] == row["n"] > 2 * EACH


def test_each_post_is_scored_by_the_version_that_suits_it(mixed, posts):
    stored = mixed.table(PREDICTIONS, "posts")
    assert len(stored) == len(posts)
    assert sum(row["model"] == HOMES[row["id"].split()[0]] for row in stored) > 0.95 * len(posts)
    telugu = Registry(mixed.project, "telugu").load()
    own = [row for row in stored if row["model"] == "telugu"]
    assert [row["label"] for row in own] == list(telugu.predict([row["text"] for row in own]))
    assert {row["version"] for row in own} == {telugu.about.version}
    assert mixed.facts(PREDICTIONS)["posts_by_model"] == Counter(routes(mixed).values())
    predicted = mixed.lines("predict", "feed.csv", "--model", "feed")
    assert {row["id"]: row["model"] for row in predicted} == routes(mixed)
    assert "Name it alone" in mixed.refused("explain", "hi", "--model", "feed", "--model", "telugu")


def test_the_lineage_shows_the_models(mixed):
    assets = {asset.key.to_user_string(): asset for asset in project_assets(mixed.project)}
    needs = {key.to_user_string() for key in assets["feed/predictions"].dependency_keys}
    assert needs == {"feed/clean", "feed/promoted", "hinglish/promoted", "telugu/promoted"}


def test_a_trend_corrects_each_models_posts_by_its_own_errors(mixed):
    def positive(*options):
        return [row for row in mixed.lines("trend", "feed", *options) if row["class"] == "positive"]

    hinglish, ready, telugu = by_model = positive("--by", "model")
    assert (ready["group"], ready["low"], ready["unmeasured"]) == ("ready", None, ready["n"])
    assert telugu["version"] == mixed.versions("telugu").promoted
    for row in (hinglish, telugu):
        assert row["low"] < row["share"] < row["high"] and not row["unmeasured"]
    (whole,) = positive()
    assert whole["n"] == sum(row["n"] for row in by_model)
    for name, of_ready in (("share", ready["share"]), ("low", 0), ("high", 1)):
        count = sum(row[name] * row["n"] for row in (hinglish, telugu)) + of_ready * ready["n"]
        assert whole[name] == pytest.approx(count / whole["n"], abs=1e-3)
    assert [row["group"] for row in positive("--by", "input_model")] == ["A1"]


def test_an_audit_measures_the_stream_and_the_ready_model(mixed, truth):
    rows = sheet(mixed, "--audit", 140)
    mixed.drop("feed", "a.csv", [row | {"your_label": truth[row["id"]]["label"]} for row in rows])
    score(mixed)
    labels = {row["id"]: row["label"] for row in mixed.table(PREDICTIONS, "posts")}
    right = sum(labels[row["id"]] == truth[row["id"]]["label"] for row in rows)
    (month,) = mixed.table("models/feed/audit", "months")
    assert (month["n"], month["accuracy"]) == (140, pytest.approx(right / 140))
    assert all(row["low"] is not None for row in mixed.lines("trend", "feed", "--by", "model"))


def test_the_report_of_a_stream_without_labels_has_its_trend_and_its_audit(mixed, truth):
    rows = sheet(mixed, "--audit", 100)
    mixed.drop("feed", "a.csv", [row | {"your_label": truth[row["id"]]["label"]} for row in rows])
    mixed.build()
    shown = mixed.snasa("report").stdout
    assert "Audit of feed" in shown and "unmeasured" not in shown
    page = (mixed.root / "data_lake/reports/auto.html").read_text("utf-8")
    assert "<h3>Audit</h3>" in page and "Trend by day" in page


def test_no_audit_is_advised_for_posts_too_few_to_be_measured(workspace, posts):
    workspace.add("feed", posts[:20], language="auto")
    score(workspace)
    assert "too few for an audit" in workspace.snasa("trend", "feed").stderr


def test_a_new_model_and_a_new_file_are_scored_unasked(mixed, starter):
    mixed.add("spanish", starter("spanish")[EACH:], "--kind", "linear", language="es")
    topics = [row | {"label": f"topic {row['label']}"} for row in starter("spanish")]
    mixed.add("topics", topics, "--kind", "linear", language="es")
    mixed.snasa("run", "spanish", "topics")
    assert Counter(routes(mixed).values())["spanish"] > 0.9 * EACH
    assert list(mixed.facts(PREDICTIONS)["models_left_out"]) == ["topics"]

    score(mixed)
    mixed.drop("feed", "new.csv", [{"id": "new", "text": "yeh phone bilkul bakwas hai yaar"}])
    memory = Memory()
    plan_scoring(mixed.project, memory)
    for step in plan_scoring(mixed.project, memory).steps:
        materialize(mixed.project, step)
    assert routes(mixed)["new"] == "hinglish"


def test_a_promotion_scores_the_stream_again(mixed, starter):
    def versions():
        stored = mixed.table(PREDICTIONS, "posts")
        return {row["version"] for row in stored if row["model"] == "telugu"}

    (first,) = versions()
    mixed.set("models.telugu", seed=1)
    mixed.drop("telugu", "more.csv", starter("telugu")[:20])
    mixed.snasa("run", "telugu")
    newest = mixed.versions("telugu").versions[-1].id
    for version in (newest, first):
        mixed.snasa("promote", "telugu", version)
        assert versions() == {version}
    assert newest != first


def test_the_streams_labels_train_a_model_for_the_remaining_posts(mixed, starter):
    mixed.drop("feed", "labels.csv", starter("spanish")[EACH:])
    mixed.snasa("run")
    found = routes(mixed)
    assert (found["spanish 1"], found["telugu 1"]) == ("feed", "telugu")
    uncertain = [row["id"] for row in sheet(mixed) if row["why"] == "uncertain"]
    assert {found[id] for id in uncertain} == {"feed"}


def test_a_model_scores_an_unlabelled_corpus_beside_its_labelled_one(trained, posts):
    trained.add("new", posts[:40], "--no-model")
    trained.set("models.en", corpora=["en", "new"])
    trained.build()
    scored = trained.table("models/en/predictions", "posts")
    assert Counter(row["corpus"] for row in scored) == {"en": 360, "new": 40}
    assert [row["corpus"] for row in trained.json("report") if row["n"]] == ["en"]


def test_a_server_names_the_model_of_each_text(mixed, posts):
    scorer = Scorer(Lineup.now(mixed.project, "feed").load("cpu"), lambda model: None)
    with TestClient(app.application(scorer, ["*"])) as client:
        texts = [post["text"] for post in posts]
        answers = client.post("/predict", json={"texts": texts}).json()["predictions"]
        assert [answer["model"] for answer in answers] == list(routes(mixed).values())
        assert client.get("/health").json()["model"] == "feed"


def test_a_stream_with_no_dates_is_scored(workspace, starter):
    rows = [{"text": row["text"]} for row in starter("spanish")[:20] + starter("hindi")[:20]]
    workspace.add("feed", rows, language="auto")
    workspace.build()
    assert len(workspace.table("models/feed/predictions", "posts")) == 40
    assert workspace.table("models/feed/predictions", "trend") == []
