"""ONNX Runtime gives the answers of the networks that PyTorch defines, and needs no PyTorch."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import snasa_core
from snasa_core.models.model import strings
from snasa_core.models.neural import backbone, snasa
from snasa_core.models.portable import classifier, conversion
from snasa_core.models.portable.encoder import Encoder
from snasa_core.models.portable.snasa import Snasa
from snasa_core.models.storage import model_files

AWKWARD = ["", "😶", "unheard-of", "mast film " * 1500]


@pytest.fixture(scope="module")
def blend(toy):
    return toy().fit("blend", epochs=1)


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_the_packaged_graph_is_the_network(classes, blend, toy):
    """If this fails after a change to the network: python -m snasa_core.models.portable.tracing"""
    reader = blend.classifier.members["snasa"].reader
    texts = blend.cleaner(strings([*toy().texts[:40], *AWKWARD]))
    torch.manual_seed(0)
    network = snasa.Network(reader.vocabulary.keys, classes).eval()
    for weight in network.state_dict().values():
        weight.copy_(torch.randn(weight.shape) / 5)
    network.set_references([reader.encode(texts.take(np.arange(10)))])
    network.threshold.fill_(0.8)
    defined = snasa.Snasa(network, reader)
    portable = Snasa.load(defined.save())

    expected = defined.predict_proba(texts)
    assert expected.std(axis=0).min() > 0.01
    np.testing.assert_allclose(portable.predict_proba(texts), expected, atol=1e-4)
    np.testing.assert_allclose(portable.embed(texts), defined.embed(texts), atol=1e-4)
    alike, _ = defined.matches(texts)
    assert 0 < alike.mean() < 1
    np.testing.assert_array_equal(portable.matches(texts)[0], alike)


def test_a_model_that_has_scored_can_be_sent_to_another_process(blend):
    expected = blend.predict_proba(AWKWARD)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(blend)).predict_proba(AWKWARD), expected
    )


@pytest.mark.slow
def test_a_blend_scores_without_pytorch_and_reports_to_nobody(blend, save):
    program = (
        "import os, sys, snasa_core; model = snasa_core.load(sys.argv[1]); "
        "print(*model.predict(['mast film']), model.embed(['mast film']).shape, "
        "os.environ['ORT_DISABLE_TELEMETRY'], *{'torch', 'dagster', 'sklearn'} & {*sys.modules})"
    )
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    command = [sys.executable, "-c", program, save(blend)]
    printed = subprocess.check_output(command, text=True, env=environment)
    assert printed == "positive (1, 128) 1\n"


@pytest.mark.parametrize(
    "column",
    [
        list,
        lambda texts: [np.nan if text is None else text for text in texts],
        lambda texts: np.array(texts, object),
        lambda texts: pd.Series(texts, dtype="str"),
        lambda texts: pd.Series(texts, dtype="string"),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pa.chunked_array([texts[:2], texts[2:]], pa.string()),
        lambda texts: pa.array(texts, pa.string_view()),
    ],
)
def test_a_missing_text_gives_a_missing_row(column, blend):
    for model in (blend, snasa_core.ready()):
        whole = model.predict_table(["mast film", "", "bekaar"])
        good, empty, bad = whole.to_pylist()
        nothing = dict.fromkeys(whole.column_names)
        found = model.predict_table(column([None, "mast film", "", None, "bekaar"]))
        assert found.to_pylist() == [nothing, good, empty, nothing, bad]
        only_missing = model.predict_table(column([None, None]))
        assert only_missing.to_pylist() == [nothing, nothing]
        assert found.schema == only_missing.schema == whole.schema


def test_what_is_neither_a_text_nor_missing_is_refused(blend):
    labels = blend.predict_table(["mast \ud83d", pd.NA])["label"]
    assert labels.to_pylist() == ["positive", None]
    for wrong in (7, 1.5, 10**30, b"mast", ["mast"], object()):
        with pytest.raises(TypeError, match=r"Text 2 is .*not a string"):
            blend.predict_table(["mast", None, wrong])
    with pytest.raises(TypeError, match=r"Text 1 is missing.*predict_table"):
        blend.predict(["mast", None])


def test_pytorch_scores_where_there_is_no_onnx_runtime(blend, save, monkeypatch):
    folder = save(blend)
    monkeypatch.setattr(classifier, "has_onnxruntime", lambda: False)
    monkeypatch.delattr(Snasa, "run")
    snasa_core.load(folder)  # Loading checks its answers for the probe texts.


@pytest.fixture
def in_float32(monkeypatch):
    """On a CPU that has bfloat16, PyTorch's own answers would be the less exact ones."""
    monkeypatch.setattr(backbone, "has_bfloat16", lambda device: False)


@pytest.fixture(scope="module")
def encoder(toy, tiny_encoder):
    return toy().fit("encoder", encoder={"model": str(tiny_encoder), "tuned_layers": 0}, epochs=2)


@pytest.mark.slow
@pytest.mark.usefixtures("in_float32")
def test_an_encoder_in_integers_keeps_its_answers_and_its_size(encoder, toy, save):
    texts = [*toy().texts[:200], *AWKWARD]
    converted = conversion.made_portable(encoder)
    loaded = snasa_core.load(save(converted))
    assert len(loaded.classifier.state.values["graph"]["quantized"]) == 12
    found = loaded.predict_proba(texts)
    np.testing.assert_allclose(found, encoder.predict_proba(texts), atol=0.05)
    np.testing.assert_allclose(loaded.embed(texts), encoder.embed(texts), atol=0.02)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(loaded)).predict_proba(texts), found)
    alone = [loaded.predict_proba([text])[0] for text in texts[-20:]]
    np.testing.assert_allclose(alone, found[-20:], atol=1e-6)

    sizes = [len(model_files(one)["arrays.npz"]) for one in (encoder, converted)]
    assert sizes[1] - sizes[0] < 100_000
    assert os.fsencode(sys.prefix) not in model_files(converted)["arrays.npz"]
    # A GPU gets the very weights that were trained.
    words = loaded.cleaner(strings(texts))
    np.testing.assert_array_equal(
        loaded.classifier.in_pytorch().predict_proba(words), encoder.classifier.predict_proba(words)
    )


@pytest.mark.slow
@pytest.mark.usefixtures("in_float32")
def test_an_encoder_that_integers_would_spoil_keeps_its_floats(encoder, monkeypatch):
    monkeypatch.setattr(conversion, "LEAST_AGREEMENT", 1 - 1e-7)
    converted = conversion.made_portable(encoder)
    assert converted.classifier.state.values["graph"]["quantized"] == []
    expected = encoder.predict_proba(AWKWARD)
    np.testing.assert_allclose(converted.predict_proba(AWKWARD), expected, atol=1e-4)


@pytest.mark.slow
def test_an_encoder_with_no_good_graph_is_still_kept(encoder, monkeypatch, caplog):
    monkeypatch.setattr(conversion, "LEAST_AGREEMENT", 2)
    assert not isinstance(conversion.made_portable(encoder).classifier, Encoder)
    assert "will need PyTorch" in caplog.text
