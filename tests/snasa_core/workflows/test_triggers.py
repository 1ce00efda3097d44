from types import SimpleNamespace

from snasa_core.engine.build import materialize
from snasa_core.workflows import triggers
from snasa_core.workflows.triggers import ATTEMPTS, Memory, plan_scoring, plan_training


def stages(plan):
    return [step.stage.name for step in plan.steps]


def labelled(start, count):
    return [
        {"text": f"order {n} was lovely", "label": "positive"} for n in range(start, start + count)
    ]


def score(workspace, memory):
    project = workspace.project
    plan_scoring(project, memory)
    for step in plan_scoring(project, memory).steps:
        materialize(project, step)


def test_a_file_is_scored_once_it_has_looked_the_same_twice(trained):
    memory = Memory()
    score(trained, memory)
    for count in (1, 2):
        trained.drop("en", "new.csv", labelled(0, count))
        plan = plan_scoring(trained.project, memory)
        assert plan.steps == [] and "stopped changing" in plan.notes[0]
    wanted = ["inbox", "raw", "clean", "predictions", "audit", "report", "overview"]
    assert stages(plan_scoring(trained.project, memory)) == wanted


def test_training_waits_until_enough_new_labelled_rows_have_gathered(trained):
    memory = Memory()
    trained.set("retrain", labelled_rows=10)
    assert plan_training(trained.project, memory).steps == []
    trained.drop("en", "a.csv", labelled(0, 6))
    trained.drop("en", "again.csv", labelled(0, 5))
    score(trained, memory)
    plan = plan_training(trained.project, memory)
    assert plan.steps == [] and plan.notes == [
        "en: 6 of 10 new labelled rows; it trains at 10, or else at the next scheduled run"
    ]
    assert "trained" in stages(plan_training(trained.project, memory, failed=["en"]))
    trained.drop("en", "a.csv", labelled(0, 10))
    score(trained, memory)
    assert "trained" in stages(plan_training(trained.project, memory))


def test_posts_without_labels_are_promised_no_training(trained):
    memory = Memory()
    trained.drop("en", "a.csv", [{"text": "what a lovely canteen 😍"}])
    score(trained, memory)
    (note,) = plan_training(trained.project, memory).notes
    assert note == "en: 0 of 500 new labelled rows; it trains at 500"


def test_emoji_labelled_rows_have_their_own_threshold(siamese, tmp_path):
    workspace, memory = siamese.copy(tmp_path / "copy"), Memory()
    workspace.set("retrain", labelled_rows=1, emoji_rows=5)
    workspace.drop(
        "mix", "a.csv", [{"text": f"post {n} {one}"} for n in range(4) for one in "😍🚗"]
    )
    score(workspace, memory)
    (note,) = plan_training(workspace.project, memory).notes
    assert "4 of 5 new emoji-labelled rows" in note
    assert note.endswith("at a scheduled run once new posts would add 10% to its dataset")
    workspace.drop("mix", "b.csv", [{"text": "aur ek 😡"}])
    score(workspace, memory)
    assert "trained" in stages(plan_training(workspace.project, memory))


def test_work_that_keeps_failing_is_tried_a_few_times_and_again_after_a_change(trained):
    memory = Memory()
    score(trained, memory)
    trained.set("models.en", seed=1)
    plans = [plan_training(trained.project, memory) for _ in range(ATTEMPTS + 2)]
    assert [bool(plan.steps) for plan in plans] == [True] * ATTEMPTS + [False, False]
    assert f"failed {ATTEMPTS} times" in plans[-1].notes[0]
    trained.set("models.en", seed=2)
    assert stages(plan_training(trained.project, memory))[0] == "trained"


def test_work_that_keeps_failing_is_tried_again_after_ever_longer_pauses(trained, monkeypatch):
    memory = Memory()
    score(trained, memory)
    trained.set("models.en", seed=1)
    tried = []
    for minute in range(200):
        monkeypatch.setattr(triggers, "time", SimpleNamespace(time=lambda at=minute: 60 * at))
        if not memory.is_resting_in("the same"):
            if plan_training(trained.project, memory).steps:
                tried.append(minute)
            else:
                memory.rest_in("the same")
    assert tried == [0, 1, 2, 4, 7, 12, 21, 38, 71, 132, 193]


def test_a_corpus_that_keeps_failing_does_not_hold_up_another(trained):
    memory = Memory()
    score(trained, memory)
    trained.add("bad", labelled(0, 5), "--no-model")
    for _ in range(ATTEMPTS + 1):
        plan_scoring(trained.project, memory)
    trained.drop("en", "new.csv", labelled(0, 1))
    plan_scoring(trained.project, memory)
    assert {step.name for step in plan_scoring(trained.project, memory).steps} == {"en", "all"}


def test_a_steady_feed_is_scored_and_trained_on(trained):
    memory = Memory()
    trained.set("retrain", labelled_rows=2)
    score(trained, memory)
    for tick in range(3):
        trained.drop("en", f"{tick}.csv", labelled(tick, 1))
        for step in plan_scoring(trained.project, memory).steps:
            materialize(trained.project, step)
    assert trained.facts("models/en/predictions")["posts"] == 362
    assert "trained" in stages(plan_training(trained.project, memory))
