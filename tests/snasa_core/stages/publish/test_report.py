import hashlib
import re

import lxml.html
import pytest
from sklearn.metrics import accuracy_score, f1_score

import snasa_core


def page(workspace, name):
    return lxml.html.fromstring(
        (workspace.root / f"data_lake/reports/{name}.html").read_text("utf-8")
    )


def test_predict_and_the_exported_model_reproduce_the_report(siamese, tmp_path):
    test = siamese.table("models/mix/dataset", "test")
    texts, truth = ([row[name] for row in test] for name in ("text", "label"))
    path = siamese.save(tmp_path / "test.csv", [{"text": text} for text in texts])
    guesses = [row["label"] for row in siamese.lines("predict", path, "--model", "mix")]
    (result,) = siamese.json("report")
    assert (result["model"], result["kind"], result["language"]) == ("mix", "emoji-snasa", "hi-en")
    assert result["n"] == len(test)
    assert result["accuracy"] == pytest.approx(accuracy_score(truth, guesses))
    for mean in ("macro", "weighted"):
        assert result[f"{mean}_f1"] == pytest.approx(f1_score(truth, guesses, average=mean))
    siamese.snasa("export", "mix", tmp_path / "model")
    assert list(snasa_core.load(tmp_path / "model").predict(texts)) == guesses
    assert "already exists" in siamese.refused("export", "mix", tmp_path / "model")


def test_the_model_learns_every_class_and_is_shown_beside_its_baselines(siamese):
    (result,) = siamese.json("report")
    assert min(row["recall"] for row in siamese.table("models/mix/evaluation", "per_class")) > 0.5
    assert result["pair_accuracy"] > 0.6
    assert result["baselines"]["majority"]["verdict"] == "better"
    assert result["baselines"]["linear"]["macro_f1"] > 0.6
    assert siamese.output.stdout.splitlines()[-1].endswith("data_lake/reports/index.html")


def test_the_page_stands_alone_and_traces_its_inputs(siamese):
    report, (result,) = page(siamese, "hi-en"), siamese.json("report")
    text = report.text_content()
    digest = hashlib.sha256((siamese.root / "en.csv").read_bytes()).hexdigest()
    wanted = [f"{100 * result['macro_f1']:.1f}", result["version"], result["rows"], digest[:12]]
    wanted += [
        "Confusion matrix",
        "Distinct trigrams",
        "Out of fold",
        "seed 0",
        "No <b>benchmark</b>.",
    ]
    assert [one for one in wanted if one not in text] == []
    assert len(report.xpath("//svg[@role='img']")) == 4  # loss, accuracy, calibration and the space
    assert [link for _, _, link, _ in report.iterlinks()] == ["index.html"]
    assert page(siamese, "index").xpath("//a/@href") == ["hi-en.html#mix.mix"]


def test_users_text_stays_text(workspace, starter):
    names = ["<img src=x>", "<script>a</script>"]
    rows = [
        r | {"label": names[i % 2], "date": f"2024-01-{i % 9 + 1:02}"}
        for i, r in enumerate(starter("english"))
    ]
    workspace.add("en", rows, "--kind", "linear", file="<i>&.csv")
    workspace.build()
    report = page(workspace, "en")
    assert report.xpath("//img | //script | //i") == []
    assert all(one in report.text_content() for one in [*names, "<i>&.csv"])


@pytest.mark.slow
def test_posts_keep_their_time_and_columns_and_feed_drift_and_trend(trained, starter):
    rows = [
        {
            "id": str(i),
            "text": row["text"] + " ok",
            "created_at": f"2024-03-0{i % 2 + 1}",
            "brand": "=acme",
        }
        for i, row in enumerate(starter("english")[:80] + starter("telugu")[:20])
    ]
    trained.drop("en", "tweets.csv", rows)
    trained.build()
    posts = trained.table("models/en/predictions", "posts")[360:]
    assert (posts[0]["id"], posts[0]["time"].day, posts[0]["extra"]) == (
        "0",
        1,
        [("brand", "=acme")],
    )
    assert [post["in_scope"] for post in posts] == [True] * 80 + [False] * 20
    assert re.search(r"Out of scope\s*\d+\.\d\s*20\.0", page(trained, "en").text_content())
    assert page(trained, "en").xpath("//svg//polygon")

    first = trained.versions("en").promoted
    trend = [row for row in trained.lines("trend", "en", "--by", "brand") if row["period"]]
    assert {(r["period"], r["group"], r["n"], r["out_of_scope"]) for r in trend} == {
        (day, "=acme", 40, 10) for day in ("2024-03-01", "2024-03-02")
    }
    trained.set("models.en", seed=1)
    trained.build()
    assert trained.lines("trend", "en", "--by", "brand", "--version", first)[:6] == trend
    assert "Did you mean 'brand'" in trained.refused("trend", "en", "--by", "brnd")
