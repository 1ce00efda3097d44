import shutil

from snasa_core.registry import Registry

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


def test_a_worse_candidate_is_not_served_and_the_report_says_so(trained):
    served, before = trained.versions("en").promoted, trained.json("report")
    poison(trained)
    said = trained.snasa("run").stderr
    old, new = trained.json("models")
    assert (old["version"], old["promoted"], new["promoted"]) == (served, True, False)
    assert "not promoted: its log loss" in new["decision"] and new["decision"] in said
    scores = trained.table("models/en/validation", "scores")
    assert [row["role"] for row in scores] == ["candidate", "promoted", "best", "lowest-loss"]
    assert len({row["rows"] for row in scores}) == 1
    assert trained.json("report")[0]["macro_f1"] == before[0]["macro_f1"]
    assert "was not promoted" in (trained.root / "data_lake/reports/en.html").read_text("utf-8")


def test_an_equal_candidate_is_promoted_and_history_is_scored_again(trained):
    newest = reseed(trained, 1)
    assert trained.versions("en").promoted == newest
    assert {row["version"] for row in trained.table("models/en/predictions", "posts")} == {newest}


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


def test_pruning_spares_the_promoted_and_the_best(trained):
    trained.set("retrain", keep_versions=1)
    served = trained.versions("en").promoted
    poison(trained)
    newest = [reseed(trained, seed) for seed in range(3)][-1]
    assert [version.id for version in trained.versions("en").versions] == [served, newest]
    folders = (trained.root / "data_lake/models/en/versions").iterdir()
    assert {folder.name for folder in folders} == {served, newest}
    assert Registry(trained.project, "en").load().about["version"] == served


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
    assert "on earlier dev rows" in trained.facts("models/en/promoted")["decision"]


def test_a_version_gets_no_credit_for_rows_that_it_trained_on(trained):
    tested = trained.json("report")[0]["n"]
    trained.set("corpora.en", dev_share=0.4, test_share=0.4)
    trained.build()
    assert {row["set"] for row in trained.table("models/en/validation", "scores")} == {
        "earlier dev"
    }
    trained.snasa("promote", "en", trained.versions("en").versions[0].id)
    (result,) = trained.json("report")
    assert result["n"] == tested and result["left_out"] > 0


def test_with_no_fair_comparison_the_served_version_stays_until_the_user_overrules(trained):
    served = trained.versions("en").promoted
    carved = trained.table("models/en/dataset", "train")[:60]
    trained.drop("en", "dev/d.csv", [{"text": r["text"], "label": r["label"]} for r in carved])
    trained.build()
    assert trained.versions("en").promoted == served
    newest = trained.facts("models/en/promoted")["candidate"]
    trained.snasa("promote", "en", newest)
    trained.snasa("promote", "en", "--release")
    state = trained.versions("en")
    assert state.promoted == state.best == newest
    assert state.get(newest).decision.startswith("promoted: by hand, although the splits")
    assert reseed(trained, 1) == trained.versions("en").promoted


def test_a_damaged_version_is_trained_again_once_deleted_as_the_message_says(trained, starter):
    served = trained.versions("en").promoted
    folder = trained.root / f"data_lake/models/en/versions/{served}"
    (folder / "arrays.npz").write_bytes(b"broken")
    assert "Delete it" in trained.refused("predict", "en.csv", "--model", "en")
    trained.drop("en", "again.csv", starter("english"))
    trained.build(until="raw")
    shutil.rmtree(folder)
    trained.build()
    assert len(trained.lines("predict", "en.csv", "--model", "en")) == 360


def test_a_served_version_that_no_longer_opens_is_replaced(trained):
    first = trained.versions("en").promoted
    (trained.root / f"data_lake/models/en/versions/{first}/arrays.npz").write_bytes(b"broken")
    assert reseed(trained, 1) == trained.versions("en").promoted != first
    assert "damaged" in trained.refused("promote", "en", first)
