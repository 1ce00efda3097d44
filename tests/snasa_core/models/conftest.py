"""Made-up rows that any model can learn, and ways to fit and save one."""

from dataclasses import dataclass

import numpy as np
import pytest

from snasa_core.base.files import export_files
from snasa_core.fitting.examples import cleaner_of, examples
from snasa_core.fitting.preparation import Setup, classes_table, prepare, training_data
from snasa_core.fitting.recipe import AFTER_AIDS
from snasa_core.fitting.segmented import MORPHS
from snasa_core.models.model import Model
from snasa_core.models.storage import model_files
from snasa_core.settings.model import ModelSettings

CUES = [["bekaar", "ఘోరం", "खराब"], ["kal", "రేపు", "सूचना"], ["mast", "సూపర్", "बढ़िया"]]
NOUNS = ["film", "khana", "match", "phone", "సినిమా", "गाना", "train", "chai"]
CLASSES = ["negative", "neutral", "positive"]


@dataclass
class Toy:
    classes: int = 3
    rows: int = 900
    dev: int = 500

    def __post_init__(self):
        rng = np.random.default_rng(0)
        self.truth = np.arange(self.rows) % self.classes
        self.labels = np.array(CLASSES)[self.truth]
        self.texts = [
            " ".join(rng.permutation([rng.choice(CUES[c]), *rng.choice(NOUNS, 3)]))
            for c in self.truth
        ]
        rows = examples(self.texts, self.labels, "hi-en")
        self.parts = rows[: -self.dev], rows[-self.dev :]

    @staticmethod
    def settings(kind, encoder=None, **training):
        return ModelSettings(
            kind=kind, lexicons=[], encoder=encoder or {}, training={"epochs": 6} | training
        )

    def data(self, kind="linear", **options):
        setup = Setup(self.settings(kind, **options), ["hi-en"], cleaner_of("hi-en"))
        tables = dict(zip(("train", "dev"), self.parts, strict=True))
        tables |= {
            "classes": classes_table(CLASSES[: self.classes]),
            "morphs": MORPHS.empty_table(),
        }
        return training_data(prepare(AFTER_AIDS, tables, setup)[0], setup)

    def fit(self, kind, data=None, **options):
        data = data or self.data(kind, **options)
        return Model.fit(cleaner_of("hi-en"), data, self.settings(kind, **options))

    def accuracy(self, model):
        return (model.predict(self.texts) == self.labels).mean()


@pytest.fixture(scope="session")
def toy():
    return Toy


@pytest.fixture
def save(tmp_path):
    def save(model):
        export_files(tmp_path / "model", model_files(model).items())
        return tmp_path / "model"

    return save
