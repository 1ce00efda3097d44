from dataclasses import replace

import numpy as np
import pytest
import torch

import snasa_core
from benchmarks.generated import CLASSES
from snasa_core.fitting.examples import examples
from snasa_core.fitting.pairs import pairs_of
from snasa_core.models.baselines import mv_rnn
from snasa_core.models.baselines.parsing import binarized
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural import snasa
from snasa_core.models.neural.runs import PairedRun
from snasa_core.models.protocol import classifier_of
from snasa_core.models.state import State
from snasa_core.settings.kinds import KINDS
from snasa_core.settings.model import ModelSettings
from snasa_core.text.lexicon import Lexicon
from snasa_core.text.ragged import Ragged

pytestmark = pytest.mark.usefixtures("card")

GLOVE = {"representation": "glove", "vectors": {"dimensions": 16}}  # the others need gensim
ONE_LSTM = {"grid": {"layers": [1], "rate": [0.01]}}
NETWORKS = {
    "snasa": ("snasa", {}),
    "snasa with folds": ("snasa", {"dev": 440, "epochs": 1}),
    "snasa-paper": ("snasa-paper", {}),
    "frozen encoder": ("encoder", {"encoder": {"tuned_layers": 0}}),
    "blend with a tuned encoder": ("blend", {"encoder": {}, "epochs": 1}),
    "ss-lstm": ("ss-lstm", GLOVE | {"grid": {"layers": [2], "rate": [0.01]}}),
    "lstm on bert": ("lstm", ONE_LSTM | {"representation": "bert", "encoder": {}}),
    "ada-cnn": ("ada-cnn", GLOVE | {"grid": {"rate": [0.01]}}),
    "mv-rnn": ("mv-rnn", GLOVE | {"grid": {"rate": [0.03]}}),
}


class ChainParser:
    """Hangs each word on the next. It stands in for spaCy, which never computes on the card."""

    named = load = classmethod(lambda cls, _: cls())

    def __call__(self, texts):
        lists = np.split(texts.texts.values, texts.texts.offsets[1:-1])
        heads = (np.minimum(np.arange(len(words)) + 1, len(words) - 1) for words in lists)
        trees = list(map(binarized, lists, heads))
        nodes = np.concatenate(trees)
        return nodes, Ragged(np.arange(len(nodes)), np.cumsum([0, *map(len, trees)]))

    def save(self):
        return State({}, {})


def test_every_kind_with_a_network_is_tested():
    with_networks = {KINDS[name].path for name in KINDS if hasattr(classifier_of(name), "move")}
    assert {KINDS[kind].path for kind, _ in NETWORKS.values()} == with_networks


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_a_model_trained_on_the_card_scores_alike_on_the_cpu(
    name, fit, save, rows, bert, monkeypatch, caplog
):
    monkeypatch.setattr(mv_rnn, "Parser", ChainParser)
    kind, values = NETWORKS[name]
    if "encoder" in values:
        values = values | {"encoder": values["encoder"] | {"model": bert}}
    folder = save(fit(kind, **values))
    assert "without CUDA graphs" not in caplog.text
    cpu, cuda = snasa_core.load(folder), snasa_core.load(folder, "cuda")
    members = getattr(cuda.classifier, "members", {kind: cuda.classifier}).values()
    members = [getattr(one, "stand_in", one) for one in members]
    assert None not in members
    assert {one.network.device.type for one in members if hasattr(one, "network")} == {"cuda"}

    texts = rows.text[-200:]
    assert (cuda.predict(texts) == rows.label[-200:]).mean() > 0.8
    np.testing.assert_array_equal(cuda.predict(texts), cpu.predict(texts))
    texts = [*texts[:20], "", "😶", " ".join(texts[:20])]
    np.testing.assert_allclose(cuda.predict_proba(texts), cpu.predict_proba(texts), atol=0.03)
    np.testing.assert_allclose(cuda.embed(texts), cpu.embed(texts), atol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["snasa", "snasa-paper"])
def test_padded_and_replayed_steps_learn_what_the_cpus_do(kind, fit, rows, monkeypatch):
    # The card draws other random numbers than the CPU, and by default keeps fewer digits.
    for dropout in ("WORD_DROPOUT", "DROPOUT"):
        monkeypatch.setattr(snasa, dropout, 0.0)
    monkeypatch.setattr(snasa, "FEATURE_DROPOUT", -1.0)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    table = examples(rows.text, rows.label, "und")
    data = TrainingData.of(CLASSES, table[:200], table[200:], 0, Lexicon.of())
    data = replace(data, prepared={"pairs": pairs_of(data, ModelSettings(kind=kind))})
    start = fit(kind, "cpu", epochs=1).classifier
    if kind == "snasa":
        start = start.in_pytorch()

    def epoch(device):
        torch.manual_seed(0)
        network = start.network_type(start.reader.vocabulary.keys, len(CLASSES)).to(device)
        run = PairedRun(network, start.batch(data.words), data, data.dev, margin=0.3)
        return run, run.epoch(1, lambda: None).tolist()

    (cpu, expected), (cuda, found) = epoch("cpu"), epoch("cuda")
    assert cuda.replayer.graphs
    np.testing.assert_allclose(found, expected, atol=2e-3)
    weights = cuda.network.arrays()
    for name, expected in cpu.network.arrays().items():
        assert np.linalg.norm(weights[name] - expected) <= 0.02 * np.linalg.norm(expected), name


def test_training_leaves_the_callers_random_numbers_alone(fit):
    def draw():
        return [torch.rand(3, device=device).tolist() for device in ("cpu", "cuda")]

    torch.manual_seed(7)
    expected = draw()
    torch.manual_seed(7)
    fit("snasa", epochs=1)
    assert draw() == expected
