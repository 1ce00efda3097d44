"""A small corpus has no dev rows: all its rows train, and folds of them are held out."""

import pytest

from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.settings.model import ModelSettings


@pytest.mark.parametrize("kind", ["blend", "encoder", "snasa-paper", "svm", "ada-cnn"])
def test_each_family_of_kinds_is_calibrated_on_folds_alone(kind, toy, request):
    values = {"vectors": {"dimensions": 8}, "training": {"epochs": 1}, "lexicons": []}
    if kind == "encoder":
        values["encoder"] = {"model": str(request.getfixturevalue("tiny_encoder"))}
    if kind == "ada-cnn":
        values["representation"] = "glove"
    source, classes = toy(), ["negative", "neutral", "positive"]
    rows = examples(source.texts[:45], source.labels[:45], "hi-en")
    model = fit_model(rows, rows[:0], classes, ["hi-en"], ModelSettings(kind=kind, **values))
    assert model.held_out.shape == (45, 3)
    assert model.held_out.mean(axis=0) == pytest.approx([1 / 3] * 3, abs=0.02)
    assert set(model.predict(source.texts[:9])) <= set(classes)
