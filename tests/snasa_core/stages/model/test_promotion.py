import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.project.registry import Registry

FLIP = {"positive": "negative", "negative": "neutral", "neutral": "positive"}


def poison(workspace):
    """Wrong labels for the training rows, accepted although they were held."""
    rows = workspace.table("models/en/dataset", "train")
    wrong = [{"text": row["text"], "label": FLIP[row["label"]]} for row in rows] * 2
    for start in range(0, len(wrong), 90):
        workspace.drop("en", f"wrong/{start}.csv", wrong[start : start + 90])
    workspace.build(until="raw")
    workspace.snasa("accept", "en", "--all")


def reseed(workspace, seed):
    workspace.set("models.en", seed=seed)
    workspace.build()
    return workspace.versions("en").versions[-1].id


@pytest.mark.slow
def test_a_worse_candidate_is_not_served_and_the_report_says_so(trained):
    served, before = trained.versions("en").promoted, trained.json("report")
    poison(trained)
    said = trained.snasa("run").stderr
    old, new = trained.json("models")
    assert (old["version"], old["promoted"], new["promoted"]) == (served, True, False)
    assert "not promoted: its log loss" in new["decision"] and new["decision"] in said
    scores = trained.table("models/en/validation", "scores")
    earlier = [row for row in scores if row["set"] == "earlier dev"]
    assert [row["role"] for row in earlier] == ["candidate", "promoted", "best", "lowest-loss"]
    assert len({row["rows"] for row in earlier}) == 1
    assert trained.json("report")[0]["macro_f1"] == before[0]["macro_f1"]
    assert "was not promoted" in (trained.root / "data_lake/reports/en.html").read_text("utf-8")


def test_an_equal_candidate_is_promoted_and_history_is_scored_again(trained):
    newest = reseed(trained, 1)
    assert trained.versions("en").promoted == newest
    assert {row["version"] for row in trained.table("models/en/predictions", "posts")} == {newest}


@pytest.mark.slow
def test_a_rollback_holds_until_released(trained):
    first = trained.versions("en").promoted
    reseed(trained, 1)
    trained.snasa("promote", "en", first)
    assert trained.json("report")[0]["version"] == first
    newest = reseed(trained, 2)
    assert trained.versions("en").promoted == first
    assert "promoted, held" in trained.snasa("models").stdout
    trained.snasa("promote", "en", "--release")
    assert trained.json("report")[0]["version"] == trained.versions("en").promoted == newest
    assert first in trained.refused("promote", "en", "nothing")


@pytest.mark.slow
def test_pruning_spares_the_promoted_and_the_best(trained):
    trained.set("retrain", keep_versions=1)
    served = trained.versions("en").promoted
    poison(trained)
    newest = [reseed(trained, seed) for seed in range(3)][-1]
    assert [version.id for version in trained.versions("en").versions] == [served, newest]
    folders = (trained.root / "data_lake/models/en/versions").iterdir()
    assert {folder.name for folder in folders} == {served, newest}
    assert Registry(trained.project, "en").load().about.version == served


@pytest.mark.slow
def test_wrong_labels_in_small_files_cannot_vouch_for_themselves_through_dev(trained, starter):
    served = trained.versions("en").promoted
    wrong = [
        {"text": f"n{k} {r['text']}", "label": FLIP[r["label"]]}
        for k in range(3)
        for r in starter("english")
    ]
    for start in range(0, len(wrong), 90):
        trained.drop("en", f"{start}.csv", wrong[start : start + 90])
    trained.build(until="raw")
    trained.snasa("accept", "en", "--all")
    trained.build()
    assert trained.versions("en").promoted == served
    assert "on earlier cross-validation rows" in trained.facts("models/en/promoted")["decision"]


@pytest.mark.slow
def test_a_version_gets_no_credit_for_rows_that_it_trained_on(trained):
    (before,) = trained.json("report")
    trained.set("corpora.en", test_share=0.3)
    trained.build()
    trained.snasa("promote", "en", before["version"])
    (after,) = trained.json("report")
    assert after["left_out"] > 0
    assert (after["n"], after["accuracy"]) == (before["n"], before["accuracy"])


@pytest.mark.slow
def test_a_refused_candidate_becomes_the_one_to_beat_if_the_user_overrules(trained):
    poison(trained)
    newest = reseed(trained, 1)
    trained.snasa("promote", "en", newest)
    trained.snasa("promote", "en", "--release")
    state = trained.versions("en")
    assert state.promoted == state.best == newest
    assert state.get(newest).decision.startswith("promoted: by hand, although its log loss")
    assert reseed(trained, 2) == trained.versions("en").promoted


@pytest.mark.slow
def test_a_rival_that_does_not_open_still_stops_a_worse_candidate(trained, monkeypatch):
    served, load = trained.versions("en").promoted, Registry.load

    def out_of_memory(registry, version=None, **options):
        if version == served:
            raise SnasaError("The GPU is out of memory.")
        return load(registry, version, **options)

    poison(trained)
    monkeypatch.setattr(Registry, "load", out_of_memory)
    trained.build(until="promoted")
    assert trained.versions("en").promoted == served
    assert "its macro-F1" in trained.facts("models/en/promoted")["decision"]


def test_swapping_all_labels_does_not_remove_the_evidence_against_it(trained, starter):
    served, swap = trained.versions("en").promoted, {"positive": "negative", "negative": "positive"}
    rows = [row | {"label": swap.get(row["label"], row["label"])} for row in starter("english")]
    trained.drop("en", "en.csv", rows)
    trained.build(until="raw")
    trained.snasa("accept", "en", "--all")
    trained.build(until="promoted")
    assert trained.versions("en").promoted == served
    assert "on earlier" in trained.facts("models/en/promoted")["decision"]


@pytest.mark.slow
def test_a_model_can_gain_a_class(workspace, starter):
    rows = starter("english")
    workspace.add("en", [r for r in rows[:240] if r["label"] != "neutral"], "--kind", "linear")
    workspace.build(until="promoted")
    workspace.add("en", rows[240:], "--classes", "negative,neutral,positive", file="more.csv")
    workspace.build(until="promoted")
    assert "neutral" in Registry(workspace.project, "en").load().classes_


def test_a_served_version_that_no_longer_opens_is_replaced(trained):
    first = trained.versions("en").promoted
    (trained.root / f"data_lake/models/en/versions/{first}/arrays.npz").write_bytes(b"broken")
    assert reseed(trained, 1) == trained.versions("en").promoted != first
    assert "damaged" in trained.refused("promote", "en", first)
