"""The default model as a scikit-learn estimator."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from snasa_core.base.files import export_files
from snasa_core.data.groups import group_keys
from snasa_core.data.splits import FEWEST_DEV
from snasa_core.fitting.recipe import examples, fit_model
from snasa_core.models.inputs import FOLDS
from snasa_core.models.model import strings
from snasa_core.models.storage import model_files, model_of
from snasa_core.project.config import CorpusConfig, explain
from snasa_core.settings.kinds import DEFAULT_KIND
from snasa_core.settings.model import ModelSettings

DEV_EVERY = 10


class SentimentClassifier(ClassifierMixin, BaseEstimator):
    """Raw texts in, labels out. It stops training and blends by held-out texts.

    `language` is a code like `te` or `hi-en`, and chooses the spelling data and the lexicon.
    `encoder` is a Hugging Face name, a folder, or "default".
    """

    def __init__(
        self,
        language: str = "und",
        *,
        kind: str = DEFAULT_KIND,
        encoder: str | None = None,
        random_state: int | None = 0,
        device: Literal["auto", "cpu", "cuda"] = "auto",
    ) -> None:
        self.language, self.kind, self.encoder = language, kind, encoder
        self.random_state, self.device = random_state, device

    def fit(
        self,
        X: Iterable[str],
        y: Any,
        helper: tuple[Iterable[str], Any] | None = None,
        helper_language: str = "en",
    ) -> Self:
        """`helper` is the texts and labels of a richer language. It is used only if it helps."""
        settings, languages = self._settings([self.language, helper_language][: 1 + bool(helper)])
        texts, y = strings(X), column_or_1d(y, warn=True)
        check_consistent_length(texts, y)
        if pa.array(y, from_pandas=True).null_count:
            raise ValueError("Some labels are missing. Drop those rows.")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        names = [str(one) for one in classes]
        rows = examples(texts, np.array(names)[labels], languages[0])
        groups = group_keys(rows)
        rows = rows.drop_columns("near_key").append_column("near_key", pa.array(groups))
        held = _dev_rows(groups, labels, names, settings.seed)
        train, dev = rows.filter(~held), rows.filter(held)
        if helper:
            check_consistent_length(extra := strings(helper[0]), helper[1])
            extra = examples(extra, [str(one) for one in helper[1]], languages[1], helper=True)
            usable = np.isin(extra["label"], names)
            if not usable.any():
                raise ValueError(f"No label of the helper is one of {', '.join(names)}.")
            usable &= ~np.isin(extra["near_key"], rows["near_key"])
            extra = extra.filter(usable).sort_by("text_key")
            train = pa.concat_tables([train, extra.select(train.column_names)])
        self.model_ = fit_model(train, dev, names, languages, settings)
        self.classes_ = classes
        return self

    def predict(self, X: Iterable[str]) -> np.ndarray:
        """Not always the likeliest class of `predict_proba`, so that rare classes are found."""
        probabilities = self.predict_proba(X)
        return self.classes_[self.model_.decide(probabilities)]

    def predict_proba(self, X: Iterable[str]) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(X)

    def save(self, folder: str | Path) -> None:
        """Write a new folder for `snasa_core.load` and `snasa predict`. Labels become strings."""
        check_is_fitted(self)
        export_files(Path(folder), model_files(self.model_).items())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """For joblib's workers: the fitted model travels as the files of its folder."""
        files = {"model_": model_files(self.model_)} if hasattr(self, "model_") else {}
        return super().__getstate__() | files

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if files := state.get("model_"):
            self.model_ = model_of(lambda name: BytesIO(files[name]), "The pickled model")

    def _settings(self, languages: list[str]) -> tuple[ModelSettings, list[str]]:
        seed = int(np.random.randint(2**31)) if self.random_state is None else self.random_state
        values = {
            "kind": self.kind,
            "seed": seed,
            "training": {"device": self.device},
            "encoder": {"model": self.encoder and str(self.encoder)},
        }
        try:
            codes = [CorpusConfig(language=code).language for code in languages]
            return ModelSettings.model_validate(values), codes
        except ValidationError as error:
            raise ValueError(explain(error)) from None


def _dev_rows(groups: np.ndarray, labels: np.ndarray, names: list[str], seed: int) -> np.ndarray:
    """A mask of every tenth group of near-duplicates in each class; empty if they are few."""
    keys, first = np.unique(groups, return_index=True)
    rng, chosen = np.random.default_rng(seed), []
    if len(names) < 2:
        raise ValueError(f"At least two classes are needed, but the labels are {names}.")
    for label, name in enumerate(names):
        own = keys[labels[first] == label]
        if len(own) < FOLDS:
            raise ValueError(f"Class {name} has {len(own)} distinct texts, and needs {FOLDS}.")
        chosen.append(rng.permutation(own)[::DEV_EVERY])
    dev = np.concatenate(chosen)
    return np.isin(groups, dev if len(dev) >= FEWEST_DEV else [])
