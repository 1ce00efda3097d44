"""No default export spells out its training texts, whatever the kind of model or the script."""

import json
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pytest

import snasa_core
from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.neural import encoder
from snasa_core.settings.kinds import KINDS
from snasa_core.settings.model import ModelSettings
from snasa_core.text.pieces import Pieces

CLASSES = ["negative", "positive"]
RUN = 5  # characters; shorter runs would turn up among the weights' bytes by chance
SCRIPTS = [
    "的一是不了人我在有他这中大来上国个到说们",
    "กขคงจชซดตถทนบปผพฟมยรลวสหอ",
    "бвгджзклмнпрстфхцчш",
]
# One kind for each class of classifier, with a representation that stores word vectors if it can.
SYSTEMS = {
    "blend": None,
    "linear": None,
    "encoder": None,
    "snasa": None,
    "snasa-paper": None,
    "lstm": "glove",
    "svm": "tfidf+glove",
    "ada-cnn": "glove",
    "mv-rnn": "glove",
}
WITH_SUBWORDS = pytest.param("lstm", "fasttext", marks=pytest.mark.gensim)


@pytest.fixture(scope="module")
def texts():
    """Random letters with no spaces: as they are, and as a hashtag. Each is in two posts."""
    rng = np.random.default_rng(0)
    runs = ["".join(rng.choice(list(script), 14)) for script in SCRIPTS for _ in range(20)]
    return [text for run in runs for text in (run, f"ok #{run}")]


def spelled_out(texts, folder):
    """The runs of the texts that some file holds, in any encoding, compressed or not."""
    contents = [file.read_bytes() for file in folder.iterdir()]
    with ZipFile(folder / "arrays.npz") as arrays:
        contents += map(arrays.read, arrays.namelist())
    runs = {text[at : at + RUN] for text in texts for at in range(0, len(text) - RUN + 1, 3)}
    found = set()
    for run in runs:
        forms = [run.encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-32-le")]
        forms.append(json.dumps(run).strip('"').encode())
        if any(form in content for form in forms for content in contents):
            found.add(run)
    return found


def test_every_class_of_classifier_is_searched():
    assert {KINDS[kind].path for kind in SYSTEMS} == {kind.path for kind in KINDS.values()}


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "reads"), [*SYSTEMS.items(), WITH_SUBWORDS])
def test_a_saved_model_holds_no_run_of_its_texts(kind, reads, texts, save, request, monkeypatch):
    monkeypatch.setattr(encoder, "MOST_UNKNOWN", 1)  # The tiny encoder knows none of these scripts.
    values = {"representation": reads, "vectors": {"dimensions": 4}, "training": {"epochs": 1}}
    if kind == "lstm":
        values["grid"] = {"layers": [1], "rate": [0.005]}
    if kind == "encoder":
        values["encoder"] = {"model": str(request.getfixturevalue("tiny_encoder"))}
    if kind == "mv-rnn":
        values["parser"] = str(request.getfixturevalue("tiny_parser"))
    rows = examples(texts, np.resize(np.repeat(CLASSES, 2), len(texts)), "und")
    dev = pa.concat_tables([rows] * 5)  # enough that no folds are trained
    model = fit_model(rows, dev, CLASSES, ["und"], ModelSettings(kind=kind, lexicons=[], **values))
    folder = save(model)
    assert not spelled_out(texts, folder)
    loaded = snasa_core.load(folder)
    np.testing.assert_array_equal(loaded.predict_proba(texts), model.predict_proba(texts))


@pytest.mark.slow
def test_a_projects_export_holds_texts_only_when_asked(workspace, texts):
    rows = [{"text": text, "label": CLASSES[i // 2 % 2]} for i, text in enumerate(texts)]
    workspace.add("posts", rows, "--kind", "snasa", language="zh")
    workspace.hurry("posts")
    workspace.build()
    workspace.snasa("export", "posts", "plain")
    workspace.snasa("export", "posts", "full", "--with-examples")
    assert not spelled_out(texts, workspace.root / "plain")
    assert snasa_core.load(workspace.root / "full").explain(texts[:1])[0].examples

    (workspace.root / "plain" / "planted.json").write_text(json.dumps(texts[0]))
    assert spelled_out(texts, workspace.root / "plain")


def test_the_order_of_a_linear_models_words_is_not_that_of_its_texts(toy, save):
    rows, secret = toy(), ["asha", "rao", "lives", "behind", "the", "old", "mill"]
    train = pa.concat_tables([rows.parts[0], examples([" ".join(secret)], ["neutral"], "und")])
    classes = ["negative", "neutral", "positive"]
    model = fit_model(train, rows.parts[1], classes, ["und"], ModelSettings(kind="linear"))
    stored = snasa_core.load(save(model)).classifier.vocabulary["words"]
    places = stored.find(Pieces.whole(pa.array(secret)).keys())
    assert places.min() >= 0
    assert places.tolist() != sorted(places)
