"""These tests use a pretend card, and under `make gpu` a real one.

They use nothing from the other conftest files, so they run where Dagster and spaCy are missing.
"""

import os

import pytest
import torch
import transformers

from benchmarks import generated
from snasa_core.base.files import export_files
from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.storage import model_files
from snasa_core.settings.model import ModelSettings
from tests.gpu.pretend_card import pretend_card

TRAIN, DEV = 200, 500  # with so many dev rows, no folds are trained
TINY = {"vocab_size": 400, "hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}


@pytest.fixture
def card():
    if os.environ.get("SNASA_TEST_CARD") == "real":
        assert torch.cuda.is_available(), "PyTorch sees no CUDA card."
        yield
    else:
        with pretend_card():
            yield


@pytest.fixture(scope="session")
def rows():
    return generated.texts(TRAIN + DEV, words=4, vocabulary=40, cued=0.9)


@pytest.fixture(scope="session")
def fit(rows):
    table = examples(rows.text, rows.label, "und")

    def fit(kind, device="cuda", epochs=2, dev=DEV, **values):
        training = {"device": device, "epochs": epochs}
        settings = ModelSettings(kind=kind, lexicons=[], training=training, **values)
        parts = table[:TRAIN], table[TRAIN : TRAIN + dev]
        return fit_model(*parts, generated.CLASSES, ["und"], settings)

    return fit


@pytest.fixture
def save(tmp_path):
    def save(model):
        export_files(tmp_path / "model", model_files(model).items())
        return tmp_path / "model"

    return save


@pytest.fixture(scope="session")
def bert(rows, tmp_path_factory):
    config = transformers.BertConfig(num_hidden_layers=2, **TINY)
    return generated.save_transformer(tmp_path_factory.mktemp("bert"), rows.text, config)


@pytest.fixture(scope="session")
def albert(rows, tmp_path_factory):
    config = transformers.AlbertConfig(num_hidden_layers=3, embedding_size=32, **TINY)
    return generated.save_transformer(tmp_path_factory.mktemp("albert"), rows.text, config)
