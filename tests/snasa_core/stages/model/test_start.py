"""The road from no labels to enough: the prior, weak labels, and the first measured version."""

import csv

import numpy as np
import pytest

import snasa_core
from snasa_core.base.errors import SnasaError
from snasa_core.models.ready import weights
from snasa_core.workflows.triggers import Memory, plan_training

NEXT = {"negative": "neutral", "neutral": "positive", "positive": "negative"}
TOPICS = {"negative": "complaint", "neutral": "question", "positive": "praise"}


def unlabelled(rows):
    return [
        {"text": row["text"], "time": f"2024-03-0{1 + at % 3} 12:00"} for at, row in enumerate(rows)
    ]


def relabelled(rows, names):
    return [{"text": row["text"], "label": names[row["label"]]} for row in rows]


def served(workspace, name="mix"):
    return snasa_core.load(
        workspace.root / f"data_lake/models/{name}/versions/{workspace.versions(name).promoted}"
    )


def accuracy(model, rows):
    return np.mean(model.predict([row["text"] for row in rows]) == [row["label"] for row in rows])


def shares(model):
    return {member.name or member.kind: member.share for member in model.about.members}


@pytest.fixture(scope="module")
def rows(starter):
    found = starter("hinglish")
    return [found[at] for at in np.random.default_rng(0).permutation(len(found))]


@pytest.fixture(scope="module")
def _first_day(new_workspace, rows):
    made = new_workspace()
    made.add("mix", unlabelled(rows[:260]), language="hi-en")
    made.hurry("mix")
    made.output = made.snasa("run")
    return made


@pytest.fixture
def first_day(_first_day, tmp_path):
    return _first_day.copy(tmp_path / "project")


def test_a_corpus_with_no_labels_runs_and_says_that_it_is_unmeasured(_first_day, rows):
    assert "Its errors are unmeasured" in _first_day.output.stdout
    assert "snasa review mix" in _first_day.output.stdout
    assert _first_day.json("report") == []
    assert [version.kind for version in _first_day.versions("mix").versions] == ["ready"]
    for page in ("index", "hi-en"):
        html = (_first_day.root / f"data_lake/reports/{page}.html").read_text("utf-8")
        assert "95% intervals" not in html
        assert "its errors are unmeasured" in html and "macro-F1" not in html.partition("</style>")[
            2
        ].replace("macro-F1 alone", "")
    assert len(_first_day.table("models/mix/predictions", "posts")) == 260
    trend = _first_day.lines("trend", "mix")
    assert trend and all(row["low"] is None and row["unmeasured"] for row in trend)

    model = served(_first_day)
    assert accuracy(model, rows[260:]) > 0.6
    scope = model.predict_table(["bilkul bakwas phone hai", "Šodien ir ļoti skaists laiks"])
    assert scope["in_scope"].to_pylist() == [True, False]


def test_an_export_of_it_does_not_change_with_the_ready_model(first_day, rows, monkeypatch):
    first_day.snasa("export", "mix", "out")
    assert "are unmeasured" in (first_day.root / "out/README.md").read_text("utf-8")
    before = snasa_core.load(first_day.root / "out").predict_proba([rows[-1]["text"]])
    monkeypatch.setattr(weights, "WEIGHTS", None)
    monkeypatch.setattr(weights, "bundled_weights", None)
    after = snasa_core.load(first_day.root / "out").predict_proba([rows[-1]["text"]])
    np.testing.assert_array_equal(before, after)


def test_the_first_label_teaches_and_wakes_the_sensor(first_day):
    text = "zorbax quilto mennik"
    before = served(first_day).predict_proba([text])[0, 0]
    first_day.snasa("add", "mix", first_day.save("one.csv", [{"text": text, "label": "negative"}]))
    first_day.build(until="mix/clean")
    assert "has new ones" in " ".join(plan_training(first_day.project, Memory()).notes)
    first_day.build()
    model = served(first_day)
    assert list(model.classes_) == weights.CLASSES and not model.about.measured
    assert model.predict_proba([text])[0, 0] > before + 0.02


def test_labels_of_one_class_do_not_make_every_post_that_class(first_day, rows):
    complaints = [row for row in rows[:260] if row["label"] == "negative"]
    first_day.snasa("add", "mix", first_day.save("complaints.csv", complaints))
    first_day.snasa(
        "add",
        "mix",
        "--test",
        first_day.save("more.csv", [row for row in rows[260:] if row["label"] == "negative"]),
    )
    first_day.build()
    assert accuracy(served(first_day), rows[260:]) > 0.6
    assert first_day.json("report") == []
    dated = [row for row in first_day.lines("trend", "mix") if row["period"]]
    assert dated and all(row["low"] is None for row in dated)


def test_a_few_more_posts_are_scored_without_a_training(first_day, rows):
    first_day.drop("mix", "few.csv", unlabelled(rows[260:265]))
    assert "models/mix/trained" not in first_day.build()
    assert len(first_day.versions("mix").versions) == 1
    first_day.drop("mix", "many.csv", unlabelled(rows[265:]))
    assert "models/mix/trained" in first_day.build()


@pytest.mark.slow
def test_the_first_sheet_brings_a_measured_version_that_keeps_the_prior(first_day, rows):
    first_day.snasa("review", "mix", "-o", "sheet.csv", "--rows", 60)
    with (first_day.root / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        sheet = list(csv.DictReader(file))
    truth = {row["text"]: row["label"] for row in rows}
    answer = list(sheet[0])[1]
    filled = [row | {answer: truth.get(row["text"], "")} for row in sheet]
    first_day.snasa("add", "mix", first_day.save("filled.csv", filled))
    assert "unmeasured" not in first_day.snasa("run").stdout
    model = served(first_day)
    assert model.about.measured and shares(model)["the ready model"] > 0.3
    assert accuracy(model, rows[260:]) > 0.6
    assert first_day.json("report")[0]["n"] > 50

    # If the labels are lost, a version that nobody has measured does not take its place.
    measured = model.about.version
    (first_day.root / "data_lake/inbox/mix/filled.csv").unlink()
    first_day.build()
    assert first_day.versions("mix").promoted == measured


def test_a_test_file_measures_a_model_with_no_training_labels(first_day, rows):
    first_day.snasa("add", "mix", "--test", first_day.save("gold.csv", rows[260:]))
    first_day.build()
    (result,) = first_day.json("report")
    assert (result["kind"], result["n"], result["beats_guessing"]) == ("ready", 100, True)


def test_own_classes_get_a_clear_message_and_then_replace_the_ready_model(first_day, rows):
    topics = relabelled(rows[:60], TOPICS)
    first_day.set("models.mix", kind="linear")
    classes = "--classes", ",".join(TOPICS.values())
    first_day.snasa("add", "mix", first_day.save("two.csv", topics[:2]), *classes)
    with pytest.raises(SnasaError, match=r"your own.*snasa review mix"):
        first_day.build()
    first_day.snasa("review", "mix", "-o", "sheet.csv")
    first_day.snasa("add", "mix", first_day.save("more.csv", topics[2:]), *classes)
    first_day.build()
    model = served(first_day)
    assert set(model.classes_) == set(TOPICS.values()) and model.prior is None


def test_a_language_without_word_lists_is_out_of_scope(workspace):
    words = [
        "šodien",
        "laiks",
        "ļoti",
        "skaists",
        "pilsētā",
        "cilvēki",
        "brauc",
        "mājās",
        "vakarā",
        "kopā",
    ]
    rng = np.random.default_rng(0)
    workspace.add(
        "lv", [{"text": " ".join(rng.choice(words, 6))} for _ in range(30)], language="lv"
    )
    workspace.build()
    assert not any(post["in_scope"] for post in workspace.table("models/lv/predictions", "posts"))
    assert "no word lists" in workspace.snasa("report").stdout


def test_an_unlabelled_corpus_is_scored_beside_a_labelled_one(trained, starter):
    trained.add("new", unlabelled(starter("hinglish")[:30]), "--no-model", language="hi-en")
    trained.set("models.en", corpora=["en", "new"])
    trained.build()
    assert {post["corpus"] for post in trained.table("models/en/predictions", "posts")} == {
        "en",
        "new",
    }
    assert "too few labels of new" in trained.snasa("report").stdout


def test_weak_labels_teach_classes_of_ones_own_and_never_judge(workspace, rows):
    workspace.add("mix", relabelled(rows[:260], TOPICS), "--weak", language="hi-en")
    workspace.build()
    assert accuracy(served(workspace), relabelled(rows[260:], TOPICS)) > 0.5
    assert workspace.json("report") == []
    assert workspace.facts("models/mix/dataset")["weak_labels"] == 260
    assert not workspace.table("models/mix/dataset", "test")
    assert not any(
        post["given_label"] for post in workspace.table("models/mix/predictions", "posts")
    )
    test = workspace.save("test.csv", relabelled(rows[260:], TOPICS))
    assert "never judge" in workspace.refused("add", "mix", "--weak", "--test", test)


def test_weak_labels_weigh_by_how_well_they_agree_with_peoples(new_workspace, rows):
    found = []
    for weak in (rows[100:], relabelled(rows[100:], NEXT)):
        workspace = new_workspace()
        # Without lexicons, only people's labels can tell the two teachers apart.
        workspace.add("mix", rows[:100], "--kind", "linear", language="hi-en")
        workspace.set("models.mix", lexicons=[])
        workspace.drop("mix", "weak/llm.csv", weak)
        workspace.build()
        found.append(shares(served(workspace))["weak labels"])
        assert workspace.json("report")[0]["n"] == 100
    assert found[0] > 0.4 and found[1] < 0.1


def test_a_persons_label_wins_and_its_weak_copy_teaches_nothing(workspace, rows):
    workspace.add(
        "mix", relabelled(rows[:200], NEXT), "--weak", "--kind", "linear", language="hi-en"
    )
    workspace.snasa("add", "mix", workspace.save("people.csv", rows[:60]))
    workspace.build()
    assert workspace.facts("models/mix/dataset")["weak_labels"] == 140
    assert not workspace.table("models/mix/dataset", "conflicts")


@pytest.mark.slow
def test_with_no_labels_an_encoder_learns_from_the_posts(first_day, tiny_encoder):
    first_day.snasa("add", "mix", "--encoder", tiny_encoder)
    first_day.build()
    assert [member.kind for member in served(first_day).prior.members] == ["ready", "encoder"]


@pytest.mark.slow
def test_an_encoder_carries_a_helpers_own_classes_into_another_language(
    workspace, starter, tiny_encoder
):
    workspace.add("en", relabelled(starter("english"), TOPICS), "--no-model")
    workspace.add(
        "hi", unlabelled(starter("hindi")), "--with", "en", "--encoder", tiny_encoder, language="hi"
    )
    workspace.hurry("hi")
    assert "helper corpora" in workspace.snasa("run").stdout
    posts = workspace.table("models/hi/predictions", "posts")
    assert {post["label"] for post in posts} <= set(TOPICS.values())
    assert np.mean([post["in_scope"] for post in posts]) > 0.9


def test_a_helper_in_the_same_language_stands_in_for_labels(workspace, rows):
    workspace.add("public", rows[:200], "--no-model", language="hi-en")
    workspace.add("mix", unlabelled(rows[200:]), "--with", "public", language="hi-en")
    workspace.build()
    assert shares(served(workspace))["helper corpora"] > 0.1
    assert workspace.json("report") == []


def test_a_score_of_labels_does_not_narrow_the_scope(workspace, rows):
    workspace.add("mix", rows[:20], "--kind", "linear", language="hi-en")
    workspace.build()
    model = served(workspace)
    in_scope = model.predict_table([row["text"] for row in rows[20:]])["in_scope"].to_numpy()
    assert model.about.measured and in_scope.mean() > 0.97


def test_a_stray_neutral_label_leaves_a_model_of_two_classes_measured(workspace, rows):
    polar = [row for row in rows if row["label"] != "neutral"][:60]
    stray = next(row for row in rows if row["label"] == "neutral")
    workspace.add("mix", [*polar, stray], "--kind", "linear", language="hi-en")
    workspace.build()
    model = served(workspace)
    assert model.about.measured and list(model.classes_) == ["negative", "positive"]
