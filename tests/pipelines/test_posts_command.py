"""`snasa posts` gives users their own columns, with the types that their files had."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

TYPED = {
    "pin": pa.array(["560001", ""]),
    "author": pa.array([1234567890123456789, None]),
    "parcels": pa.array([4, 5], pa.int8()),
    "rate": pa.array([0.1, 2.0], pa.float32()),
    "price": pa.array([Decimal("10.50"), Decimal("-3.00")]),
    "paid": pa.array([True, None]),
    "joined": pa.array([date(2020, 2, 29), None]),
    "seen": pa.array([datetime(2024, 1, 1, tzinfo=UTC), None], pa.timestamp("ms", "Asia/Kolkata")),
    "opens": pa.array([time(9, 30), None]),
    "waited": pa.array([timedelta(seconds=90), None]),
    "topics": pa.array([["=a", "b"], []]),
    "shop": pa.array([{"number": 7, "since": date(2019, 5, 1)}, None]),
    "unused": pa.array([None, None], pa.int32()),
    "city": pa.array(["Pune", "Pune"]).dictionary_encode(),
}
JSON = {
    "code": ["123", "true"],
    "follower": [1234567890123456789, None],
    "huge": [2**70, 1],
    "score": [1, 2.5],
    "flag": [False, None],
    "marks": [[], [1, 2]],
    "place": [{"a": 1}, {"b": [2]}],
    "mixed": [1, "one"],
    "bought": ["2024-03-01", "2024-03-02"],
}
CSV = [
    {
        "likes": 3,
        "zip": "00123",
        "user": "1234567890123456789",
        "born": "1990-01-31",
    }
    | {"Version": "v2", "Brand": "acme", "verified": "TRUE", "agreed": "1.5", "clash": "007"},
    {
        "likes": "",
        "zip": "56001",
        "user": "1",
        "born": "",
    }
    | {"Version": "v2", "Brand": "acme", "verified": "false", "agreed": "2", "clash": "8"},
]


@pytest.fixture(scope="module")
def project(_trained, tmp_path_factory, starter):
    made = _trained.copy(tmp_path_factory.mktemp("posts") / "project")
    texts = [row["text"] for row in starter("hinglish")[:6]]
    inbox = made.root / "data_lake/inbox/en"
    shared = {"brand": ["zen", "zen"], "agreed": [1, 2], "clash": [1, 2]}
    pq.write_table(pa.table({"text": texts[:2]} | TYPED | shared), inbox / "a.parquet")
    records = [
        {"text": text} | {name: values[at] for name, values in JSON.items()}
        for at, text in enumerate(texts[2:4])
    ]
    (inbox / "b.jsonl").write_text("\n".join(map(json.dumps, records)))
    made.drop(
        "en", "c.csv", [{"text": text} | row for text, row in zip(texts[4:], CSV, strict=True)]
    )
    made.drop("en", "copies.csv", starter("english"))  # These make a part without rows.
    made.build(until="predictions")
    made.snasa("posts", "en", "-o", "posts.parquet")
    return made


def of_file(project, file):
    return pq.read_table(project.root / "posts.parquet").filter(pc.field("file") == file)


def test_there_is_a_row_for_each_stored_post(project):
    stored = project.table("models/en/predictions", "posts")
    written = pq.read_table(project.root / "posts.parquet")
    assert written["label"].to_pylist() == [row["label"] for row in stored]


@pytest.mark.parametrize("name", TYPED)
def test_a_parquet_column_comes_back_as_it_was(project, name):
    column = of_file(project, "a.parquet")[name]
    assert (column.type, column.to_pylist()) == (TYPED[name].type, TYPED[name].to_pylist())


def test_json_values_come_back_as_they_were(project):
    rows = [row for row in project.lines("posts", "en") if row["file"] == "b.jsonl"]
    found = {name: [row[name] for row in rows] for name in JSON}
    assert found == JSON | {"mixed": ["1", "one"]}
    schema = of_file(project, "b.jsonl").schema
    assert [str(schema.field(name).type) for name in ("code", "follower", "score", "bought")] == [
        "string",
        "int64",
        "double",
        "date32[day]",
    ]


def test_a_csv_column_gets_a_type_only_where_nothing_is_lost(project):
    found = of_file(project, "c.csv").to_pydict()
    assert found["likes"] == [3, None]
    assert found["zip"] == ["00123", "56001"]
    assert found["user"] == ["1234567890123456789", "1"]
    assert found["born"] == [date(1990, 1, 31), None]
    assert found["verified"] == [True, False]


def test_files_share_a_column_and_a_taken_name_gives_way_whatever_its_case(project):
    found = of_file(project, "c.csv").to_pydict()
    assert (found["brand"], found["input_Version"]) == (["acme"] * 2, ["v2"] * 2)
    assert (found["agreed"], found["clash"]) == ([1.5, 2.0], ["007", "8"])


@pytest.mark.slow
def test_a_spreadsheet_gets_every_digit_and_no_formula(project):
    project.snasa("posts", "en", "-o", "posts.xlsx")
    names, *rows = openpyxl.load_workbook(project.root / "posts.xlsx").active.values
    first = next(dict(zip(names, row, strict=True)) for row in rows if "a.parquet" in row)
    assert (first["author"], first["parcels"]) == ("1234567890123456789", 4)
    assert first["topics"] == '["=a","b"]'
    project.snasa("posts", "en", "-o", "posts.csv")
    assert ",1234567890123456789," in (project.root / "posts.csv").read_text("utf-8")
