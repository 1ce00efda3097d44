import re
import shlex

import pytest

from pipelines.commands.options import read_options
from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.labels import ordered

NEG, NEU, POS = "negative", "neutral", "positive"


@pytest.fixture(params=[1, 1_000], ids=["row by row", "one batch"])
def labelled(request, saved, rows_in, monkeypatch):
    """The classes that these labels come out as, wherever the batches end."""
    monkeypatch.setattr(limits, "BATCH_ROWS", request.param)

    def classes(labels, **options):
        path = saved("text;label\n" + "".join(f"wah;{label}\n" for label in labels.split("|")))
        return ["dropped" if row["dropped"] else row["label"] for row in rows_in(path, **options)]

    return classes


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        ("Positive |NEU|negativo|सकारात्मक||N/A", {}, [POS, NEU, NEG, POS, None, None]),
        ("Very Negative|very-positive|P+", {}, ["very_negative", "very_positive", "very_positive"]),
        ("P|N|NEU", {}, [POS, NEG, NEU]),
        ("0|+1|1.0|1e+00|−1", {}, [NEU, POS, POS, POS, NEG]),
        ("Joy|anger|joy", {}, ["Joy", "anger", "Joy"]),
        ("0.0|1|2", {"label_map": {"0": "neg", "1": "Pos", "2": "drop"}}, [NEG, POS, "dropped"]),
        ("pos|Conflict", {"label_map": {"conflict": "drop"}}, [POS, "dropped"]),
        ("hof|neu", {"classes": ["HOF", "neutral"]}, ["HOF", NEU]),
        ("Y|N", {"classes": ["y", "n"]}, ["y", "n"]),
        ("0|1", {"classes": ["0", "1"]}, ["0", "1"]),
        ("1|2|3|4.0|5", {"stars": "3-class"}, [NEG, NEG, NEU, POS, POS]),
        ("5.0 out of 5 stars|1 star|3/5", {"stars": "3-class"}, [POS, NEG, NEU]),
        ('["positive"]|[]|[1]|[-1]', {}, [POS, None, POS, NEG]),
        ("positif|négatif|Netral|负面", {}, [POS, NEG, NEU, NEG]),
        ("positif|negatif", {"classes": ["negatif", "positif"]}, ["positif", "negatif"]),
        ("0|-1|1", {"label_map": {"0": "neg", "1": "pos"}}, [NEG, None, POS]),
        ("good|very good|bad|happy/excited", {}, ["good", "very good", "bad", "happy/excited"]),
        ('["Joy"]|joy', {}, ["Joy", "Joy"]),
        ("1", {"label_map": {"1": "nuetral"}, "classes": ["nuetral"]}, ["nuetral"]),
        ("1", {"label_map": {"1": "non_negative"}}, ["non_negative"]),
        ("1|3|4", {"stars": "4-class"}, ["very_negative", "dropped", POS]),
    ],
)  # fmt: skip
def test_meanings(labels, options, classes, labelled):
    assert labelled(labels, **options) == classes


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("0|1", {}, "--label-map 0=negative,1=positive"),
        ("1|2|3|4|5", {}, "--stars"),
        ("-1|0|1|2", {}, "numbers for labels"),
        ("-1|0|1", {"label_map": {"0": "negative"}}, "numbers for labels"),
        ("4|4.5", {"stars": "3-class"}, "'4.5'"),
        ("pos|neg|postive", {}, "'postive' .1 row., as on line 4: 'wah'.*--label-map.*--classes"),
        ("joy|anger|neutral", {}, "'anger'.*'joy'"),
        ("N|pos|neg", {}, "'N'"),
        ("pos|None", {}, "'None'"),
        (
            "joy|pos",
            {"classes": ["joy", "anger"]},
            r"expected classes \(anger, joy\).*'pos'.*pos=drop",
        ),
        ("joy|angr", {"classes": ["joy", "anger"]}, "drop.*angr=anger\n.*--classes anger,joy,angr"),
        ("pos|so so", {}, "--label-map 'so so=drop'"),
        ("-1|-1", {}, "--label-column none.*--label-map -1=negative"),
        ("pos|rare|often|often", {}, r"'often' \(2 rows\).*'rare' \(1 row\)"),
        ("joy|love|joy,love", {}, "several labels to one post.*not supported.*'joy,love'"),
        ("joy, love|anger, fear", {}, "not supported"),
        ("2,14|3", {}, "not supported"),
        ("[2 14]|[3]", {}, "not supported"),
        ("joy#fear|joy", {}, "not supported"),
        ("joy love|joy|love", {}, "not supported"),
        ("0|1", {"label_map": {"0": "neg", "1": "nuetral"}}, "Did you mean neutral"),
        ("good|bad", {"stars": "3-class"}, "--stars cannot read.*'bad'"),
        ("4 out of 10", {"stars": "3-class"}, "--stars cannot read"),
        ("yes|no", {"label_map": {"y": "pos", "n": "neg"}}, "'no'.*'yes'.*--label-map"),
        ('["joy"]|["joy","anger"]', {}, "not supported"),
        ("|".join(f"w{n}" for n in range(40)), {}, "more than 30.*--label-column"),
    ],
)
def test_refusals(labels, options, message, labelled):
    with pytest.raises(SnasaError, match=f"(?s){message}"):
        labelled(labels, **options)


@pytest.mark.parametrize("stray", ["postive", "7", "-1", "joy", "pos,neg"])
def test_a_rare_stray_label_is_a_rejected_row(stray, labelled):
    assert labelled("pos|neg|" * 15 + stray) == [POS, NEG] * 15 + [None]
    with pytest.raises(SnasaError):
        labelled("pos|neg|" * 15 + f"{stray}|{stray}")


def test_a_stray_number_does_not_hide_what_signed_labels_mean(labelled):
    assert labelled("7" + "|-1|0|1" * 10) == [None] + [NEG, NEU, POS] * 10


def test_many_rare_labels_are_no_slips(labelled):
    with pytest.raises(SnasaError, match="not recognized"):
        labelled("pos|neg|" * 15 + "a1|a2|a3")


@pytest.mark.parametrize("labels", ["1|2", "1|2|3", "1|2|3|4"])
def test_stars_are_not_suggested_for_classes_that_count_from_one(labels, labelled):
    with pytest.raises(SnasaError, match="--label-map 1=") as refusal:
        labelled(labels)
    assert "--stars" not in str(refusal.value)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ("0|1|2", {}),
        ("0|4", {}),
        ("-1|0|1|2", {}),
        ("-1", {}),
        ("1|2|3|4|5", {}),
        ("1|2|3|4|5|6|7|8|9|10", {}),
        ("0|1|2", {"label_map": {"0": "negative"}}),
        ("0|1", {"classes": ["joy", "anger"]}),
        ("1|4,5|5", {"stars": "3-class"}),
        ("pos|neg|so, so|a=b|it's ok", {}),
        ("pos|neg|" + "long " * 12, {}),
        ("pos|" + "|".join(f"w{n}" for n in range(20)), {}),
        ("joy|POS", {"classes": ["joy", "anger"]}),
        ("joy|joy,love", {}),
    ],
)
def test_every_suggested_option_works_when_pasted(labels, options, labelled):
    with pytest.raises(SnasaError) as refusal:
        labelled(labels, **options)
    suggestions = re.findall(r"(?:pass|as in|alone with) (--.*?)\.?$", str(refusal.value), re.M)
    assert suggestions
    for suggestion in suggestions:
        words = shlex.split(suggestion)
        names = [word[2:].replace("-", "_") for word in words[::2]]
        pasted = read_options(dict(zip(names, words[1::2], strict=True)))
        classes = labelled(labels, **options | pasted.model_dump(exclude_defaults=True))
        assert set(classes) != {"dropped"}


def test_order_of_classes():
    labels = [POS, "joy", "very_negative", "Anger", NEU, POS]
    assert ordered(labels) == ["very_negative", NEU, POS, "Anger", "joy"]


@pytest.mark.parametrize("name", ["labels.txt", "labels.csv"])
@pytest.mark.parametrize(
    "labels", ["pos\nneu\n\nneg\n", 'label\r\n"pos"\r\nneu\r\n\r\nneg\r\n\r\n']
)
def test_parallel_labels_stay_in_step_over_blank_lines(labels, name, saved, rows_in, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 3)
    texts = saved("wah\n\nkal\nbura\n", "texts.txt")
    assert rows_in(texts, "text label problem", label_file=saved(labels, name)) == [
        ("wah", POS, None), ("", None, "empty text"), ("kal", None, None), ("bura", NEG, None),
    ]  # fmt: skip


@pytest.mark.parametrize(
    "labels",
    [
        "Uid,Sentiment\nt2,neg\nt1,pos\n",
        "t2\tN\nt1\tP\n",
        '{"id":"t2","label":"neg"}\n{"id":"t1","label":"pos"}',
    ],
)
def test_labels_by_id(labels, saved, rows_in):
    texts = saved("id,text\nt1,wah\nt2,bura\nt3,kal\n")
    assert rows_in(texts, "label problem", label_file=saved(labels, "gold.txt")) == [
        (POS, None), (NEG, None), (None, "not in gold.txt"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("pos\n", "2 texts, but gold.txt has 1 labels"),
        ("pos\nneg\npos\n", "2 texts, but gold.txt has 3 labels"),
        ("id,label\n8,pos\n9,neg\n", "shares no id"),
        ("id,label\n1,pos\n1,neg\n", "gold.txt labels id 1 both"),
    ],
)
def test_a_label_file_that_does_not_fit(labels, message, saved, rows_in):
    with pytest.raises(SnasaError, match=message):
        rows_in(saved("id,text\n1,wah\n2,bura\n"), label_file=saved(labels, "gold.txt"))
