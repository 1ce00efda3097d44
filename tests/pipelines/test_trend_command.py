"""`snasa trend`, and the trend in the report, on a stream with a jump and a mistyped year."""

import os
import pty
import re
from base64 import b64decode
from datetime import datetime, timedelta

import numpy as np
import pyarrow.parquet as pq
import pytest
from lxml import etree, html

from snasa_core.workflows.forgetting.erasure import erase
from snasa_core.workflows.forgetting.plan import plan

pytestmark = pytest.mark.slow
PREDICTIONS = "models/en/predictions"
RELEASED = "period group class share low high n raw_count labelled out_of_scope version"


@pytest.fixture(scope="module")
def project(new_workspace, starter):
    """On 21 January acme's posts turn negative. Each is written at 20:00 in UTC."""
    made = new_workspace()
    made.add("en", starter("english")[:150], "--kind", "linear")
    rng = np.random.default_rng(0)
    pool = starter("english")[150:]
    is_negative = np.array([row["label"] == "negative" for row in pool])
    rows = []
    for day in range(40):
        time = datetime(2024, 1, 1, 20) + timedelta(days=day)
        for brand, posts in (("acme", 44), ("<zen>", 4)):
            share = 0.7 if brand == "acme" and day >= 20 else 0.15
            chances = np.where(is_negative, share / is_negative.sum(), 0)
            chances += np.where(is_negative, 0, (1 - share) / (~is_negative).sum())
            for at in rng.choice(len(pool), posts, p=chances):
                text = pool[at]["text"] + (" recall" if share > 0.5 and is_negative[at] else "")
                row = {"text": text, "created_at": f"{time.isoformat()}Z", "brand": brand}
                rows.append(row | {"class": rng.choice(["a", "b"])})
    rows[0]["created_at"] = "2025-01-01T20:00:00Z"
    made.snasa("add", "en", made.save("posts.csv", rows), "--label-column", "none")
    made.build()
    return made


def negative(project, *options):
    rows = project.lines("trend", "en", *options)
    return [row for row in rows if row["period"] and row["class"] == "negative"]


def test_a_pipe_gets_the_released_columns_by_day_and_the_change(project):
    rows = negative(project, "--by", "brand")
    assert [name for name in rows[0] if name in RELEASED.split()] == RELEASED.split()
    assert len({row["period"] for row in rows}) == 41
    (marked,) = (row for row in rows if row["change"])
    assert (marked["period"], marked["group"]) == ("2024-01-21", "acme")
    assert marked["change"] > 0.3


def test_months_zones_and_several_columns(project):
    def posts(rows, period):
        return sum(row["n"] + row["out_of_scope"] for row in rows if row["period"] == period)

    rows = negative(project, "--every", "month", "--by", "brand", "--by", "class")
    assert list(rows[0])[:4] == ["period", "brand", "input_class", "class"]
    assert posts(rows, "2024-02-01") == 9 * 48
    in_india = negative(project, "--every", "month", "--timezone", "Asia/Kolkata")
    assert posts(in_india, "2024-02-01") == 10 * 48


def test_a_zone_shifts_only_the_times_that_have_one(new_workspace):
    made = new_workspace()
    evenings = {
        "local": "2024-01-01 20:00",
        "local_too": "01/13/2024 8:00 PM",
        "utc": "2024-01-01T20:00:00Z",
    }
    files = [
        made.save(f"{name}.csv", [{"text": f"a good day {name}", "created_at": time, "f": name}])
        for name, time in evenings.items()
    ]
    made.snasa("add", "en", *files[:2], "--language", "en", "--kind", "linear")
    made.build()
    assert made.lines("posts", "en")[0]["time"] == "2024-01-01T20:00:00"
    made.snasa("add", "en", files[2])
    made.build()
    assert made.lines("posts", "en")[0]["time"] == "2024-01-01T20:00:00Z"
    rows = negative(made, "--by", "f", "--timezone", "Asia/Kolkata")
    assert {row["group"]: row["period"] for row in rows} == {
        "local": "2024-01-01",
        "local_too": "2024-01-13",
        "utc": "2024-01-02",
    }


def test_the_page_has_a_chart_for_each_group_at_its_own_period(project):
    project.snasa("trend", "en", "--by", "brand", "-o", "trend.html")
    page = html.parse(project.root / "trend.html").getroot()
    acme, zen = page.xpath("//div[@class='wide']/svg/@aria-label")
    assert (
        acme.startswith("acme Negative posts rose") and "21 Jan 2024" in acme and "by day" in acme
    )
    assert zen.startswith("<zen> No clear change") and "by week" in zen
    assert page.xpath("//span[@class='word']/bdi/text()")[0] == "recall"
    assert "1 post dated far from the rest (1 Jan 2025)" in page.text_content()
    slide = b64decode(page.xpath("//a[@download]/@href")[0].partition(",")[2])
    assert etree.fromstring(slide).get("viewBox") == "0 0 960 540"
    assert ".html, .jsonl" in project.refused("trend", "en", "-o", "trend.png")


def test_a_terminal_gets_a_table_in_percent(project):
    reader, terminal = pty.openpty()
    project.spawn("trend", "en", "--every", "week", stdout=terminal).communicate()
    printed = os.read(reader, 100_000).decode()
    os.close(reader)
    os.close(terminal)
    (week,) = (line for line in printed.splitlines() if line.startswith("15 to 21 Jan 2024"))
    assert week.count("%") == 3 and week.endswith("<- change 1")
    assert 58 < int(re.search(r"recall \(0% -> (\d+)% of posts", printed)[1]) < 70


def test_a_mistyped_year_spoils_neither_the_last_7_days_nor_the_reports_chart(project):
    *_, recent = project.table(PREDICTIONS, "drift")
    assert (recent["posts"], recent["n"]) == ("their last 7 days", 7 * 48)
    page = html.parse(project.root / "data_lake/reports/en.html").getroot()
    (chart,) = page.xpath("//div[@class='wide']/svg/@aria-label")
    assert "Negative posts rose" in chart and "1 Jan to 9 Feb 2024" in chart
    assert "recall" in page.xpath("//ol[@class='changes']//blockquote")[0].text_content()


def test_forgetting_posts_erases_the_words_behind_a_change(project, tmp_path):
    copy = project.copy(tmp_path / "project")
    assert any(row["text"] == "recall" for row in copy.table(PREDICTIONS, "change_evidence"))
    erase(copy.project, plan(copy.project, ("brand", "acme")).journal, lambda: None)
    for path in (copy.root / "data_lake" / PREDICTIONS).glob("*.parquet"):
        assert "'recall'" not in repr(pq.read_table(path).to_pylist()), path.name
