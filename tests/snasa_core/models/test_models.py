import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import snasa_core
from snasa_core.errors import SnasaError
from snasa_core.models.model import Model
from snasa_core.models.protocol import KINDS
from snasa_core.models.storage import model_files
from snasa_core.settings import TrainingSettings
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.spelling import Spelling
from snasa_core.text.trigrams import count_features, word_features
from snasa_core.training.data import TrainingData
from snasa_core.training.pairs import make_pairs

CLEANER = Cleaner(Spelling.of(["hi-en"]))
CUES = [["bekaar", "ఘోరం", "खराब"], ["kal", "రేపు", "सूचना"], ["mast", "సూపర్", "बढ़िया"]]
NOUNS = ["film", "khana", "match", "phone", "సినిమా", "गाना", "train", "chai"]
CLASSES = ["negative", "neutral", "positive"]


def toy(kind, classes=3, rows=900, dev=500):
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    texts = [
        " ".join(rng.permutation([rng.choice(CUES[c]), *rng.choice(NOUNS, 2)])) for c in labels
    ]
    words, train = CLEANER(pa.array(texts)), np.arange(rows - dev)
    only = KINDS[kind].trigrams_only
    data = TrainingData(
        CLASSES[:classes], words, labels, np.ones(rows), np.arange(rows) >= len(train),
        np.zeros(rows, bool), np.ones(rows, bool), np.arange(rows), seed=0, trigrams_only=only,
        features=list(count_features(words, word_features(lambda word: [word], only))),
        pairs=make_pairs(labels, train, [train[labels[train] == c] for c in range(classes)], 0),
    )  # fmt: skip
    return texts, data


def fit(kind, data, **settings):
    return Model.fit(kind, CLEANER, data, TrainingSettings(**{"epochs": 6} | settings))


def save(model, folder):
    for name, content in model_files(model).items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture(scope="module", params=["snasa", "snasa-paper", "linear"])
def fitted(request):
    texts, data = toy(request.param)
    return fit(request.param, data), texts, data


@pytest.fixture
def linear_folder(tmp_path):
    return save(fit("linear", toy("linear")[1]), tmp_path)


def test_a_model_learns_and_is_the_same_after_saving_and_loading(fitted, tmp_path):
    model, texts, data = fitted
    assert (model.predict(texts) == np.array(CLASSES)[data.labels]).mean() > 0.97
    loaded = snasa_core.load(save(model, tmp_path))
    assert list(loaded.classes_) == CLASSES
    np.testing.assert_array_equal(loaded.predict_proba(texts), model.predict_proba(texts))


def test_a_texts_result_does_not_depend_on_its_batch(fitted):
    texts = ["mast film", "", "😶", "khana bekaar " * 3000, "zzz \ud83d", "kal " * 40]
    together = fitted[0].predict_proba(texts)
    alone = np.concatenate([fitted[0].predict_proba([text]) for text in texts])
    np.testing.assert_allclose(together, alone, atol=1e-4)
    np.testing.assert_allclose(together.sum(axis=1), 1)
    assert fitted[0].predict_proba([]).shape == (0, 3)


def test_any_column_of_strings_will_do_and_anything_else_is_refused(fitted):
    model, texts = fitted[0], ["mast film", "bekaar chai"]
    for column in (pd.Series(texts), np.array(texts), iter(texts), pa.array(texts), tuple(texts)):
        assert list(model.predict(column)) == ["positive", "negative"]
    for wrong in (
        "mast film",
        pd.DataFrame({"text": texts}),
        ["mast", None],
        pd.Series(["a", None]),
    ):
        with pytest.raises(TypeError):
            model.predict(wrong)


@pytest.mark.parametrize("kind", ["snasa", "linear"])
def test_two_classes_work(kind):
    model = fit(kind, toy(kind, classes=2)[1])
    assert list(model.predict(["bekaar film", "kal match"])) == ["negative", "neutral"]


def test_training_is_seeded_and_really_reads_the_pairs():
    texts, data = toy("snasa-paper")
    flipped = data.pairs.set_column(4, "y", pa.compute.negate(data.pairs["y"]))
    one, same, other = (
        fit("snasa-paper", d, epochs=2).predict_proba(texts)
        for d in (data, data, replace(data, pairs=flipped))
    )
    np.testing.assert_array_equal(one, same)
    assert (other.argmax(1) == data.labels).mean() < (one.argmax(1) == data.labels).mean() - 0.2


def test_training_stops_early_and_keeps_the_best_epoch():
    history = fit("snasa", toy("snasa")[1], epochs=50).about["history"]
    assert len(history) < 50
    (chosen,) = (row for row in history if row["chosen"])
    assert chosen == max(history, key=lambda row: row["macro_f1"])


def test_the_paper_model_keeps_100_references_per_class():
    network = fit("snasa-paper", toy("snasa-paper")[1], epochs=1).classifier.network
    assert network.references.shape == (300, 128)
    assert network.reference_classes.bincount().tolist() == [100, 100, 100]


def test_a_small_dev_set_is_joined_by_folds_of_train():
    assert len(toy("linear")[1].held_out()) == 1
    dev, *folds = toy("linear", rows=330, dev=30)[1].held_out()
    assert [fold.sum() for fold in folds] == [100, 100, 100]
    assert (dev + sum(folds) == 1).all()


def test_a_linear_model_loads_without_torch_or_dagster(linear_folder):
    program = (
        "import sys, snasa_core; print(*snasa_core.load(sys.argv[1]).predict(['mast film']),"
        "*{'torch', 'dagster', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, linear_folder]) == b"positive\n"


def test_a_changed_library_is_noticed_on_load(linear_folder, monkeypatch):
    monkeypatch.setattr("ftfy.fix_encoding", lambda text: text)
    with pytest.raises(SnasaError, match="probe texts"):
        snasa_core.load(linear_folder)


def test_a_newer_damaged_or_missing_folder_is_refused(linear_folder):
    arrays, summary = linear_folder / "arrays.npz", linear_folder / "model.json"
    arrays.write_bytes(arrays.read_bytes()[:500])
    with pytest.raises(SnasaError, match="damaged"):
        snasa_core.load(linear_folder)
    summary.write_text(json.dumps(json.loads(summary.read_bytes()) | {"format": 99}))
    with pytest.raises(SnasaError, match=r"format 99.*Upgrade"):
        snasa_core.load(linear_folder)
    with pytest.raises(SnasaError, match="not a model folder"):
        snasa_core.load(linear_folder / "nothing")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
@pytest.mark.parametrize("kind", ["snasa", "snasa-paper"])
def test_a_model_trained_on_cuda_serves_on_a_cpu(kind, tmp_path):
    texts, data = toy(kind)
    model = snasa_core.load(save(fit(kind, data, device="cuda"), tmp_path))
    assert (model.predict_proba(texts).argmax(axis=1) == data.labels).mean() > 0.97


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_asking_for_a_missing_card_is_an_error():
    with pytest.raises(SnasaError, match="no CUDA card"):
        fit("snasa", toy("snasa")[1], device="cuda")


def test_near_duplicates_stay_in_one_fold():
    data = replace(toy("linear", rows=330, dev=30)[1], groups=np.arange(330) % 30)
    assert [len(set(data.groups[fold])) for fold in data.held_out()[1:]] == [10, 10, 10]
