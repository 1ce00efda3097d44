"""What the pages, the card, the command line and Dagster say of a model."""

import random

import dagster as dg
import lxml.html
import pytest

from assets.lineage import project_assets
from assets.resource import ProjectResource

pytestmark = pytest.mark.slow
GUESSING = "not measurably better than guessing"


def text_of(path):
    return " ".join(lxml.html.fromstring(path.read_text("utf-8")).body.text_content().split())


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
    assert text_of(pages / "en.html").startswith(f"Sentiment report: en {warning}")
    assert text_of(pages / "index.html").startswith(f"Sentiment models {warning}")
    assert GUESSING not in text_of(pages / "es.html")
    several.snasa("export", "noise", tmp_path / "model")
    assert warning in (tmp_path / "model/README.md").read_text("utf-8").splitlines()[2]
    assert warning in several.snasa("report").stdout
    assert [row["beats_guessing"] for row in several.json("report")] == [False, True, True]
    check = in_dagster(several, "noise/evaluation")[1]["model_beats_guessing"]
    assert not check.passed and warning in check.metadata["problem"].value


def test_the_verdict_compares_each_measure_with_the_same_one(several):
    ours = several.json("report")[-1]
    majority = ours["baselines"]["majority"]
    assert (
        f"macro-F1 {100 * ours['macro_f1']:.1f} against {100 * majority['macro_f1']:.1f} (better), "
        f"accuracy {100 * ours['accuracy']:.1f} against {100 * majority['accuracy']:.1f}"
    ) in text_of(several.root / "data_lake/reports/es.html")
    assert "majority macro-F1" in several.snasa("report").stdout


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
