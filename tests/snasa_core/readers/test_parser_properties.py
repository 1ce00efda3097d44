import contextlib
import csv
import io
import json
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.formats import READERS

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)

AWKWARD = st.sampled_from([*",;|\t\"'\\\n []{}\x85\xa0\u2028", "बढ़िया", "బాగుంది", "😍", "NA"])
PRINTABLE = st.characters(exclude_categories=["Cs", "Cc"])
# A letter at each end, because blank texts are rejected and spaces after a separator are skipped.
TEXTS = st.lists(AWKWARD | PRINTABLE, max_size=8).map(lambda parts: f"x{''.join(parts)}é")
ROWS = st.lists(st.tuples(TEXTS, st.sampled_from(["positive", "negative"])), min_size=1, max_size=6)
FRAGMENTS = st.sampled_from(
    [
        *',;\t\n\n\n\r" []{}:&', "text", "label", "id", "date", "pos", "-1", "1.4E+18", "1/2/2024",
        "2024-03-15", "text,label\n", "text,date\n", "meta\t1", "__label__", "POS: ", '{"text":',
        '"a"', "<tweets>", "</tweets>", "<tweet>", "</tweet>", "<content>",
    ]
)  # fmt: skip
KEYS = st.sampled_from(
    [
        "text", "Text", "full_text", "label", "id", "id_str", "data", "includes", "tweets", "tweet",
        "columns", "meta", "user", "retweeted_status", "referenced_tweets", "note_tweet", "type",
        "created_at", "replies", "annotations", "responses", "result", "value", "choices",
        "user_id", "status", "message", "kind", "selftext", "note_post", "referenced_posts", "7",
    ]
)  # fmt: skip
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | FRAGMENTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def parse(tmp_path_factory, rows_in):
    folder = tmp_path_factory.mktemp("properties")

    def rows(content, fields=None, name="stdin", **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return rows_in(folder / name, fields, **options)

    return rows


@pytest.mark.slow
@seeded
@example([("x\t\né", "positive")], "\t", "\n", False)
@given(ROWS, st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_csv_gives_back_what_was_written(parse, rows, separator, end, quote_all):
    file = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    writer = csv.writer(file, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows([("text", "label"), *rows])
    assert parse(file.getvalue(), "text label") == rows


@pytest.mark.slow
@seeded
@given(ROWS, st.sampled_from([None, 2]), st.booleans(), st.integers(1, 40))
def test_json_gives_back_what_was_written(parse, rows, indent, as_array, block):
    records = [{"text": text, "label": label} for text, label in rows]
    values = [records] if as_array else records
    content = "\n".join(json.dumps(value, indent=indent, ensure_ascii=False) for value in values)
    with mock.patch.object(limits, "BATCH_CHARS", block):
        assert parse(content, "text label") == rows


@pytest.mark.slow
@seeded
@given(st.lists(st.lists(st.text(PRINTABLE, min_size=1), min_size=1, max_size=4), min_size=1))
def test_conll_gives_back_its_tokens(parse, sentences):
    sentences = [[token.replace(" ", "\x85") for token in tokens] for tokens in sentences]
    blocks = ["meta\t1\tpos\n" + "".join(f"{token}\tHin\n" for token in s) for s in sentences]
    assert parse("\n".join(blocks), "text tags") == [
        (" ".join(tokens), ["Hin"] * len(tokens)) for tokens in sentences
    ]


@pytest.mark.slow
@settings(seeded, max_examples=500)
@given(
    st.lists(FRAGMENTS | st.text(max_size=3), max_size=20).map("".join) | st.binary(max_size=40),
    st.sampled_from(["stdin", "a.csv"]),
    st.none() | st.sampled_from(list(READERS)),
    st.booleans(),
)
def test_any_content_is_read_or_refused(parse, content, name, form, labels):
    with contextlib.suppress(SnasaError):
        for row in parse(content, name=name, format=form, labels=labels):
            assert row["problem"] or (row["text"].strip() and not row["dropped"])


@pytest.mark.slow
@settings(seeded, max_examples=200)
@given(st.lists(JSON, max_size=3))
def test_any_json_is_read_or_refused(parse, values):
    with contextlib.suppress(SnasaError):
        lines = parse("\n".join(map(json.dumps, values)), "line", name="a.jsonl", labels=False)
        assert lines == sorted(lines)
    with contextlib.suppress(SnasaError):
        parse("\n".join(map(json.dumps, values)), name="a.jsonl")


@pytest.mark.slow
@seeded
@given(
    st.lists(TEXTS, min_size=1, max_size=4),
    st.lists(st.sampled_from(["data", "result", "page", "node"]), max_size=3),
    st.lists(st.sampled_from(["post", "record", "snippet"]), max_size=3, unique=True),
)
def test_posts_are_found_at_any_depth(parse, texts, around_list, around_text):
    def wrapped(value, keys):
        return wrapped({keys[-1]: value, "n": 1}, keys[:-1]) if keys else value

    posts = [wrapped({"text": text, "tags": [{"text": "tag"}]}, around_text) for text in texts]
    content = json.dumps(wrapped({"items": posts}, around_list))
    assert parse(content, "text") == texts
    path = ".".join([*around_list, "items", *around_text, "text"])
    assert parse(content, "text", text_column=path) == texts


@pytest.mark.slow
@seeded
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["-1", "0", "1", "2", "pos", "neg", "N", "joy", ""]),
            st.sampled_from(["01/02/2024", "13/02/2024", "02/13/2024", "2024-02-01", "soon", ""])
            | st.text("0123456789-/.: TZ+", max_size=20),
        ),
        max_size=4,
    )
)
def test_batch_size_changes_nothing(parse, cells):
    content = "text,label,date\n" + "".join(f"wah,{label},{date}\n" for label, date in cells)

    def outcome(size):
        with mock.patch.object(limits, "BATCH_ROWS", size), contextlib.suppress(SnasaError):
            return parse(content)

    assert outcome(1) == outcome(100)
