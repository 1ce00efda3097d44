import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import snasa_core
from snasa_core.base.errors import SnasaError
from snasa_core.fitting.examples import examples
from snasa_core.models import linear
from snasa_core.models.neural.runs import PairedRun, Run
from snasa_core.settings.kinds import KINDS

CLASSES = ["negative", "neutral", "positive"]


# The kinds with a grid are the baselines, which have their own file. So `make test` fits them all.
@pytest.fixture(scope="module", params=[name for name, kind in KINDS.items() if not kind.grid])
def fitted(request, toy, tiny_encoder):
    encoder = {"model": str(tiny_encoder)} if request.param == "encoder" else None
    return toy().fit(request.param, encoder=encoder, epochs=3), toy()


@pytest.fixture
def linear_folder(toy, save):
    return save(toy().fit("linear"))


def test_a_model_learns_and_is_the_same_after_saving_and_loading(fitted, save):
    model, rows = fitted
    assert rows.accuracy(model) > 0.97
    loaded = snasa_core.load(save(model))
    assert list(loaded.classes_) == CLASSES
    np.testing.assert_array_equal(loaded.predict_proba(rows.texts), model.predict_proba(rows.texts))


def test_a_texts_result_does_not_depend_on_its_batch(fitted):
    texts = ["mast film", "", "😶", "khana bekaar " * 3000, "zzz \ud83d", "kal " * 40]
    together = fitted[0].predict_proba(texts)
    alone = np.concatenate([fitted[0].predict_proba([text]) for text in texts])
    np.testing.assert_allclose(together, alone, atol=0.02 if fitted[0].kind == "encoder" else 1e-4)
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
        pa.array([1, 2]),
        pd.Series(["a", None]),
    ):
        with pytest.raises(TypeError):
            model.predict(wrong)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["blend", "linear"])
def test_two_classes_work(kind, toy):
    model = toy(classes=2).fit(kind)
    assert list(model.predict(["bekaar film", "kal match"])) == ["negative", "neutral"]


@pytest.mark.slow
def test_training_is_seeded_and_really_reads_the_pairs(toy):
    rows = toy()
    data = rows.data("snasa-paper")
    flipped = data.pairs.set_column(4, "y", pa.compute.negate(data.pairs["y"]))
    changed = replace(data, prepared={**data.prepared, "pairs": flipped})
    one, same, other = (rows.fit("snasa-paper", d, epochs=2) for d in (data, data, changed))
    np.testing.assert_array_equal(one.predict_proba(rows.texts), same.predict_proba(rows.texts))
    assert rows.accuracy(other) < rows.accuracy(one) - 0.2


@pytest.mark.slow
def test_training_stops_early_and_keeps_the_best_epoch(toy):
    history = toy().fit("snasa", epochs=50).about.history
    assert len(history) < 50
    (chosen,) = (row for row in history if row["chosen"])
    assert chosen == min(history, key=lambda row: row["log_loss"])


@pytest.mark.slow
def test_the_paper_model_keeps_100_references_per_class(toy):
    network = toy().fit("snasa-paper", epochs=1).classifier.network
    assert network.references.shape == (300, 128)
    assert network.reference_classes.bincount().tolist() == [100, 100, 100]


def test_a_small_dev_set_is_joined_by_folds_that_keep_near_duplicates_together(toy):
    assert len(toy().data().held_out) == 1
    data = replace(toy(rows=330, dev=30).data(), groups=np.arange(330) % 30)
    dev, *folds = data.held_out
    assert [fold.sum() for fold in folds] == [100, 100, 100]
    assert (dev + sum(folds) == 1).all()
    assert [len(set(data.groups[fold])) for fold in folds] == [10, 10, 10]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["linear", "snasa"])
def test_held_out_rows_teach_nothing(kind, toy):
    """Each text is a word of its own, twice. Any leak would let its label be read back."""
    rows = toy(rows=330, dev=30)
    words = ["".join(w) for w in np.random.default_rng(0).choice(list("bcdfghjklm"), (330, 9))]
    table = examples([f"{word} {word}" for word in words], rows.labels, "hi-en")
    rows.parts = table[:300], table[300:]
    model = rows.fit(kind)
    matrix = np.array(model.about.held_out.confusion)
    assert matrix.sum() == 330 and np.trace(matrix) < 0.45 * 330


@pytest.mark.slow
def test_the_linear_solver_finds_what_scikit_learn_finds(toy):
    data = toy(rows=600).data()
    known = linear._vocabulary(data.words)
    features = linear.Features.of(data.words, known, data.lexicon)
    problem = linear._Solver(features, known, data, ~data.dev)
    for _ in range(3):  # each call goes on from the last
        model = linear.Linear(known, data.lexicon, *problem.solve(0.5))
    parts = [
        features.sums(name, np.diag(scale[:, 0])) * problem.normalizers[name]
        for name, scale in problem.scales.items()
    ]
    matrix = np.hstack([*parts, problem.dense]).astype(float)
    oracle = LogisticRegression(alpha=2, fit_intercept=False, tol=1e-8, max_iter=1000)
    oracle.fit(matrix[~data.dev], data.labels[~data.dev], problem.weights[~data.dev, 0])
    expected = oracle.predict_proba(matrix)
    np.testing.assert_allclose(model.predict_proba(data.words), expected, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["snasa", "snasa-paper"])
def test_a_training_step_keeps_to_its_device_and_reads_nothing_back(kind, toy):
    """The meta device holds no values, so whatever would wait for a GPU fails on it."""
    rows = toy()
    data, start = rows.data(kind), rows.fit(kind, epochs=1).classifier
    if kind == "snasa":
        start = start.in_pytorch()
    network = type(start.network)(start.reader.vocabulary.keys, 3).to("meta")
    run = PairedRun(network, start.batch(data.words), data, data.dev, margin=0.3)
    run.rounds = [run.rounds[0][:1]]
    assert run.epoch(1, lambda: None).device.type == "meta"


def test_running_out_of_gpu_memory_is_explained(toy, monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Run, "epoch", fail)
    with pytest.raises(SnasaError, match=r'ran out of memory.*device = "cpu"'):
        toy().fit("snasa")


def test_a_training_that_diverges_says_so(toy, monkeypatch):
    monkeypatch.setattr("snasa_core.models.neural.loop.balanced_log_loss", lambda *_: np.nan)
    with pytest.raises(SnasaError, match="diverged"):
        toy().fit("snasa", epochs=1)


@pytest.mark.slow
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


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_asking_for_a_missing_card_is_an_error(toy):
    with pytest.raises(SnasaError, match="no CUDA card"):
        toy().fit("snasa", device="cuda")
