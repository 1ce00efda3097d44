"""What the pages, the card, the command line and Dagster say of a model."""

import random
import re

import dagster as dg
import lxml.html
import pytest

from assets.lineage import project_assets
from assets.resource import ProjectResource

pytestmark = pytest.mark.slow
GUESSING = "not measurably better than guessing"


def text_of(path):
    return " ".join(lxml.html.fromstring(path.read_text("utf-8")).body.text_content().split())


def warnings_on(path):
    """Those that come before any model's heading."""
    boxes = lxml.html.parse(path).xpath("//p[@class='warning'][not(preceding::h2)]")
    return [" ".join(box.text_content().split()).removeprefix("Warning: ") for box in boxes]


def in_dagster(workspace, *keys):
    """The metadata of the first asset, and the results of all their checks."""
    project = workspace.project
    resources = {"snasa": ProjectResource.of(project)}
    result = dg.materialize(project_assets(project), resources=resources, selection=list(keys))
    (shown,) = result.asset_materializations_for_node(keys[0].replace("/", "__"))
    checks = {check.check_name: check for check in result.get_asset_check_evaluations()}
    return {name: entry.value for name, entry in shown.metadata.items()}, checks


@pytest.fixture(scope="module")
def _several(new_workspace, starter):
    """`noise` learned from shuffled labels, and `both` has two corpora."""
    made, rows = new_workspace(), starter("english")
    labels = random.Random(0).sample([row["label"] for row in rows], len(rows))
    shuffled = [row | {"label": label} for row, label in zip(rows, labels, strict=True)]
    made.add("noise", shuffled, "--kind", "linear")
    made.add("en", rows, "--no-model")
    made.add("es", starter("spanish"), "--no-model", language="es")
    made.set("models.both", corpora=["en", "es"], kind="linear")
    made.build()
    return made


@pytest.fixture
def several(_several, tmp_path):
    return _several.copy(tmp_path / "project")


def test_a_model_that_only_guesses_says_so_first_and_everywhere(several, tmp_path):
    warning = f"Model noise is {GUESSING}"
    pages = several.root / "data_lake/reports"
    for name in ("en.html", "index.html"):
        assert warnings_on(pages / name)[0].startswith(warning)
    assert re.match(r"Sentiment report: English Written on \d+ \w+ 20", text_of(pages / "en.html"))
    assert GUESSING not in text_of(pages / "es.html")
    several.snasa("export", "noise", tmp_path / "model")
    assert warning in (tmp_path / "model/README.md").read_text("utf-8").splitlines()[2]
    assert warning in several.snasa("report").stdout
    assert [row["beats_guessing"] for row in several.json("report")] == [False, True, True]
    check = in_dagster(several, "noise/evaluation")[1]["model_beats_guessing"]
    assert not check.passed and warning in check.metadata["problem"].value


def test_a_good_model_and_one_that_guesses_get_different_verdicts_and_advice(several, tmp_path):
    ours = several.json("report")[-1]
    majority = ours["baselines"]["majority"]
    good = text_of(several.root / "data_lake/reports/es.html")
    several.snasa("export", "both", tmp_path / "model")
    for text in (good, (tmp_path / "model/README.md").read_text("utf-8")):
        assert "Fit for labelling single posts" in text
        assert f"It was right on {100 * ours['accuracy']:.1f}%" in text
        assert f"commonest class would be right on {100 * majority['accuracy']:.1f}%" in text
    assert "Its weakest class is" in good and "Check the labels first" not in good
    assert "Check the labels first" in text_of(several.root / "data_lake/reports/en.html")
    shown = several.snasa("report").stdout
    assert "noise: Not fit for use" in shown and "both on es: Fit for labelling" in shown


def test_the_pages_open_with_the_warnings_of_the_command_until_they_are_mended(trained, starter):
    posts = trained.drop("en", "posts.csv", starter("telugu-unlabelled"))
    broken = posts.with_name("<b>broken.xlsx")
    broken.write_text("This is no workbook.")
    trained.build()
    said = " ".join(trained.snasa("report").stdout.replace("`", "").split())
    pages = [trained.root / f"data_lake/reports/{name}.html" for name in ("en", "index")]
    for page in pages:
        out_of_scope, set_aside = warnings_on(page)
        assert out_of_scope.startswith("100% of the unlabelled posts") and out_of_scope in said
        assert "<b>broken.xlsx is set aside" in set_aside and set_aside in said

    broken.unlink()
    trained.build()
    assert [len(warnings_on(page)) for page in pages] == [1, 1]
    assert trained.build() == []


def test_a_threshold_keeps_what_the_page_says_of_the_test_rows(workspace, starter):
    # Every fourth text loses its words, so that the model is unsure of some rows, and wrong.
    rows = [
        row | {"text": f"note {number:x} x{number * 7919:x}"} if number % 4 == 0 else row
        for number, row in enumerate(starter("english"))
    ]
    test = workspace.save("test.csv", rows[:120])
    workspace.add("en", rows[120:], "--kind", "linear", "--test", test)
    workspace.build()
    scored = workspace.lines("predict", test, "--model", "en")
    found = workspace.table("models/en/evaluation", "thresholds")
    assert [row["target"] for row in found] == [0.8, 0.9]
    assert 0.5 < found[1]["coverage"] < 1
    for row in found:
        kept = [
            guess["label"] == given["label"]
            for guess, given in zip(scored, rows[:120], strict=True)
            if guess["confidence"] >= row["threshold"]
        ]
        assert row["n"] == len(kept)
        assert row["accuracy"] == pytest.approx(sum(kept) / len(kept))
        assert f"{100 * row['accuracy']:.1f}% of {len(kept)}" in text_of(
            workspace.root / "data_lake/reports/en.html"
        )


def test_dagster_names_the_corpus_of_each_score_and_passes_no_missing_audit(several):
    shown, checks = in_dagster(several, "both/evaluation", "both/audit")
    for row in several.json("report")[1:]:
        assert shown[f"macro_f1 on {row['corpus']}"] == row["macro_f1"]
        assert shown[f"method on {row['corpus']}"] == row["method"]
    assert "macro_f1" not in shown and checks["model_beats_guessing"].passed
    assert not checks["model_still_works"].passed
    assert "no audit on en, es" in checks["model_still_works"].metadata["unknown"].value


def test_the_report_says_which_scores_are_out_of_date(several, tmp_path):
    assert several.snasa("report").stderr == ""
    several.drop("es", "test/new.csv", [{"text": "qué buena la cantina", "label": "positive"}])
    notice = "The scores of both are out of date"
    for options in ([], ["--json"], ["-o", tmp_path / "pages"]):
        said = several.snasa("report", *options).stderr
        assert notice in said and "noise" not in said
    assert notice in text_of(tmp_path / "pages/index.html")


def test_exported_pages_hold_only_what_is_still_declared(several, tmp_path):
    stored = several.root / "data_lake/reports"
    several.snasa("report", "-o", tmp_path / "before")
    for name in ("index.html", "en.html", "es.html"):
        assert (tmp_path / "before" / name).read_bytes() == (stored / name).read_bytes()

    (stored / "papers.md").write_text("Of tables that are no longer declared.")
    with several.project.editing() as document:
        del document["models"]["noise"]
        document["models"]["both"]["corpora"] = ["en"]
    several.snasa("report", "-o", tmp_path / "after")
    pages = {path.name: text_of(path) for path in (tmp_path / "after").iterdir()}
    assert set(pages) == {"index.html", "en.html"}
    assert not any("noise" in text or "both on es" in text for text in pages.values())
    assert [(row["model"], row["corpus"]) for row in several.json("report")] == [("both", "en")]
