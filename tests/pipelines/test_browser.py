"""The Dagster UI and the report, in Chromium: the one on PATH, or else Playwright's own."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.browser


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
        expect.set_options(timeout=60_000)
        yield page
        browser.close()


def test_materialize_from_the_ui_and_trace_an_evaluation_to_its_corpora(
    workspace, starter, serve, page
):
    workspace.add("english", starter("english"), "--no-model")
    workspace.add("spanish", starter("spanish"), "--no-model", language="es")
    # A blend might leave its helper out, and then would not list the helper's file.
    options = "--with", "english", "--kind", "snasa"
    workspace.add("telugu", starter("telugu"), *options, language="te")
    workspace.hurry("telugu", epochs=2)
    workspace.set("retrain", poll_seconds=3600)  # so that the click does the work, not the sensor

    with serve([*workspace.command, "ui"], workspace.root) as server:
        page.goto(f"{server.url}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        server.until(lambda: server.runs() == [("__ASSET_JOB", "SUCCESS")])

        page.goto(f"{server.url}/assets/telugu/evaluation")
        expect(page.get_by_text("(95% interval ").first).to_be_in_viewport(ratio=1)
        expect(page.get_by_text("english.csv").first).to_be_attached()
        expect(page.get_by_text("Not evaluated")).to_have_count(0)
        page.get_by_role("link", name="Open the report").click()
        expect(page.locator(".verdict").first).to_be_visible()

        page.goto(
            f"{server.url}/assets/telugu/evaluation?view=lineage&lineageScope=upstream&lineageDepth=20"
        )
        for corpus in ("english", "telugu"):
            expect(page.get_by_text(f"corpus_{corpus}", exact=True)).to_be_attached()
        expect(page.get_by_text("corpus_spanish")).to_have_count(0)

    page.goto((workspace.root / "data_lake/reports/index.html").as_uri())
    page.get_by_role("link", name="telugu").click()
    (result,) = workspace.json("report")
    expect(page.locator(".verdict")).to_contain_text(f"{100 * result['macro_f1']:.1f}")
    expect(page.get_by_role("img", name="Accuracy by epoch")).to_be_visible()


def test_the_report_fits_a_phone_in_the_dark_and_users_text_stays_text(workspace, starter, page):
    hostile = '<script>document.title = "x"</script><img src=x> ![](x) बढ़िया బాగుంది 😍 ' + "w" * 90
    rows = starter("english")
    workspace.add("en", rows[60:], "--kind", "linear", file="<b>old.csv")
    wrong = {"id": "0", "text": f"I love it, wonderful {hostile}", "label": "negative"}
    test = [{key: row.get(key, "") for key in ("text", "label")} for row in [wrong, *rows[:60]]]
    workspace.snasa("add", "en", "--test", workspace.save("test.csv", test))
    workspace.build()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    for name in ("index", "en"):
        page.goto((workspace.root / f"data_lake/reports/{name}.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(255, 255, 255)"
        expect(page.locator(".verdict")).to_be_in_viewport()
    expect(page.locator(".texts")).to_contain_text(hostile)
    expect(page.locator("script, img, b")).to_have_count(0)
    for name in ("Accuracy against confidence", "The sentiment space"):
        expect(page.get_by_role("img", name=name)).to_be_visible()
    assert len(requests) == 2
