import json
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.options import Source
from snasa_core.readers.reading import read

TWO = [("wah, kya baat", "positive"), ("బాగా లేదు", "negative")]


@pytest.mark.parametrize("name", ["stdin", "file.txt"])
@pytest.mark.parametrize(
    "content",
    [
        "text|label\rwah, kya baat|pos\rబాగా లేదు|neg\r",
        "sep=;\ntext;label;\nwah, kya baat;pos;\n\nబాగా లేదు;neg;\n",
        'Source,shop\nDate,2024\n\n"label", "text" \n"pos", "wah, kya baat" \nneg, బాగా లేదు',
        '"wah, kya baat",pos\nబాగా లేదు,neg\n',
        "1\twah, kya baat\n-1\tబాగా లేదు\n",
        "text\tlabel\nwah, kya baat\tpos\nబాగా లేదు\tneg\n".encode("utf-16-le"),
        "wah, kya baat __label__pos\n__label__neg బాగా లేదు\n",
        " +1     wah, kya baat\r\n-1     బాగా లేదు",
        "POS: wah, kya baat\nhi hi hi\n\n\nNEG: బాగా లేదు\nte te\n",
        "# sent_enum = 1\tpos\nwah,\thi\nkya\thi\nbaat\thi\n\n"
        "# sent_enum = 2\tneg\nబాగా\tte\nలేదు\tte",
        '[{"Text": "wah, kya baat", "label": 1}, {"text": "బాగా లేదు", "label": -1.0}]',
        '{"v": 1, "rows": [\n{"text": "wah, kya baat", "label": 1},\n'
        '{"text": "బాగా లేదు", "label": -1}]}',
        '{"text": {"0": "wah, kya baat", "1": "బాగా లేదు"}, "label": {"0": 1, "1": -1}}',
        '{"columns": ["text", "label"], "data": [["wah, kya baat", 1], ["బాగా లేదు", -1]]}',
        '{"data": {"text": "wah, kya baat"}, "label": 1}\n'
        '{"data": {"text": "బాగా లేదు"}, "label": -1}',
    ],
)  # fmt: skip
def test_the_same_rows_in_every_form(content, name, saved, rows_in):
    assert rows_in(saved(content, name), "text label problem") == [(*row, None) for row in TWO]


@pytest.mark.parametrize(
    "lines",
    [
        ["Positive vibes only"],
        ["1 star for this", "2 days late", "3 times broken"],
        ["achha, theek", "review", "haan, ji"],
        ["[video] wah", "{so} good"],
        ['"wah" he said', "one\ttab", "mojibake à¤\x85 and\xa0\u2028more\x85"],
        ["meta cumplida", "por fin"],
    ],
)
def test_plain_lines_are_not_taken_for_something_else(lines, saved, rows_in):
    assert rows_in(saved("\n".join(lines), "stdin"), "text") == lines


@pytest.mark.parametrize("top", ["", "text\n", "March export\nReview\n"])
def test_one_column_keeps_its_commas(top, saved, rows_in):
    path = saved(f'{top}wah, kya baat\n"do\nline"\nkal milte\nphir\nreview\n')
    assert rows_in(path, "text") == ["wah, kya baat", "do\nline", "kal milte", "phir", "review"]


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("last", ['says hi"', "never closed", 'a "quoted" word'])
def test_stray_quotes_swallow_no_rows(separator, last, saved, rows_in):
    texts = ['"Best dosa', "long queue", last]
    path = saved(
        "".join(f"{n}0{separator}pos{separator}{text}\n" for n, text in enumerate(texts, 1))
    )
    assert rows_in(path, "line text") == list(enumerate(texts, 1))


def test_quotes_that_keep_reopening_are_refused(saved, rows_in):
    with pytest.raises(SnasaError, match="quotes that never close"):
        rows_in(saved("text,label\n" + 'a","b\n' * 5_000))


def test_conll_tags_follow_their_tokens(saved, rows_in):
    path = saved("meta\t1\nmeta\tlang2\n\tO\nà¤\x85\tHin\n\xa0\tO\nmeta\t2\n\nlost\tEng\n", "a.txt")
    assert rows_in(path, "line id text tags") == [
        (1, "1", "meta à¤\x85 \xa0", ["lang2", "Hin", "O"]),
        (6, "2", "lost", ["Eng"]),
    ]


def test_tags_under_a_label_first_line(saved, rows_in):
    path = saved("POS: super cinema ra\nen en te\n\nNEG: ba le\n", "a.txt")
    assert rows_in(path, "tags") == [["en", "en", "te"], None]


def test_fasttext_with_two_labels(saved, rows_in):
    line = "__label__pos __label__neg wah\n"
    with pytest.raises(SnasaError, match="several labels to one post, which is not supported"):
        rows_in(saved(line, "a.txt"))
    rare = saved(line + "__label__pos mast\n" * 30, "a.txt")
    assert rows_in(rare, "problem")[:2] == ["a rare label that is not recognized: pos;neg", None]


def test_bad_json_lines_are_rejected_one_by_one(saved, rows_in):
    deep = '{"text": "a", "x": ' + "[" * 5_000 + "]" * 5_000 + "}"
    lines = [
        '{"text": "a", "label": NaN}',
        '{"text": "cut',
        "",
        "7",
        deep,
        '{"limit": {"track": 1}}',
    ]
    rows = rows_in(saved("\n".join(lines), "a.jsonl"))
    assert [(row["line"], (row["problem"] or "")[:12], row["dropped"]) for row in rows] == [
        (1, "", False), (2, "invalid JSON", False), (4, "not a JSON o", False),
        (5, "JSON nested ", False), (6, "not a post: ", True),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"text": "a"},\n{"text": oops},\n{}]', "line 3 is not valid JSON"),
        ('[{"text": "a"},\n', "cut short"),
        ("[" * 100_000, "nested more than 200"),
        ('{"text": ["a", "b"], "id": 1}', "lists or objects in 'text'"),
        (json.dumps({f"k{n}": "a" for n in range(2_000)}), "different keys"),
    ],
    ids=["invalid", "cut", "deep", "tokens", "keys"],
)
def test_bad_json_documents_are_refused(content, message, saved, rows_in):
    with pytest.raises(SnasaError, match=message):
        rows_in(saved(content, "a.json"))


def test_json_keys_that_appear_late(saved, rows_in, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 2)
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 2)
    last = {"id": 2**70, "text": 10, "label": "pos", "geo": {"city": "पुणे"}}
    path = saved('{"text": "a"}\n' * 5 + json.dumps(last), "a.jsonl")
    assert read(Source(path)).extra_columns == ["geo"]
    assert rows_in(path, "id text label extra")[-2:] == [
        (None, "a", None, {}),
        (str(2**70), "10", "positive", {"geo": '{"city":"पुणे"}'}),
    ]


def test_fields_one_level_in(saved, rows_in):
    path = saved('{"review": {"text": "wah ji", "stars": 5}}\n', "a.jsonl")
    assert rows_in(path, "text label", stars="3-class") == [("wah ji", "positive")]
    path = saved('{"text": "a", "meta": {"y": "neg", "said": "bura"}}\n', "a.jsonl")
    assert rows_in(path, "text label", text_column="meta.said", label_column="meta.y") == [
        ("bura", "negative")
    ]


@pytest.mark.parametrize("around", ["{}", "[{}]"])
def test_half_an_emoji_is_left_out(around, saved, rows_in):
    record = json.dumps({"text": "\ude00wah 😀 \\ud83d \ud83d"})
    assert rows_in(saved(around.format(record), "stdin"), "text") == ["wah 😀 \\ud83d "]


def test_a_flattened_retweet(saved, rows_in):
    tweet = {
        "id": "2",
        "text": "RT @a: shuru…",
        "lang": "hi",
        "created_at": "2024-03-15T10:30:00.000Z",
        "author": {"username": "ravi"},
        "referenced_tweets": [{"type": "retweeted", "id": "1", "text": "shuru se ant tak"}],
    }
    quote = tweet | {"text": "dekho", "referenced_tweets": [{"type": "quoted", "text": "other"}]}
    path = saved(f"{json.dumps(tweet)}\n{json.dumps(quote)}", "a.jsonl")
    assert rows_in(path, "id text") == [("2", "shuru se ant tak"), ("2", "dekho")]
    assert rows_in(path, "time extra")[0] == (
        datetime(2024, 3, 15, 10, 30, tzinfo=UTC),
        {"author": "ravi", "lang": "hi"},
    )


def test_tass(saved, rows_in):
    tweet = (
        "<tweet><tweetid>{}</tweetid><content>{}</content><sentiment><polarity>"
        "<value>{}</value></polarity></sentiment></tweet>\n"
    )
    tweets = tweet.format(1, "J&P &lt;3 ñ", "P") + tweet.format(2, "<![CDATA[a & b]]>", "NONE")
    path = saved(f'<?xml version="1.0"?>\n<tweets>\n{tweets}</tweets>', "stdin")
    assert rows_in(path, "line id text label") == [
        (3, "1", "J&P <3 ñ", "positive"),
        (4, "2", "a & b", "neutral"),
    ]
    assert rows_in(path, "dropped", label_map={"none": "drop"}) == [False, True]
    with pytest.raises(SnasaError, match="not valid XML"):
        rows_in(saved(f"<tweets>{tweets}", "a.xml"))


def test_xml_entities_read_no_other_file(saved, rows_in):
    other = saved("private", "other.txt")
    doctype = f'<!DOCTYPE tweets [<!ENTITY x SYSTEM "{other.as_uri()}">]>'
    path = saved(f"{doctype}<tweets><tweet><content>&x;</content></tweet></tweets>", "a.xml")
    assert rows_in(path, "text") == ["&x;"]


def test_parquet(tmp_path, rows_in):
    when = datetime(2024, 3, 15, 10, 30, tzinfo=UTC)
    table = {
        "id": [1400000000000000001, None],
        "text": pa.array([text for text, _ in TWO]).dictionary_encode(),
        "label": [1.0, -1.0],
        "created_at": pa.array([when, None], pa.timestamp("ns", "Asia/Kolkata")),
        "topics": [["a"], None],
    }
    pq.write_table(pa.table(table), tmp_path / "stdin")
    assert rows_in(tmp_path / "stdin", "line id text label time extra") == [
        (1, "1400000000000000001", *TWO[0], when, {"topics": '["a"]'}),
        (2, None, *TWO[1], None, {}),
    ]


def test_every_matching_sheet_of_a_workbook(tmp_path, rows_in):
    sheets = {
        "Notes": [["Please label each row"], ["and send it back"]],
        "March": [["Reviews"], [], ["ID", "Text", "Label"], [7.0, TWO[0][0], "pos"]],
        "Empty": [],
        "April": [["sentiment", "review", "id", "city"], ["neg", TWO[1][0], 1.4e18, "Pune"]],
        "Counts": [["label", "count"], ["pos", 1], ["neg", 1]],
    }
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path := tmp_path / "stdin")
    assert rows_in(path, "line id text label") == [(4, "7", *TWO[0]), (2, None, *TWO[1])]
    assert [row["sheet"] for row in rows_in(path, "extra")] == ["March", "April"]
    assert [note.split("'")[1] for note in read(Source(path)).notes if "other" in note] == [
        "Notes", "Counts",
    ]  # fmt: skip
    assert rows_in(path, "text label", sheet="April") == [TWO[1]]
    with pytest.raises(SnasaError, match=r"no sheet 'May'.*March"):
        rows_in(path, sheet="May")
