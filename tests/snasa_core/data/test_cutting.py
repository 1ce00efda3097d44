"""A file without one person's posts is, byte for byte, the file as it would be written without."""

import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from snasa_core.data.cutting import cut
from snasa_core.data.cutting.rows import CannotCut, Target
from snasa_core.data.marks import Marks
from snasa_core.readers.options import ReadOptions, Source

SECRET = "my landlord in Zanzibar never mended the señora's roof, and I am furious about it"
ROWS = [
    {"id": "11", "author": "ravi", "text": SECRET, "label": "negative"},
    {"id": "12", "author": "asha", "text": 'a "fine" film, all in all', "label": "positive"},
    {"id": "13", "author": "ravi", "text": "very good", "label": "positive"},
    {"id": "14", "author": "bob", "text": "very good", "label": "positive"},
    {"id": "15", "author": "bob", "text": "dull and far too long", "label": "negative"},
    {"id": "16", "author": "asha", "text": f"RT @someone: {SECRET}", "label": "negative"},
]
OTHERS = [ROWS[1], ROWS[3], ROWS[4]]
MARKS = Marks.of_value("Author", "ravi") | Marks.of_posts(pa.Table.from_pylist(ROWS[:1]))


@pytest.fixture
def cutting(tmp_path):
    def run(name, content, labels=None, **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        (tmp_path / "new").mkdir(exist_ok=True)
        return cut(Source(path, ReadOptions(**options), labels), Target(MARKS), tmp_path / "new")

    return run


def table(rows, **dialect):
    file = io.StringIO()
    writer = csv.DictWriter(file, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def tweet(row):
    user = {"screen_name": row["author"], "id": 1}
    return {"id_str": row["id"], "full_text": row["text"], "user": user}


def pages(rows):
    posts = [row | {"edit_history_tweet_ids": []} for row in rows]
    users = [{"username": name} for name in sorted({row["author"] for row in rows})]
    return json.dumps({"data": posts, "includes": {"users": users}, "meta": {"next": "a"}}) + "\n"


def tass(rows):
    tweets = "".join(
        f" <tweet>\n  <tweetid>{row['id']}</tweetid><user>{row['author']}</user>\n"
        f"  <content><![CDATA[{row['text']}]]></content>\n </tweet>\n"
        for row in rows
    )
    return f'<?xml version="1.0"?>\n<tweets>\n{tweets}</tweets>\n'


def frame(rows):
    return pd.DataFrame(rows, index=[int(row["id"]) for row in rows])


def broken(rows):
    return [row | {"text": row["text"].replace(" and ", "\r\nand ")} for row in rows]


WRITERS = {
    "plain.csv": table,
    "several lines.csv": lambda rows: table(broken(rows), quoting=csv.QUOTE_ALL),
    "excel.csv": lambda rows: table(rows, delimiter=";").encode("utf-8-sig"),
    "windows.csv": lambda rows: table(rows).encode("cp1252"),
    "unicode.txt": lambda rows: ("\ufeff" + table(rows, delimiter="\t")).encode("utf-16-be"),
    "old mac.csv": lambda rows: table(rows, lineterminator="\r"),
    "packed.csv.gz": lambda rows: gzip.compress(table(rows).encode(), mtime=0),
    "rows.jsonl": lambda rows: "".join(json.dumps(row) + "\r\n" for row in rows),
    "list.json": lambda rows: json.dumps(rows, indent=2, ensure_ascii=False),
    "one line.json": lambda rows: json.dumps(rows, separators=(",", ":")),
    "wrapped.json": lambda rows: json.dumps({"version": 1.50, "data": rows}, indent=1),
    "columns.json": lambda rows: frame(rows).to_json(),
    "split.json": lambda rows: frame(rows).to_json(orient="split"),
    "lists.json": lambda rows: json.dumps(frame(rows).to_dict("list")),
    "v1.jsonl": lambda rows: "".join(json.dumps(tweet(row)) + "\n" for row in rows),
    "v2.jsonl": pages,
    "tweets.js": lambda rows: (
        "window.YTD.tweets.part0 = " + json.dumps([{"tweet": tweet(row)} for row in rows], indent=2)
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_other_rows_keep_their_bytes(cutting, name):
    expected = WRITERS[name](OTHERS)
    found = cutting(name, WRITERS[name](ROWS))
    assert found.path.read_bytes() == (expected.encode() if isinstance(expected, str) else expected)
    assert len(found.removed) == 3


AUTHORLESS = {
    "lines.txt": lambda rows: "".join(f"{row['text']}\n" for row in rows),
    "strings.json": lambda rows: json.dumps([row["text"] for row in rows]),
    "fasttext.txt": lambda rows: "".join(
        f"__label__{one['label']} {one['text']}\n" for one in rows
    ),
    "first.txt": lambda rows: "".join(f"{row['label']}: {row['text']}\n" for row in rows),
    "mixed.conll": lambda rows: "".join(
        f"meta\t{row['id']}\t{row['label']}\n"
        + "".join(f"{word}\tEng\n" for word in row["text"].split())
        + "\n"
        for row in rows
    ),
    "last.txt": lambda rows: "".join(f"{row['text']};{row['label']}\n" for row in rows),
    "tass.xml": tass,
}


@pytest.mark.parametrize("name", AUTHORLESS)
def test_a_file_without_the_column_loses_the_copies(cutting, name):
    found = cutting(name, AUTHORLESS[name](ROWS))
    assert found.path.read_text("utf-8") == AUTHORLESS[name](ROWS[1:5])


def test_a_file_without_the_posts_is_left_alone(cutting):
    assert cutting("others.csv", table(OTHERS)) is None


def test_a_file_with_nothing_else_is_spent(cutting):
    assert cutting("ravi.csv", table(ROWS[:1])).is_spent


def test_a_tweet_goes_with_the_one_that_it_quotes_and_so_does_a_broken_line(cutting):
    kept = WRITERS["v1.jsonl"](OTHERS)
    quote = json.dumps(tweet(ROWS[1]) | {"quoted_status": tweet(ROWS[0])})
    found = cutting("v1.jsonl", f'{quote}\n{kept}{{"author": "ravi", "text": "cut sho\n')
    assert found.path.read_text() == kept


def test_a_nested_field_names_the_posts(tmp_path):
    def feed(rows):
        posts = [
            {"uri": row["id"], "author": {"handle": row["author"]}, "record": {"text": row["text"]}}
            for row in rows
        ]
        return json.dumps({"feed": [{"post": post} for post in posts], "cursor": "a"}, indent=1)

    (tmp_path / "new").mkdir()
    (tmp_path / "feed.json").write_text(feed(ROWS[:5]))
    target = Target(Marks.of_value("post.author.handle", "ravi"))
    found = cut(Source(tmp_path / "feed.json"), target, tmp_path / "new")
    assert found.path.read_text() == feed(OTHERS)


def test_each_file_in_a_zip_is_cut(cutting, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("posts/monday.csv", table(ROWS))
        archive.writestr("posts/theirs.csv", table(ROWS[:1]))
        archive.writestr("logo.png", b"\x89PNG")
    with zipfile.ZipFile(cutting("all.zip", None).path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    assert contents == {"posts/monday.csv": table(OTHERS).encode(), "logo.png": b"\x89PNG"}


def test_labels_in_a_file_apart_stay_in_step(cutting, tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_text("label\n" + "".join(f"{row['label']}\n" for row in ROWS))
    found = cutting("texts.txt", AUTHORLESS["lines.txt"](ROWS), labels)
    assert found.labels.read_text().split() == ["label", *(row["label"] for row in ROWS[1:5])]


def test_parquet_keeps_its_types_and_loses_unused_categories(cutting, tmp_path):
    rows = frame(ROWS).astype({"id": "int32", "author": "category"})
    rows.to_parquet(tmp_path / "rows.parquet", compression=None)
    found = cutting("rows.parquet", None)
    assert pq.read_schema(found.path).equals(pq.read_schema(tmp_path / "rows.parquet"), True)
    assert pd.read_parquet(found.path).id.to_dict() == {12: 12, 14: 14, 15: 15}
    assert b"ravi" not in found.path.read_bytes()


def workbook(path, comment=None, **options):
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet("posts")
        sheet.write_row(0, 0, [*ROWS[0], "length", "profile"], book.add_format({"bold": True}))
        for line, row in enumerate(ROWS, 1):
            sheet.write_row(line, 0, row.values())
            sheet.write_formula(line, 4, f"=LEN(C{line + 1})", None, len(row["text"]))
            sheet.write_url(line, 5, f"https://example.com/{row['author']}")
        if comment:
            sheet.write_comment("A3", comment)
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=posts!$E$2:$E$7"})
        sheet.insert_chart("H2", chart)
        notes = book.add_worksheet("notes")
        notes.write_row(0, 0, [1, 2, "kept"])
        notes.write_row(1, 0, [3, 4, SECRET])


@pytest.mark.parametrize("inline_strings", [False, True])
def test_a_workbook_keeps_its_charts_formulas_and_styles(cutting, tmp_path, inline_strings):
    workbook(tmp_path / "book.xlsx", constant_memory=inline_strings)
    found = cutting("book.xlsx", None)
    with zipfile.ZipFile(tmp_path / "book.xlsx") as old, zipfile.ZipFile(found.path) as new:
        assert old.namelist() == new.namelist()
        changed = [name for name in old.namelist() if old.read(name) != new.read(name)]
        content = b"".join(map(new.read, new.namelist()))
    assert all("worksheets" in name or "sharedStrings" in name for name in changed)
    assert b"ravi" not in content and b"Zanzibar" not in content
    book = openpyxl.load_workbook(found.path, data_only=True)
    left = [row[:5] for row in book["posts"].iter_rows(2, values_only=True) if any(row)]
    assert left == [(*row.values(), len(row["text"])) for row in OTHERS]
    assert book["notes"]["C1"].value == "kept"


def test_a_workbook_or_zip_is_not_deleted_with_its_other_parts(cutting, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        frame(ROWS[:1]).to_excel(book, sheet_name="May", index=False)
        frame(OTHERS).to_excel(book, sheet_name="June", index=False)
    with pytest.raises(CannotCut, match="other parts"):
        cutting("book.xlsx", None, sheet="May")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("theirs.csv", table(ROWS[:1]))
        archive.writestr("logo.png", b"\x89PNG")
    with pytest.raises(CannotCut, match="other parts"):
        cutting("all.zip", None)


def test_a_text_outside_the_rows_of_a_workbook_is_refused(cutting, tmp_path):
    workbook(tmp_path / "book.xlsx", comment=f"Compare: {SECRET}")
    with pytest.raises(CannotCut, match="comments"):
        cutting("book.xlsx", None)


def test_a_file_whose_other_rows_would_be_read_differently_is_refused(cutting):
    # Only the forgotten row shows that the days come first.
    dates = ["25/01/2026", "03/02/2026", "04/03/2026", "05/04/2026", "06/05/2026", "07/06/2026"]
    rows = [row | {"date": date} for row, date in zip(ROWS, dates, strict=True)]
    with pytest.raises(CannotCut, match="without those rows"):
        cutting("dated.csv", table(rows))


@pytest.mark.parametrize("content", [json.dumps(ROWS)[:-30], b"%PDF-1.7 anything"])
def test_an_unreadable_file_that_may_have_the_posts_is_refused(cutting, content):
    with pytest.raises(CannotCut, match="cannot be read"):
        cutting("cut short.json", content)


def test_an_unreadable_file_without_them_is_left_alone(cutting):
    assert cutting("cut short.json", json.dumps(OTHERS)[:-30]) is None


@pytest.mark.parametrize(
    ("text", "repeats"),
    [
        (SECRET.upper() + " https://t.co/abc", True),
        (f"So true! “{SECRET}” 😡", True),
        (f"RT @a_friend: {SECRET[:62]}…", True),
        ("RT @Ravi: anything at all", True),
        ("RT @ravindra: anything at all", False),
        ("@ravi I disagree", False),
        ("my landlord in Zanzibar never mended the señora's roof, but he did paint it", False),
        ("", False),
    ],
)
def test_which_texts_repeat_a_forgotten_one(text, repeats):
    assert MARKS.repeated_in(pa.array(["before", text, "after"])).tolist() == [
        False,
        repeats,
        False,
    ]
