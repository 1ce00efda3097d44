import pytest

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
        ('["positive"]|[]|[-1]', {}, [POS, None, NEG]),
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
        ("0|1", {}, "--label-map 0=CLASS,1=CLASS"),
        ("1|2|3|4|5", {}, "--stars"),
        ("-1|0|1|2", {}, "numbers for labels"),
        ("-1|0|1", {"label_map": {"0": "negative"}}, "numbers for labels"),
        ("4|4.5", {"stars": "3-class"}, "'4.5'"),
        ("pos|neg|postive", {}, "'postive', as on line 4: 'wah'.*--label-map.*--classes"),
        ("joy|anger|neutral", {}, "'anger'.*'joy'"),
        ("N|pos|neg", {}, "'N'"),
        ("pos|None", {}, "'None'"),
        (
            "joy|pos",
            {"classes": ["joy", "anger"]},
            r"expected classes \(anger, joy\).*'pos'.*pos=CLASS",
        ),
        ("joy|angr", {"classes": ["joy", "anger"]}, "angr=anger .*drop.*--classes anger,joy,angr"),
        ("pos|so so", {}, "--label-map 'so so=CLASS'"),
        ("0|1", {"label_map": {"0": "CLASS", "1": "pos"}}, "placeholder CLASS. Did you mean"),
        ("0|1", {"label_map": {"0": "neg", "1": "nuetral"}}, "Did you mean neutral"),
        ("good|bad", {"stars": "3-class"}, "--stars cannot read.*'bad'"),
        ("4 out of 10", {"stars": "3-class"}, "--stars cannot read"),
        ("yes|no", {"label_map": {"y": "pos", "n": "neg"}}, "no=CLASS,yes=CLASS"),
        ('["joy"]|["joy","anger"]', {}, "not recognized"),
        ("|".join(f"w{n}" for n in range(40)), {}, "more than 30.*--label-column"),
    ],
)
def test_refusals(labels, options, message, labelled):
    with pytest.raises(SnasaError, match=f"(?s){message}"):
        labelled(labels, **options)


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
