import shutil

import numpy as np
import pyarrow as pa
import pytest
import torch

import snasa_core
from snasa_core import SentimentClassifier
from snasa_core.base.errors import SnasaError
from snasa_core.models.neural import backbone, encoder
from snasa_core.text.words import Words

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@pytest.mark.slow
@pytest.mark.parametrize("layers", [1, 99])
def test_tuning_changes_the_top_layers_of_a_copy(layers, toy, tiny_encoder, save, monkeypatch):
    monkeypatch.setattr(encoder, "LAYER_RATE", 1e-3)
    losses = iter([1, 0])
    monkeypatch.setattr(encoder, "balanced_log_loss", lambda *_: next(losses))  # the tuned one wins
    rows, settings = toy(), {"model": str(tiny_encoder), "tuned_layers": layers}
    model = rows.fit("encoder", encoder=settings, epochs=2)
    fresh = backbone.Backbone.pretrained(str(tiny_encoder)).state_dict()

    def changed(now):
        names = (k for k, v in now.state_dict().items() if not torch.equal(v, fresh[k]))
        return {".".join(name.split(".")[1:4]) for name in names}

    expected = {"encoder.layer.1"} | ({"encoder.layer.0"} if layers > 1 else set())
    assert changed(model.classifier.network.backbone) == expected
    assert not changed(encoder._pretrained(str(tiny_encoder))[0])
    loaded = snasa_core.load(save(model))
    np.testing.assert_array_equal(loaded.predict_proba(rows.texts), model.predict_proba(rows.texts))


@pytest.mark.slow
def test_a_saved_model_needs_neither_its_source_nor_bfloat16(
    toy, tiny_encoder, tmp_path, save, monkeypatch
):
    rows, source = toy(), shutil.copytree(tiny_encoder, tmp_path / "source")
    model = rows.fit("blend", encoder={"model": str(source)}, epochs=2)
    assert [member.kind for member in model.about.members] == ["linear", "snasa", "encoder"]
    shutil.rmtree(source)
    monkeypatch.setattr(backbone, "has_bfloat16", lambda device: False)
    found = snasa_core.load(save(model)).predict_proba(rows.texts)
    np.testing.assert_allclose(found, model.predict_proba(rows.texts), atol=0.01)


def test_a_folder_without_a_model_and_a_missing_extra_are_named(toy, tmp_path, monkeypatch):
    with pytest.raises(SnasaError, match="cannot be loaded"):
        toy().fit("encoder", encoder={"model": str(tmp_path)})
    monkeypatch.setattr("snasa_core.base.errors.find_spec", lambda name: None)
    with pytest.raises(SnasaError, match=r"`encoder` extra.*pip install"):
        toy().fit("encoder", encoder={"model": str(tmp_path)})


@pytest.mark.encoders
@pytest.mark.parametrize(("name", "least"), [(MINILM, 0.7), ("FacebookAI/xlm-roberta-base", 0.5)])
def test_english_labels_carry_over_to_hindi(name, least, starter, tmp_path):
    english, hindi = starter("english"), starter("hindi")[:150]
    fitted = SentimentClassifier("en", kind="encoder", encoder=name)
    fitted.fit([row["text"] for row in english], [row["label"] for row in english]).save(tmp_path)
    guesses = snasa_core.load(tmp_path).predict([row["text"] for row in hindi])
    assert (guesses == [row["label"] for row in hindi]).mean() > least


@pytest.mark.slow
def test_a_card_too_small_for_the_default_tuning_keeps_the_frozen_model(
    toy, tiny_encoder, monkeypatch
):
    def too_large(network, layers):
        if layers:
            raise torch.OutOfMemoryError
        return network

    monkeypatch.setattr(encoder, "_thawed", too_large)
    monkeypatch.setattr(encoder, "_usual_layers", lambda *_: 2)
    rows, settings = toy(), {"model": str(tiny_encoder)}
    frozen = rows.fit("encoder", encoder=settings | {"tuned_layers": 0}, epochs=1)
    assert rows.fit("encoder", encoder=settings, epochs=1).about == frozen.about
    with pytest.raises(SnasaError, match="tuned_layers"):
        rows.fit("encoder", encoder=settings | {"tuned_layers": 1}, epochs=1)


def test_an_encoder_reads_a_script_without_spaces_as_it_was_written(tiny_encoder):
    from snasa_core.models.neural.backbone import Backbone

    # This tokenizer gives one id for each unknown word, so the ids count the words.
    backbone = Backbone.pretrained(str(tiny_encoder))
    cut, whole = (Words.split(pa.array([text])) for text in ("กา แฟ อร่อย", "กาแฟอร่อย"))
    assert backbone.tokens(cut).lengths == backbone.tokens(whole).lengths

    state = backbone.save()
    assert Backbone.load(state).tokens(cut).lengths == backbone.tokens(whole).lengths
    del state.values["joins_unspaced"]
    assert Backbone.load(state).tokens(cut).lengths == backbone.tokens(whole).lengths + 2
