import gzip
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.folders import files_in
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.reading import read

INPUTS = Path(__file__).parent / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text("utf-8"))
BINARY = {"0": "negative", "1": "positive"}


@pytest.mark.parametrize("arrival", ["as it is", "without a name", "gzipped", "row by row"])
@pytest.mark.parametrize("name", [name for name in EXPECTED if (INPUTS / name).is_file()])
def test_files_as_users_bring_them(name, arrival, saved, rows_in, monkeypatch):
    path = INPUTS / name
    if arrival == "without a name":
        path = saved(path.read_bytes(), "stdin")
    elif arrival == "gzipped":
        path = saved(gzip.compress(path.read_bytes()), f"{name}.gz")
    elif arrival == "row by row":
        monkeypatch.setattr(limits, "BATCH_ROWS", 1)
        monkeypatch.setattr(limits, "BATCH_CHARS", 7)

    allowed = EXPECTED[name]["either"] if isinstance(EXPECTED[name], dict) else [EXPECTED[name]]
    scored = [row for row in rows_in(path, labels=False) if not row["problem"]]
    try:
        rows = [row for row in rows_in(path) if not row["dropped"]]
    except SnasaError as error:
        assert "refuse" in allowed
        assert re.search(r"(?s)as on line \d.*--label-map", str(error))
        return
    assert [{key: row[key] for key in allowed[0][0]} for row in rows] == allowed[0]
    assert not any(row["problem"] for row in rows)
    assert [row["text"] for row in scored] == [row["text"] for row in rows]


def test_what_was_understood(saved, rows_in):
    path = saved("Export\nCity,Tweet ID,Tweet,Sentiment,Date,Likes\nPune,7,wah,POS,2024-03-01,\n")
    reading = read(Source(path))
    assert reading.format == "csv"
    assert reading.columns == {
        "text": "Tweet", "label": "Sentiment", "id": "Tweet ID", "time": "Date",
    }  # fmt: skip
    assert reading.extra_columns == ["City", "Likes"]
    assert "line 2" in reading.notes[0]
    assert rows_in(path, "line extra") == [(3, {"City": "Pune", "Likes": ""})]


def test_without_labels_the_label_column_is_only_carried(saved, rows_in):
    path = saved("text,label,sentiment\nwah,7,x\n,8,y\n")
    assert rows_in(path, "text label extra problem", labels=False, classes=["a"]) == [
        ("wah", None, {"label": "7", "sentiment": "x"}, None),
        ("", None, {"label": "8", "sentiment": "y"}, "empty text"),
    ]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a,b\nwah ji,x\n", {"text_column": "A", "label_column": "b"}, ("wah ji", "x")),
        (
            "title,body,label\nwah,kya baat,p\n",
            {"text_column": "title+body"},
            ("wah kya baat", "positive"),
        ),
        ("text,label\nwah,3\n", {"label_column": "none"}, ("wah", None)),
        (
            "clean_text,text,airline_sentiment,sentiment_confidence\na,b,neg,1\n",
            {},
            ("b", "negative"),
        ),
        (
            "who,what they said,mood\nravi,kya baat hai,pos\nsita,bura laga,neg\n",
            {},
            ("kya baat hai", "positive"),
        ),
        ("text,category\nwah,phones\n", {}, ("wah", None)),
        ("Review,Liked,Likes\nwah,1,0\nbura,0,0\n", {"label_map": BINARY}, ("wah", "positive")),
        ("text,positive\nwah ji,TRUE\nbura laga,FALSE\n", {}, ("wah ji", None)),
        ("said,positive\nwah ji,1\nbura laga,0\n", {"label_map": BINARY}, ("wah ji", "positive")),
        ("review,positive\nbura laga,negative\n", {}, ("review", "positive")),
        ("text,label,rating\nwah,neg,5\n", {"stars": "3-class"}, ("wah", "positive")),
        (
            "kya baat,joy\nbura laga,anger\n",
            {"header": False, "label_column": "2"},
            ("kya baat", "joy"),
        ),
    ],
)
def test_columns(content, options, expected, saved, rows_in):
    assert rows_in(saved(content), "text label", **options)[0] == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("review,comment,label\na,b,pos\n", {}, "'review', 'comment'.*--text-column"),
        ("text,text\na,b\n", {}, "--text-column"),
        ("text,label,sentiment\na,pos,neg\n", {}, "--label-column"),
        ("id,user,label\n1,ravi,pos\n", {}, "no column of texts"),
        ("id,likes,label\n1,30,pos\n", {}, "no column of texts"),
        ("text,label\na,pos\n", {"text_column": "body"}, "no column 'body'.*'text', 'label'"),
        ("kya baat,joy\nbura laga,anger\n", {}, "--header or --no-header"),
        ("kya baat,joy\nbura laga,anger\nwah ji,joy\n", {}, "--label-column 2"),
        ("text,a,b\nwah,1,0\nbura,0,1\n", {"label_map": BINARY}, "'a', 'b'.*--label-column"),
        ("text,my y\nwah,1\nbura,2\n", {"label_map": BINARY}, "--label-map fits.*'my y'"),
        ("text\nwah\n", {"stars": "3-class"}, "Leave out --stars"),
        ("text,lang\nwah,hi\nwow,EN\n", {"lang": ["hindi"]}, "--lang hindi.*en, hi"),
        ("text\nwah\n", {"lang": ["hi"]}, "leave out --lang"),
        ("text\nwah\n", {"encoding": "klingon"}, "--encoding klingon"),
        ("text\nwah\n", {"separator": "::"}, "one character"),
        (" \n\n", {}, "is empty"),
        (b"\xd0\xcf\x11\xe0 old", {}, "Save it as .xlsx"),
        (b"PK\x03\x04 cut short", {}, "not a readable xlsx"),
        (b"PAR1 cut short", {}, "not readable Parquet"),
        (gzip.compress(b"text\nwah\n" * 99, mtime=0)[:-12], {}, "gzip data is damaged"),
        (bytes(range(32)) * 9, {}, "is not text"),
        ("text\nबढ़िया\n".encode() * 9 + b"\xff", {"encoding": "utf-8"}, "--encoding"),
    ],
)
def test_refusals_name_the_file_and_the_fix(content, options, message, saved, rows_in):
    with pytest.raises(SnasaError, match=rf"file\.csv: .*{message}"):
        rows_in(saved(content), **options)


def test_inherited_column_names_fall_back_to_the_usual_ones(saved, rows_in):
    inherited = {"text_column": "body", "label_column": "y", "lang": ["hi"], "strict": False}
    assert rows_in(saved("tweet,label\nwah,pos\n"), "text label", **inherited) == [
        ("wah", "positive")
    ]


def test_unusable_rows_stay_in_place_with_a_reason(saved, rows_in):
    long = "बहुत " * 4_000
    lines = ["text,label", f"{long},pos", " ,what", "a,b,c", "#NAME?,neg", f"{long * 6},pos"]
    rows = rows_in(saved("\n".join([*lines, "text,label", "Total,5"])), "line problem dropped")
    assert rows == [
        (2, None, False),
        (3, "empty text", False),
        (4, "malformed row: 3 cells where 2 are expected", False),
        (5, "a spreadsheet's error value in place of the text", False),
        (6, "text is over 100,000 characters long", False),
        (7, "not a post: the header again", True),
        (8, "not a post: a row of totals", True),
    ]


def test_words_that_excel_turned_into_question_marks(saved, rows_in):
    lost, *fine = rows_in(saved("text\n???? ??? ??.\n???\nkya?? ??\n"), "problem")
    assert "CSV UTF-8" in lost
    assert fine == [None, None]


def test_an_endless_line_is_refused(saved, rows_in, monkeypatch):
    monkeypatch.setattr("snasa_core.readers.opening.MAX_RECORD_CHARS", 50)
    with pytest.raises(SnasaError, match="line 2 is over the limit"):
        rows_in(saved("text\n" + "a" * 99))


def test_utf8_after_a_long_ascii_start(saved, rows_in):
    path = saved("text\n" + ("plain " * 200 + "\n") * 1_000 + "qué బాగుంది\n")
    assert rows_in(path, "text")[-1] == "qué బాగుంది"


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_batches_are_bounded(name, saved, monkeypatch):
    path = saved("text\n" + "wah\n" * 25 if name == "a.csv" else '{"text": "wah"}\n' * 25, name)
    monkeypatch.setattr(limits, "BATCH_ROWS", 10)
    assert [len(batch) for batch in read(Source(path)).batches()] == [10, 10, 5]
    monkeypatch.setattr(limits, "BATCH_CHARS", 1)
    assert [len(batch) for batch in read(Source(path)).batches()] == [1] * 25


def test_lang_narrows_a_dump(saved, rows_in):
    path = saved("text,lang,label\na,HI,pos\nb,fr,quoi\nc,te,neg\n")
    assert rows_in(path, "problem dropped", lang=["hi", "te"]) == [
        (None, False), ("other language: fr", True), (None, False),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("written", "ids"),
    [
        (["1.4E+18", "12"], [None, "12"]),
        (["1400000000000010000", "1400000000000020000"], [None, None]),
        (["1400000000000010000", "1400000000000020001"], None),
        (["007", "12e45"], None),
        (["12.0", "nan"], ["12", None]),
    ],
)
def test_rounded_ids_are_no_ids_but_are_carried(written, ids, saved, rows_in):
    rows = rows_in(saved("id,text\n" + "".join(f"{value},wah\n" for value in written)))
    assert [row["id"] for row in rows] == (ids or written)
    assert all(r["extra"]["id"] == w for r, w in zip(rows, written, strict=True) if not r["id"])


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ("2024-03-15T10:30:00Z", {}),
        ("2024-03-15 16:00:00+05:30", {}),
        ("2024-03-15 10:30", {}),
        ("2024/3/15 10:30", {}),
        ("Fri Mar 15 10:30:00 +0000 2024", {}),
        ("15/03/2024 10:30", {}),
        ("15.03.24 10:30", {}),
        ("3/15/2024 10:30 AM", {}),
        ("15 March 2024 10:30", {}),
        ("Mar 15, 2024 10:30", {}),
        ("2024/03/15 4:00:00 PM GMT+5:30", {}),
        ("2024-03-15 16:00:00 UTC+05:30", {}),
        ("2024-03-15 05:30:00 GMT-5", {}),
        ("3/15/2024 5:30 AM GMT-5", {}),
        ("Fri Mar 15 16:00:00 GMT+05:30 2024", {}),
        ("Fri Mar 15 2024 16:00:00 GMT+0530 (India Standard Time)", {}),
        ("1710498600", {}),
        ("1710498600000", {}),
        ("45366.4375", {}),
        ("10h30 le 15 03 2024", {"date_format": "%Hh%M le %d %m %Y"}),
    ],
)
def test_times(written, options, saved, rows_in):
    moment = datetime(2024, 3, 15, 10, 30, tzinfo=UTC)
    assert rows_in(saved(f"text;date\na;{written}\n"), "time", **options) == [moment]
    beside_others = saved(f"text;date\na;{written}\nb;\nc;soon\nd;0001-01-01T00:00+05:00\n")
    assert rows_in(beside_others, "time", **options) == [moment, None, None, None]
    assert rows_in(beside_others, "extra", **options)[2] == {"date": "soon"}


def test_the_order_of_day_and_month_is_settled_by_the_whole_file(saved, rows_in, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 1)

    def month(*dates, **options):
        path = saved("text,date\n" + "".join(f"wah,{date}\n" for date in dates))
        return rows_in(path, "time", **options)[0].month

    assert month("01/02/2024", "13/02/2024") == 2
    assert month("01/02/2024", "02/13/2024") == 1
    assert month("01/02/2024", date_format="month-first") == 1
    with pytest.raises(SnasaError, match=r"line 2: '01/02/2024'.*--date-format day-first"):
        month("01/02/2024", "03/04/2024")
    with pytest.raises(SnasaError, match="both day-first"):
        month("13/02/2024", "02/13/2024")
    with pytest.raises(SnasaError, match="cannot be day-first, on line 3"):
        month("01/02/2024", "02/13/2024", date_format="day-first")


def test_a_time_of_day_alone_is_an_extra_column(saved, rows_in):
    path = saved("text,time\nwah,10:30\n")
    assert rows_in(path, "time extra") == [(None, {"time": "10:30"})]
    with pytest.raises(SnasaError, match="--date-format"):
        read(Source(path, ReadOptions(time_column="time")))


def test_the_next_time_column_stands_in_for_an_unreadable_one(saved, rows_in):
    path = saved("created_at,date,time,tweet\n2021-03-01 10:00:00 IST,2021-03-01,10:00:00,wah\n")
    assert rows_in(path, "time") == [datetime(2021, 3, 1, tzinfo=UTC)]
    reading = read(Source(path))
    assert reading.extra_columns == ["created_at", "time"]
    assert "IST' in 'created_at', which cannot be read" in reading.notes[0]


def test_without_labels_times_and_joined_columns_are_only_carried(saved, rows_in):
    path = saved("id,title,text,date\n7,wah,kya baat,01/02/2024\n")
    reading = read(Source(path, ReadOptions(text_column="title+text")), labels=False)
    assert reading.columns == {"text": "title+text", "id": "id"}
    assert rows_in(path, "text time extra", labels=False, text_column="title+text") == [
        ("wah kya baat", None, {"title": "wah", "text": "kya baat", "date": "01/02/2024"})
    ]


@pytest.mark.parametrize(
    "content",
    [
        'text\nmast hai\n""\nbekaar hai\n',
        'text\n"mast\nhai"\n\nbekaar\n\n',
        "mast\n\nbekaar\n\n",
        None,
    ],
)
def test_without_labels_an_empty_text_keeps_its_row(content, saved, rows_in):
    path = saved(content or "", "stdin")
    if content is None:
        book = openpyxl.Workbook()
        for cell in ["text", "mast\nhai", None, "bekaar", None]:
            book.active.append([cell])
        book.save(path)
    assert rows_in(path, "problem", labels=False) == [None, "empty text", None]
    assert rows_in(path, "problem") == [None, None]


def test_a_column_that_may_hold_labels_is_pointed_out(saved):
    path = saved("clean_text,my category,likes\nwah ji,1,0\nbura laga,-1,2\ntheek hai,0,1\n")
    (note,) = read(Source(path)).notes
    assert note.endswith("--label-column 'my category'")
    assert not read(Source(path), labels=False).notes
    assert not read(Source(path, ReadOptions(label_column="none"))).notes
    mapped = Source(path, ReadOptions(label_map=BINARY | {"-1": "drop"}))
    assert "taken from 'my category'" in read(mapped, strict_columns=False).notes[0]


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize(
    "content",
    [
        "neutral\nnegative\nneutral\n",
        "0\n2\n1\n0\n",
        "label\npos\nneg\n",
        "Uid,Sentiment\n11,pos\n12,neg\n",
        "11,pos\n12,neg\n",
        "t1\tpos\nt2\tneg\n",
    ],
)
def test_a_file_of_labels_is_not_data(content, name, saved):
    with pytest.raises(SnasaError, match="with --labels"):
        read(Source(saved(content, name)))


def test_folders(tmp_path):
    for name in ["README.md", "LICENSE", "readme_first.txt", "CITATION.cff"]:
        (tmp_path / name).touch()
    for name in ["b.csv", "a/x.txt", ".hidden", "~$b.xlsx", "c.csv.part", ".git/x", "Thumbs.db"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert files_in(tmp_path) == [tmp_path / "a/x.txt", tmp_path / "b.csv"]
    assert files_in(tmp_path / "b.csv") == [tmp_path / "b.csv"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(SnasaError, match="no files"):
        files_in(tmp_path / "empty")
    with pytest.raises(SnasaError, match="does not exist"):
        files_in(tmp_path / "missing")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Отличный фильм, советую"),
        ("cp1253", "Πολύ καλή ταινία"),
        ("cp874", "อาหารอร่อยมาก บริการดี"),
        ("gbk", "味道很好，送餐也很快"),
        ("big5", "這家店的服務態度很好"),
        ("cp932", "とても良い商品でした"),
        ("cp1256", "الخدمة ممتازة والتوصيل سريع"),
        ("cp1254", "Çok güzel bir ürün, teşekkürler"),
        ("iso8859-2", "Świetna jakość, działa bez zarzutu"),
        ("cp1252", "It doesn’t work – paid £20"),
    ],
)
def test_legacy_encodings(encoding, text, saved, rows_in):
    path = saved(f'text,label\n"{text}",positive\n'.encode(encoding))
    assert rows_in(path, "text problem") == [(text, None)]


def test_one_bad_byte_does_not_turn_utf8_into_another_script(saved, rows_in):
    with pytest.raises(SnasaError, match="--encoding"):
        rows_in(saved(("text\n" + "बहुत बढ़िया था\n" * 30).encode() + b"caf\xe9 ok\n"))


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx"])
@pytest.mark.parametrize("columns", [["id", "label"], ["label"]])
def test_a_labels_file_may_be_a_workbook_or_share_the_encoding(name, columns, tmp_path):
    (texts := tmp_path / "a.csv").write_text("id,text\n1,как хорошо\n2,как плохо\n", "cp1251")
    table = pd.DataFrame({"id": [1, 2], "label": ["радость", "гнев"]})[columns]
    if name.endswith("csv"):
        table.to_csv(tmp_path / name, index=False, encoding="cp1251")
    else:
        table.to_excel(tmp_path / name, index=False)
    rows = next(read(Source(texts, ReadOptions(encoding="cp1251"), tmp_path / name)).batches())
    assert rows["label"].to_pylist() == ["радость", "гнев"]


def test_none_turns_labels_off_in_any_case_and_format(tmp_path):
    (path := tmp_path / "a.txt").write_text("__label__positive mast film\n")
    rows = next(read(Source(path, ReadOptions(label_column="None"))).batches())
    assert rows["label"].to_pylist() == [None]
