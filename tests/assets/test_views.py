"""What a reader finds on an asset's page."""

import asyncio

import dagster as dg
import pytest
from dagster._core.loader import LoadingContextForTest

from assets import base
from assets.lineage import project_assets
from assets.links import REPORTS_VARIABLE
from assets.metadata import records
from assets.resource import ProjectResource

MARKUP = "<img src=x> **great** ![](x)"


def run(workspace, *keys, instance=None):
    project = workspace.project
    resources = {"snasa": ProjectResource.of(project)}
    assets = project_assets(project)
    return dg.materialize(assets, resources=resources, selection=list(keys), instance=instance)


def shown(result, key):
    (event,) = result.asset_materializations_for_node(key.replace("/", "__"))
    return event.metadata


def rows(table):
    return [record.data for record in table.records]


def test_a_table_that_is_cut_says_how_much_is_missing():
    many = [{"word": "a", "n": number} for number in range(5)]
    assert rows(records(many, 5)) == many
    assert rows(records(many, 2)) == [*many[:2], {"word": "… and 3 more", "n": ""}]
    assert rows(records(many, 5, total=2005))[-1]["word"] == "… and 2,000 more"


@pytest.mark.slow
def test_predictions_show_what_the_run_scored(trained):
    trained.drop("en", "monday.csv", [{"text": f"I hate parcel {n}, awful"} for n in range(20)])
    trained.drop("en", "tuesday.csv", [{"text": MARKUP}, {"text": "ఈ సినిమా చాలా బాగుంది"}])
    trained.build(until="clean")
    page = shown(run(trained, "en/predictions"), "en/predictions")
    tuesday, monday = rows(page["by file"])
    assert (tuesday["file"], tuesday["posts"]) == ("tuesday.csv", 2) and tuesday["out of scope"]
    assert (monday["file"], monday["scored as"].split()) == ("monday.csv", ["20", "negative"])
    texts = [row["text"] for row in rows(page["preview"])]
    assert texts[0] == MARKUP and "parcel" in texts[2] and texts[-1] == "… and 16 more"
    assert (page["scored in this run"].value, page["dagster/row_count"].value) == (22, 382)
    assert not any(MARKUP in one.value for one in page.values() if hasattr(one, "md_str"))

    page = shown(run(trained, "en/predictions"), "en/predictions")
    assert page["this run"].value.startswith("Nothing was new")
    assert [row["file"] for row in rows(page["by file"])] == ["tuesday.csv", "monday.csv", "en.csv"]


@pytest.mark.slow
def test_an_evaluation_opens_with_its_score(trained):
    page = shown(run(trained, "en/evaluation"), "en/evaluation")
    (result,) = trained.json("report")
    score, low, high = (f"{100 * result[f'macro_f1{end}']:.1f}" for end in ("", "_low", "_high"))
    assert list(page)[:2] == ["score", "verdict"] and "dagster/column_schema" not in page
    assert page["score"].value.startswith(
        f"Macro-F1 {score} (95% interval {low} to {high}) on en: {result['n']} "
    )
    assert result["version"] in page["score"].value
    assert "macro_f1_low" in [column.name for column in page["schema"].schema.columns]


@pytest.mark.slow
def test_the_overview_has_every_model_even_one_without_labels(trained, starter):
    for name in "abcd":
        trained.set(f"models.{name}", corpora=["en"], kind="linear")
    trained.add("new", starter("english-unlabelled"), "--kind", "linear")
    trained.build()
    result = run(trained, "new/evaluation", "reports/overview")
    models = [row["model"] for row in rows(shown(result, "reports/overview")["preview"])]
    assert sorted(models) == ["a on en", "b on en", "c on en", "d on en", "en", "new"]
    page = shown(result, "new/evaluation")
    assert page["score"].value.startswith("None yet") and "snasa review" in page["verdict"].value


@pytest.mark.slow
def test_a_stream_shows_which_model_scored_each_post(trained, starter):
    posts = starter("english-unlabelled")[:4] + starter("telugu-unlabelled")[:20]
    trained.add("feed", posts, "--kind", "linear", language="auto")
    trained.build(until="feed/clean")
    preview = rows(shown(run(trained, "feed/predictions"), "feed/predictions")["preview"])
    assert {row["model"] for row in preview[:-1]} == {"en", "ready"}


@pytest.mark.slow
def test_a_file_that_is_set_aside_is_red_and_listed_first(trained):
    for number in range(25):
        trained.drop("en", f"{number}.csv", [{"text": f"post {number}"}])
    (trained.root / "data_lake/inbox/en/z.xlsx").write_text("no workbook")
    keys = ["en/inbox", "en/raw", "en/clean", "en/predictions"]
    result = run(trained, *keys, "reports/report_en", "reports/overview")
    first, second, *_, last = rows(shown(result, "en/raw")["files"])
    assert (first["file"], first["status"]) == ("z.xlsx", "set aside")
    assert second["status"] == "used (new)" and last["file"] == "… and 6 more"
    checks = {one.check_name: one for one in result.get_asset_check_evaluations()}
    check = checks["every_file_is_used"]
    assert result.success and not check.passed and check.severity == dg.AssetCheckSeverity.ERROR
    assert "z.xlsx is set aside" in shown(result, "en/predictions")["files not in use"].value
    for key in ("en/raw", "reports/overview"):
        name, entry = next(iter(shown(result, key).items()))
        assert name == "warnings" and "z.xlsx is set aside" in entry.value


@pytest.mark.slow
def test_checks_are_shown_though_a_later_run_finishes_first(trained, monkeypatch):
    (trained.root / "data_lake/inbox/en/z.xlsx").write_text("no workbook")
    trained.build(until="raw")
    real = base.materialize

    def overtaken(*arguments):
        monkeypatch.setattr(base, "materialize", real)
        run(trained, "en/raw", instance=instance)
        return real(*arguments)

    key = dg.AssetCheckKey(dg.AssetKey(["en", "raw"]), "every_file_is_used")
    with dg.DagsterInstance.ephemeral() as instance:
        monkeypatch.setattr(base, "materialize", overtaken)
        run(trained, "en/raw", instance=instance)
        check = instance.get_latest_asset_check_evaluation_record(key)
        assert asyncio.run(check.targets_latest_materialization(LoadingContextForTest(instance)))
        assert not check.evaluation.passed and "z.xlsx" not in str(check.evaluation)
        alone = run(trained, "en/raw", instance=instance)
        assert instance.get_latest_asset_check_evaluation_record(key).run_id == alone.run_id


def test_assets_link_to_their_page_only_where_it_is_served(workspace, monkeypatch):
    def links():
        specs = [spec for asset in project_assets(workspace.project) for spec in asset.specs]
        return {
            spec.key.to_user_string(): spec.metadata["report"].url
            for spec in specs
            if "Open the report" in spec.description
        }

    workspace.set("corpora.shop", language="hi-en")
    workspace.set("models.shop", corpora=["shop"], kind="linear")
    assert links() == {}
    monkeypatch.setenv(REPORTS_VARIABLE, "http://127.0.0.1:1/pages/")
    keys = ["shop/evaluation", "shop/predictions", "shop/audit", "reports/report_hi-en"]
    assert links() == dict.fromkeys(keys, "http://127.0.0.1:1/pages/hi-en.html") | {
        "reports/overview": "http://127.0.0.1:1/pages/index.html"
    }
