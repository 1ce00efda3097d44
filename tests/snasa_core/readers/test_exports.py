"""Files as services and annotation tools write them."""

import json
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.folders import files_in

NEG, NEU, POS = "negative", "neutral", "positive"
A = "The lamp arrived early and works well"
B = "The handle snapped on the second day"
C = "It is sold in two sizes now"
WHEN = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture
def from_json(saved, rows_in):
    def rows(value, fields="text", **options):
        return rows_in(saved(json.dumps(value), "export.json"), fields, **options)

    return rows


def reddit(*children):
    return {"kind": "Listing", "data": {"after": None, "children": list(children)}}


def comment(name, text, replies=""):
    fields = {"id": name, "body": text, "created_utc": 1735689600.0, "replies": replies}
    return {"kind": "t1", "data": fields}


def skeet(number, text, **more):
    author = {"handle": "a.example.org", "description": "I write about lamps all day long"}
    record = {"createdAt": "2025-01-01T00:00:00Z", "text": text}
    return {"uri": f"at://x/{number}", "author": author, "record": record, "labels": []} | more


def youtube(name, text):
    snippet = {"textDisplay": f"<b>{text}</b>", "textOriginal": text, "publishedAt": "2025-01-01"}
    return {"kind": "youtube#comment", "id": name, "snippet": snippet}


@pytest.mark.parametrize(
    "value",
    [
        {"status": "ok", "message": "Success", "data": [{"text": A}, {"text": B}]},
        {"message": "OK", "result": {"page": {"reviews": [{"body": A}, {"body": B}]}}},
        {"hits": {"hits": [{"_source": {"content": text}} for text in (A, B)]}},
        {"data": {"search": {"edges": [{"node": {"message": text}} for text in (A, B)]}}},
        {"reviews": [{"text": {"text": text, "languageCode": "en"}} for text in (A, B)]},
        [{"description": f"{C}. {C}.", "reviews": [{"text": text}]} for text in (A, B)],
        {"-Nx1": {"text": A}, "-Nx2": {"text": B}},
        {"count": 2, "hasil": [{"isi": A, "kota": "Solo"}, {"isi": B, "kota": "Bogor"}]},
        [{"no": 1, "kiriman": {"rinci": {"isi": text}}} for text in (A, B)],
        [{"isi": text, "entities": {"hashtags": [{"text": "lamp"}]}} for text in (A, B)],
        [{"comments": 3, "post": {"caption": text}} for text in (A, B)],
        {"posts": [skeet(1, A, labels=[{"val": "spam"}]), skeet(2, B)]},
        {
            "about": "Here is the data you requested from this service",
            "chats": {"list": [{"name": "x", "messages": [{"text": text}]} for text in (A, B)]},
        },
    ],
)
def test_posts_are_found_wherever_they_are(value, from_json):
    assert from_json(value, "text label problem") == [(A, None, None), (B, None, None)]


def test_a_feed_gives_each_post_and_not_what_it_quotes_or_answers(from_json):
    quoting = skeet(1, A, embed={"record": {"value": {"text": C}}})
    feed = {"feed": [{"post": quoting}, {"reply": {"parent": skeet(9, C)}, "post": skeet(2, B)}]}
    assert from_json(feed, "id text time") == [("at://x/1", A, WHEN), ("at://x/2", B, WHEN)]
    for path in ("post.record.text", "feed.post.record.text"):
        named = from_json(feed, "id text", text_column=path, id_column="post.author.handle")
        assert named == [("a.example.org", A), ("a.example.org", B)]


def test_a_post_without_a_text_is_one_row(from_json):
    feed = {"feed": [{"post": skeet(1, None)}, {"post": skeet(2, B)}]}
    assert from_json(feed, "text problem") == [("", "empty text"), (B, None)]


def test_replies_are_posts_too(from_json):
    thread = {
        "id": "1",
        "snippet": {"topLevelComment": youtube("1", A)},
        "replies": {"comments": [youtube("1.1", B)]},
    }
    assert from_json({"items": [thread]}, "id text time") == [("1", A, WHEN), ("1.1", B, WHEN)]


def test_a_reddit_page(from_json):
    post = {"kind": "t3", "data": {"id": "p", "title": "Lamps", "selftext": A, "num_comments": 2}}
    more = {"kind": "more", "data": {"id": "m", "children": ["x1"]}}
    page = [reddit(post), reddit(comment("c", B, reddit(comment("d", C))), more)]
    assert from_json(page, "id text dropped") == [
        ("p", f"Lamps\n{A}", False), ("c", B, False), ("d", C, False), (None, "", True),
    ]  # fmt: skip


def test_pictures_and_notices_in_a_chat_are_no_faults(from_json):
    messages = [
        {"id": 1, "type": "service", "action": "join_group_by_link", "text": ""},
        {"id": 2, "type": "message", "text": [{"type": "bold", "text": "Not"}, " good"]},
    ]
    assert from_json({"messages": messages}, "text dropped") == [("", True), ("Not good", False)]


def test_a_path_may_lead_through_lists(from_json):
    article = {"body": C, "comments": [{"said": A, "tags": ["pos"]}, {"said": B, "tags": ["neg"]}]}
    options = {"text_column": "comments.said", "label_column": "tags.0"}
    assert from_json(article, "text label", **options) == [(A, POS), (B, NEG)]


def test_a_key_for_each_class(from_json):
    assert from_json({"pos": [A], "neg": [{"text": B}]}, "text label") == [(A, POS), (B, NEG)]


def test_the_api_that_says_post(from_json):
    page = {
        "data": [
            {"id": "1", "text": "The lamp…", "note_post": {"text": A}},
            {"id": "2", "text": "RT…", "referenced_posts": [{"type": "retweeted", "id": "9"}]},
        ],
        "includes": {"posts": [{"id": "9", "text": "The…", "note_post": {"text": B}}]},
    }
    assert from_json(page, "id text") == [("1", A), ("2", B)]


def test_long_posts_come_whole_from_the_archive(saved, rows_in, tmp_path):
    def tweet(number, text):
        when = "Wed Jan 01 00:00:01 +0000 2025"
        return {"tweet": {"id_str": number, "full_text": text, "created_at": when}}

    tweets = [tweet("1", "@shop The lamp arrived ear… https://t.co/x"), tweet("2", B)]
    note = {"noteTweetId": "7", "createdAt": "2025-01-01T00:00:00.000Z", "core": {"text": A}}
    path = saved(f"window.YTD.tweets.part0 = {json.dumps(tweets)}", "tweets.js")
    saved(f"window.YTD.note_tweet.part0 = {json.dumps([{'noteTweet': note}])}", "note-tweet.js")
    assert files_in(tmp_path) == [path]
    assert rows_in(path, "id text") == [("1", A), ("2", B)]


def choice(*labels, question="sentiment", **more):
    result = {"from_name": question, "type": "choices", "value": {"choices": list(labels)}}
    return {"completed_by": 1, "result": [result], "was_cancelled": False} | more


@pytest.mark.parametrize(
    ("annotations", "label"),
    [
        ([], None),
        ([choice("Negative")], NEG),
        ([choice("Negative", was_cancelled=True)], None),
        ([choice("Neutral"), choice("Negative"), choice("Negative")], NEG),
        ([choice("Neutral"), choice("Negative")], None),
        ([choice("Neutral"), choice("Neutral"), choice("Negative", ground_truth=True)], NEG),
        ([choice("Negative"), choice("price", question="topic")], NEG),
        ([{"result": [{"from_name": "ner", "value": {"start": 0, "labels": ["ORG"]}}]}], None),
    ],
)
def test_label_studio(annotations, label, from_json, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 1)
    tasks = [
        {
            "data": {"text": A, "label": "positive"},
            "annotations": annotations,
            "predictions": [choice("Positive")],
            "drafts": [choice("Positive")],
        },
        {"data": {"text": B, "label": "positive"}, "annotations": [choice("Neutral")]},
    ]
    assert from_json(tasks, "text label") == [(A, label), (B, NEU)]


def test_an_imported_label_does_not_stand_in_for_skipped_work(from_json):
    skipped = {"result": [], "was_cancelled": True}
    tasks = [{"data": {"text": A, "label": POS}, "annotations": [skipped]}]
    assert from_json(tasks, "label") == [None]
    tasks.append({"data": {"text": B}, "annotations": [choice("joy", question="mood")]})
    assert from_json(tasks, "label") == [None, "joy"]


def test_a_settled_label_outranks_the_votes_that_are_listed_beside_it(from_json):
    post = {"text": A, "annotations": [NEG, NEG, POS]}
    assert from_json([post], "label") == [NEG]
    assert from_json([post | {"label": POS}], "label") == [POS]


def test_the_labels_of_one_user_are_no_votes(from_json):
    def post(*users):
        labels = zip(users, ["joy", "love", "joy"], strict=True)
        return [{"text": A, "annotations": [{"user": u, "label": one} for u, one in labels]}]

    assert from_json(post(1, 2, 3), "label") == ["joy"]
    with pytest.raises(SnasaError, match="not supported"):
        from_json(post(1, 1, 1))


def test_an_empty_page_is_no_post(from_json):
    assert from_json({"items": [], "pageInfo": {"totalResults": 0}}, "dropped") == [True]


def test_several_choices_and_several_questions(from_json):
    def task(*annotations):
        return [{"data": {"text": A}, "annotations": list(annotations)}]

    with pytest.raises(SnasaError, match="not supported"):
        from_json(task(choice("joy", "love")))
    two = task(choice("joy", question="mood"), choice("price", question="topic"))
    with pytest.raises(SnasaError, match=r"--label-column annotations\.mood"):
        from_json(two)
    assert from_json(two, "label", label_column="annotations.mood") == ["joy"]


def test_a_row_for_each_annotation(saved, rows_in):
    votes = [(1, A, "pos"), (1, A, "neg"), (1, A, "neg"), (2, B, "pos"), (2, B, "neg")]
    table = pd.DataFrame(votes, columns=["id", "text", "tone"]).assign(annotator=1, annotation_id=1)
    assert rows_in(saved(table.to_csv(index=False)), "label") == [NEG, NEG, NEG, None, None]
    with pytest.raises(SnasaError, match="--label-column label or --label-column tone"):
        rows_in(saved(table.assign(label="neutral").to_csv(index=False)))


def test_a_column_for_each_annotator(saved, rows_in):
    path = saved(f"text,rater 1,rater 2,rater 3\n{A},pos,neg,POS\n{B},pos,neg,\n")
    assert rows_in(path, "label") == [POS, None]


@pytest.mark.parametrize("form", ["json", "csv", "parquet"])
def test_argilla_flattened(form, tmp_path, rows_in):
    table = pd.DataFrame(
        {
            "text": [A, B, C],
            "status": ["completed", "pending", "pending"],
            "label.responses": [[POS, NEG, NEG, POS], [NEG], None],
            "label.responses.status": [["submitted"] * 3 + ["discarded"], ["draft"], None],
            "label.suggestion": [NEU] * 3,
        }
    )
    path = tmp_path / "export"
    options = {"orient": "records"} if form == "json" else {"index": False}
    getattr(table, f"to_{form}")(path, **options)
    assert rows_in(path, "text label") == [(A, NEG), (B, None), (C, None)]


def test_suggestions_alone_are_no_labels(from_json):
    assert from_json([{"text": A, "label.suggestion": POS}], "label") == [None]
    nested = {"fields": {"text": A}, "suggestions": {"label": {"value": POS}}, "responses": {}}
    assert from_json([nested], "text label") == [(A, None)]


def test_argilla_with_a_column_for_each_question(from_json):
    def record(status):
        answers = [{"user_id": "u", "value": NEG, "status": status}]
        return {"text": A, "tone": answers, "tone-suggestion": POS}

    assert from_json([record("submitted"), record("discarded")], "label") == [NEG, None]


def test_prodigy_choices(from_json):
    options = [{"id": POS, "text": "Good"}, {"id": NEG, "text": "Bad"}]
    tasks = [
        {"text": A, "label": POS, "options": options, "accept": accept, "answer": answer}
        for accept, answer in [([NEG], "accept"), ([NEG], "ignore"), ([], "accept")]
    ]
    assert from_json(tasks, "label") == [NEG, None, None]


def test_readers_votes_are_no_annotations(from_json):
    post = {"text": A, "label": POS, "votes": [{"user_id": 7, "value": -1}]}
    assert from_json([post], "label") == [POS]


def test_a_setting_is_no_label(from_json):
    rows = [{"text": A, "annotation": POS}, {"text": B, "annotation": NEG}]
    assert from_json([row | {"multi_label": False} for row in rows], "label") == [POS, NEG]


def test_class_label_metadata(tmp_path, rows_in):
    def parquet(*names):
        features = {"label": {"names": names, "_type": "ClassLabel"}}
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        table = pa.table({"text": [A, B, C], "label": [0, 1, -1]}, metadata=metadata)
        pq.write_table(table, tmp_path / "a.parquet")
        return tmp_path / "a.parquet"

    binary = {"0": NEG, "1": POS}
    assert rows_in(parquet("pos", "neg"), "label extra") == [(POS, {}), (NEG, {}), (None, {})]
    assert rows_in(parquet("joy", "fear"), "label") == ["joy", "fear", None]
    assert rows_in(parquet("LABEL_0", "LABEL_1"), "label", label_map=binary) == [NEG, POS, None]
    assert rows_in(parquet("1 star", "5 stars"), "label", stars="3-class") == [NEG, POS, None]
    assert rows_in(parquet("-1", "1"), "label") == [NEG, POS, None]
    assert rows_in(parquet("1", "2"), "label", label_map=binary) == [NEG, POS, None]
    with pytest.raises(SnasaError, match="--label-map 0=negative,1=positive"):
        rows_in(parquet("1", "2"))
    with pytest.raises(SnasaError, match=r"says that 0 is positive.*0=positive,1=negative"):
        rows_in(parquet("pos", "neg"), label_map=binary, strict=False)


@pytest.mark.parametrize(
    ("header", "names", "labels"),
    [
        ("label,sentiment", ["pos", "neg"], [POS, NEG]),
        ("label,label_name", ["joy", "fear"], ["joy", "fear"]),
        ("target,tone", ["pos", "neg"], [POS, NEG]),
    ],
)
def test_names_beside_numbers(header, names, labels, saved, rows_in):
    path = saved(f"text,{header}\n{A},0,{names[0]}\n{B},1,{names[1]}\n{C},-1,\n")
    assert rows_in(path, "label") == [*labels, None]


def test_a_path_into_a_parquet_struct(tmp_path, rows_in):
    pq.write_table(pa.table({"post": [{"record": {"said": A}}]}), tmp_path / "a.parquet")
    assert rows_in(tmp_path / "a.parquet", "text", text_column="post.record.said") == [A]
