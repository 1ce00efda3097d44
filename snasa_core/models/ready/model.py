"""The ready model: logistic regression on what the word lists say of a text."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.models.about import About
from snasa_core.models.model import Model
from snasa_core.models.ready.languages import Identified
from snasa_core.models.ready.lists import ENGLISH, WordLists, bundled_languages
from snasa_core.models.ready.reader import Reader
from snasa_core.models.ready.weights import CLASSES, Regression, Weights, bundled_weights
from snasa_core.settings.kinds import KINDS, Kind
from snasa_core.stats.calibration import Calibration, softmax
from snasa_core.text.spelling import language_codes
from snasa_core.text.words import Words

NAME = "ready"
UNDETERMINED = "und"
# How much of its leaning an unreadable text keeps. Its emoji or a stray word may still be right.
UNREAD_TRUST = 0.2


@dataclass(frozen=True)
class ReadyClassifier:
    reader: Reader
    among: list[str]  # the languages that a text may be in
    regression: Regression

    def predict_proba(self, texts: Words) -> np.ndarray:
        return self.score(texts)[0]

    def in_scope(self, texts: Words) -> np.ndarray:
        return self.score(texts)[1]

    def score(self, texts: Words) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each text, its probabilities, whether it could be read, and its language."""
        found = self.reader.identifier(texts, self.among)
        logits, in_scope = np.zeros((len(texts), len(CLASSES))), found.readable.copy()
        for rows, features in self.reader.features(texts, found):
            logits[rows] = self.regression.logits(features)
            in_scope[rows] |= ~found.has_words[rows] & (features.shared.lengths > 0)  # only emoji
        probabilities, even = softmax(logits), 1 / len(CLASSES)
        probabilities[~in_scope] = even + UNREAD_TRUST * (probabilities[~in_scope] - even)
        return probabilities, in_scope, self._codes(found)

    def _codes(self, found: Identified) -> np.ndarray:
        codes = np.array(self.reader.identifier.codes, object)
        return np.where(found.readable, codes[found.languages], UNDETERMINED)


@dataclass(frozen=True, repr=False)
class ReadyModel(Model):
    """It is part of the package, so it is neither fitted to a user's rows nor stored."""

    classifier: ReadyClassifier  # type: ignore[assignment]

    @classmethod
    def of(cls, reader: Reader, weights: Weights, language: str | None = None) -> Self:
        regression = Regression.of(weights, reader.shared)
        classifier = ReadyClassifier(reader, _named(language, reader.lists.names), regression)
        return cls(
            kind=NAME,
            classes_=np.array(CLASSES, object),
            cleaner=reader.lists.cleaner,
            classifier=classifier,
            calibration=Calibration(1.0, np.zeros(len(CLASSES))),
            scope=classifier.in_scope,  # type: ignore[arg-type]
            about=About(name=NAME),
        )

    @property
    def kinds(self) -> list[Kind]:
        """It is scored in batches as a linear model is."""
        return [KINDS["linear"]]

    def _scored(self, texts: pa.Array) -> pa.Table:
        """A trained model's columns, and `language`, which is `und` where none was found."""
        nothing = np.empty((0, len(CLASSES))), np.empty(0, bool), np.empty(0, object)
        batches = self.in_batches(texts, self.classifier.score)
        found, in_scope, languages = map(np.concatenate, zip(nothing, *batches, strict=True))
        table = self._table(found, in_scope)
        return table.append_column("language", pa.array(languages, pa.string()))


def ready_model(language: str | None = None) -> ReadyModel:
    return ReadyModel.of(bundled_reader(), bundled_weights(), language)


@cache
def bundled_reader() -> Reader:
    return Reader.of(WordLists.of(bundled_languages()))


def _named(language: str | None, names: dict[str, str]) -> list[str]:
    """The languages of a code like `te` or `hi-en`. Every language is read mixed with English."""
    if language is None or language.lower() in ("auto", UNDETERMINED):
        return list(names)
    codes = language_codes(language)
    if codes[0] not in names:
        known = ", ".join(f"{code} ({name})" for code, name in names.items())
        raise SnasaError(
            f"The ready model has no word lists for the language {language!r}. Name none, and it "
            f"finds each text's language itself, or choose from: {known}."
        )
    return [code for code in codes if code in names and code != ENGLISH] or [ENGLISH]
