"""Tables whose names mislead, whose rows are irregular, or that come in sheets and archives."""

import gzip
import io
import tracemalloc
import zipfile

import openpyxl
import pytest
import xlsxwriter

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.folders import files_in
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.reading import read

NEG, NEU, POS = "negative", "neutral", "positive"
A = "The lamp arrived early and works well"
B = "The handle snapped on the second day"
C = "It is sold in two sizes now"
CHINESE = ["这盏灯很亮而且送货也非常快", "用了两天就坏了真是太失望了", "包装里有一盏灯和一根电线"]
THAI = ["โคมไฟสว่างมากและส่งเร็วมากค่ะ", "ใช้ได้สองวันก็พังแล้วผิดหวังมาก", "ในกล่องมีโคมไฟกับสายไฟหนึ่งเส้น"]


def table(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def notes_on(path, **options):
    return "\n".join(read(Source(path, ReadOptions(**options))).notes)


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize("texts", [[A, B, C], CHINESE, THAI])
@pytest.mark.parametrize(
    "others",
    [
        {"comments": [12, 0, 3]},
        {"comments": ["1.2K", "12 comments", "$5"]},
        {"feedback": ["TRUE", "FALSE", "TRUE"]},
        {"content": ["photo", "video", "photo"]},
        {"post": [f"https://example.org/{n}" for n in range(3)]},
        {"variation": ["Charcoal Fabric", "Walnut Finish", "Charcoal Fabric"]},
        {"when": ["31 July 2018", "Mon Jul 30 10:00:00 PDT 2018", "3 de marzo de 2018"]},
    ],
)
def test_content_outweighs_a_name(others, texts, labels, saved, rows_in):
    assert rows_in(saved(table(**others, said=texts)), "text", labels=labels) == texts


def test_short_texts_without_spaces_beat_product_names(saved, rows_in):
    texts = ["很好", "太差了", "还行吧", "送货很快"]
    path = saved(table(a=["Desk Lamp", "Floor Lamp"] * 2, b=texts, label=["pos", "neg"] * 2))
    assert rows_in(path, "text") == texts


@pytest.mark.parametrize(
    ("name", "texts"),
    [("b", ["很好", "太差了", "还行吧", "送货很快"]), ("review", ["good", "bad", "good", "good"])],
)
def test_short_texts_beat_names_that_never_repeat(name, texts, saved, rows_in):
    products = [f"Acme Desk Lamp X{number} in Ocean Blue" for number in range(4)]
    assert rows_in(saved(table(item=products, **{name: texts})), "text") == texts


def test_short_texts_without_spaces_are_not_passed_over(saved, rows_in):
    path = saved(table(a=["desk lamp", "floor lamp", "wall lamp"], b=["很好", "太差了", "还行吧"]))
    with pytest.raises(SnasaError, match="--text-column b"):
        rows_in(path, header=True)


def test_a_count_is_never_scored_as_the_text(saved, rows_in):
    with pytest.raises(SnasaError, match="no column of texts"):
        rows_in(saved(table(id=[1, 2], comments=[4, 7])), labels=False)


def test_sentiments_under_a_name_for_texts_are_the_labels(saved, rows_in):
    path = saved(table(feedback=["pos", "neg"], said=[A, B]))
    assert rows_in(path, "text label") == [(A, POS), (B, NEG)]


def test_a_target_may_be_no_label(saved, rows_in):
    with pytest.raises(SnasaError, match="--label-column target or --label-column tone"):
        rows_in(saved(table(text=[A, B], target=["Acme", "Bolt"], tone=["pos", "neg"])))


def test_a_few_repeated_words_get_a_note_that_works(saved, rows_in):
    words = ["bagus", "jelek", "bagus", "jelek"]
    path = saved(table(text=[A, B, C, A], nilai=words))
    assert "(bagus, jelek) holds the labels, pass --label-column nilai" in notes_on(path)
    for line, file_format in [("{0};{1}", "last"), ("{0} {1}", "last"), ("{1}: {0}", "first")]:
        path = saved("\n".join(map(line.format, [A, B, C, A], words)), "a.txt")
        assert notes_on(path).endswith(f"(bagus, jelek), pass --format label-{file_format}")
        rows = rows_in(path, "text label", format=f"label-{file_format}")
        assert rows[:2] == [(A, "bagus"), (B, "jelek")]


@pytest.mark.parametrize("mark", ["@", " - ", " : "])
def test_a_sentiment_at_the_end_of_each_line(mark, saved, rows_in):
    path = saved(f"{A}{mark}positive\n{B}{mark}negative\n", "a.txt")
    assert rows_in(path, "text label") == [(A, POS), (B, NEG)]


def test_a_hashtag_is_no_label(saved, rows_in):
    lines = [f"{A} #positive", f"{B} #negative"]
    path = saved("\n".join(lines), "a.txt")
    assert rows_in(path, "text") == lines
    assert "--format label-last" in notes_on(path)


def test_a_class_may_have_another_in_its_name(saved, rows_in):
    classes = ["food", "food & drink"]
    assert rows_in(saved(table(text=[A, B], label=classes)), "label") == classes


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize(
    "lines",
    [
        ["5 stars from me", "1 star, broke at once", "2 days late", "5 of 5 would buy"],
        ["5 stars from me", "1 star, broke at once", "2 days late", "0 help from them"],
        ["1. Good", "2. Bad", "1. Fine"],
        ["5:30 and still no bus", "4:10 and it is here"],
    ],
)
def test_lines_that_start_with_a_number_stay_whole(lines, labels, saved, rows_in):
    assert rows_in(saved("\n".join(lines), "a.txt"), "text", labels=labels) == lines


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("label", ["pos", "1"])
def test_stray_quotes_far_apart(separator, label, saved, rows_in):
    texts = ['"Built to last', *(f"plain text {n}" for n in range(21)), 'simply lovely"']
    rows = "".join(f"{text}{separator}{label}\n" for text in texts)
    assert rows_in(saved(f"text{separator}label\n{rows}"), "text", labels=False) == texts


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("text,label\n", "{},pos"),
        ("text,label\n", "{},"),
        ("id,text\n", "17,{}"),
        ("user,text,date\n", "ravi,{},2024-03-15"),
        ("", "{},pos,"),
    ],
)
def test_a_separator_in_an_unquoted_text(header, row, labels, saved, rows_in):
    texts = [A, B, C, "good, but late", A, B, 'slow,, "fast", slow']
    path = saved(header + "\n".join(map(row.format, texts)))
    assert rows_in(path, "text problem", labels=labels) == [(text, None) for text in texts]


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize(
    "content",
    [
        f"text,label\ngood, but late\n{A},\n",
        f"id,text\n1,good, but late\n2,{A}, too\n",
        f"text,place\ngood, but late,New Delhi\n{A},Old Goa\n",
    ],
)
def test_a_comma_before_a_space_is_punctuation(content, labels, saved, rows_in):
    rows = rows_in(saved(content), "text label problem", labels=labels)
    assert rows[0] == ("good, but late", None, None)


@pytest.mark.parametrize("text", ["good, but late", "good, thanks", "good, but late, sadly"])
@pytest.mark.parametrize("rest", ["label\n{0},pos\n{0},neg", "date\n{0},2024-03-15\n{0},"])
def test_the_end_of_a_scored_text_is_no_label_or_time(text, rest, saved, rows_in):
    path = saved(f"text,{rest.format(A)}\n{text}\n")
    assert rows_in(path, "text", labels=False) == [A, A, text]


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize(
    "content",
    [
        f"text,label\n{A}, positive\n{B}, very negative,\n",
        f"text,label\n{A}, joy\n{B}, anger\n",
        f"text,reply\n{A},\n{B}, thanks a lot\n",
    ],
)
def test_a_cell_may_start_with_a_space(content, labels, saved, rows_in):
    assert rows_in(saved(content), "text", labels=labels) == [A, B]


def test_commas_in_a_quoted_text_of_two_lines_make_no_rows(saved, rows_in):
    text = f"Reviewed on May 5, 2023\n{B}"
    assert rows_in(saved(f'text,stars\n"{text}",1\n{A},5\n'), "text", labels=False) == [text, A]


def test_stray_quotes_in_numbered_rows(saved, rows_in):
    path = saved(f'id,text\n1,"{A}\n2,{B}\n3,it measures 6"\n')
    assert rows_in(path, "id") == ["1", "2", "3"]


def test_a_row_is_not_mended_by_guessing(saved, rows_in):
    path = saved(
        f'text,place\n{A},New Delhi\n{B},Old Goa\n{A},Old Goa\ngood,Pune, India\n"{C}",a,b\n'
    )
    assert all("malformed" in problem for problem in rows_in(path, "problem")[3:])


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_tables_from_r(separator, saved, rows_in):
    rows = ['"text"|"label"', f'"a"|"{A}"|"pos"', r'"b"|"so \"good\", they said"|NA']
    path = saved("\n".join(rows).replace("|", separator), "a.txt")
    assert rows_in(path, "text label") == [(A, POS), ('so "good", they said', None)]


@pytest.fixture
def workbook(tmp_path):
    def save(sheets, change=lambda book: None):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        change(book)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return save


def test_merged_label_cells(workbook, rows_in):
    rows = [["text", "label"], [A, "pos"], [C], [B, "neg"], [C]]
    path = workbook({"a": rows}, lambda book: book["a"].merge_cells("B2:B3"))
    assert rows_in(path, "label") == [POS, POS, NEG, None]


def test_formulas_without_results(workbook, tmp_path, rows_in):
    rows = [["text", "label"], [A, '=IF(1,"pos","neg")']]
    with xlsxwriter.Workbook(tmp_path / "zeros.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, rows[0])
        sheet.write_row(1, 0, rows[1])
    for path in (workbook({"a": rows}), tmp_path / "zeros.xlsx"):
        with pytest.raises(SnasaError, match=r"formulas for labels.*save it again"):
            rows_in(path, label_map={"0": NEG})
        assert rows_in(path, "text", labels=False) == [A]


def test_a_hidden_sheet_is_read_only_on_request(workbook, rows_in):
    sheets = {"now": [["text"], [A]], "old": [["text"], [B]]}
    path = workbook(sheets, lambda book: setattr(book["old"], "sheet_state", "hidden"))
    assert rows_in(path, "text") == [A]
    assert "--sheet old" in notes_on(path)
    assert rows_in(path, "text", sheet="old") == [B]


def test_a_sheet_for_each_class(workbook, rows_in):
    path = workbook({"Positive": [["review"], [A]], "NEG": [[B], [C]]})
    assert rows_in(path, "text label") == [(A, POS), (B, NEG), (C, NEG)]
    path = workbook({"joy": [["text"], [A]], "fear": [["text"], [B]]})
    assert notes_on(path).endswith("--classes fear,joy")
    assert rows_in(path, "label", classes=["fear", "joy"]) == ["joy", "fear"]


def test_an_empty_cell_in_the_last_column_makes_no_long_rows(workbook, rows_in):
    def format_far_cells(book):
        for row in range(1, 202):
            book["a"].cell(row, 16_384).number_format = "0.00"

    path = workbook({"a": [["text"], *[[A]] * 200]}, format_far_cells)
    assert rows_in(path, "text extra") == [(A, {})] * 200


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_zip_is_read_like_its_folder(saved, rows_in):
    files = {
        "set/a.csv": f"review,sentiment\n{A},pos\n",
        "set/b.jsonl": f'{{"text": "{B}", "label": "neg"}}',
        "set/neutral/1.txt": C,
        "set/README.md": "About these reviews",
        "set/sample_submission.csv": "id,label\n1,pos\n2,neg\n",
        "set/logo.png": b"\x89PNG\r\n",
        "__MACOSX/set/._a.csv": b"\0\5",
    }
    path = saved(zipped(files), "set.zip")
    assert rows_in(path, "text label") == [(A, POS), (B, NEG), (C, NEU)]
    assert "set/logo.png, set/sample_submission.csv" in notes_on(path)
    path = saved(zipped(files | {"set/c.csv": "review,comment\na,b\n"}), "set.zip")
    with pytest.raises(SnasaError, match=r"(?s)'set/c.csv' has several.*--sheet set/"):
        rows_in(path)
    assert rows_in(path, "text", sheet="set/b.jsonl") == [B]


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"a.txt": content})])
def test_a_file_that_unpacks_without_end_is_refused(pack, saved, rows_in, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 10_000)
    with pytest.raises(SnasaError, match="unpacks to over 200 times its size"):
        rows_in(saved(pack(b"wah\n" * 100_000), "packed"))


@pytest.mark.slow
def test_long_rows_are_not_all_held_to_judge_the_layout(saved, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_CHARS", 100_000)
    monkeypatch.setattr(limits, "BATCH_CHARS", 100_000)
    path = saved("text,label\n" + f"{'wah ' * 10_000},pos\n" * 1_000)
    tracemalloc.start()
    read(Source(path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < path.stat().st_size


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["Negative.txt", "positive.csv"], [NEG, POS]),
        (["train/neg/1.txt", "train/pos/1.txt", "train/unsup/1.txt"], [NEG, POS, None]),
        (["neg/test/a.txt", "pos/test/a.txt"], [NEG, POS]),
        (["polarity.neg", "polarity.pos"], [NEG, POS]),
        (["negative_tweets.txt", "very_positive_tweets.txt"], [NEG, "very_positive"]),
        (["neg_12.txt", "pos_3.txt"], [NEG, POS]),
        (["negatif.txt"], [NEG]),
        (["covid_positive.txt", "neu/a.txt", "p.txt"], [None, None, None]),
    ],
)
def test_labels_in_names(names, labels, tmp_path, rows_in):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(A)
    assert [rows_in(path, "label")[0] for path in files_in(tmp_path)] == labels


def test_a_column_outranks_a_name_and_the_option_outranks_both(saved, rows_in):
    path = saved(f"text,label\n{A},neg\n", "positive.csv")
    assert rows_in(path, "label") == [NEG]
    assert rows_in(path, "label extra", label="joy") == [("joy", {"label": "neg"})]
    assert rows_in(saved(A, "positive.txt"), "label", label_column="none") == [None]
    assert notes_on(saved(A, "covid_positive.txt")).endswith("--label positive")
    with pytest.raises(SnasaError, match="Did you mean positive"):
        rows_in(path, label="postive")


def test_a_file_that_is_one_text(saved, rows_in):
    assert rows_in(saved(f"{A}\n\n{B}\n", "a.txt"), "text", format="document") == [f"{A}\n\n{B}"]
