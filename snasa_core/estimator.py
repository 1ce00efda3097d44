"""The default model as a scikit-learn estimator."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from snasa_core.base.files import export_files
from snasa_core.data.groups import group_keys
from snasa_core.data.posts import first_of_each
from snasa_core.data.splits import FEWEST_DEV, FEWEST_OF_CLASS, TRAINING_ORDER, near
from snasa_core.fitting.examples import examples, is_wanted, unlabelled_wanted
from snasa_core.fitting.prior.tables import sample_of_posts
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.model import strings
from snasa_core.models.portable.conversion import made_portable
from snasa_core.models.storage import model_files, model_of
from snasa_core.project.config import CorpusConfig, explain
from snasa_core.settings.kinds import DEFAULT_KIND
from snasa_core.settings.model import ModelSettings

DEV_EVERY = 10
_MISSING = ("", "nan", "<na>")


class SentimentClassifier(ClassifierMixin, BaseEstimator):
    """A sentiment model that takes raw texts. It is trained by the same recipe as a project's.

    Parameters
    ----------
    language : str, default="und"
        A code like "te", or "hi-en" for mixed text. It chooses the spelling data and the lexicon.
    kind : str, default="blend"
        The kind of model, such as "linear" or "snasa".
    encoder : str, optional
        A pretrained transformer: a Hugging Face name, a folder, or "default".
    random_state : int or None, default=0
        The seed. With None, each fit draws another.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where its networks train. It scores on the CPU.

    Examples
    --------
    >>> texts = ["love it", "so good", "great film", "hate it", "so bad", "awful film"]
    >>> classifier = SentimentClassifier("en", kind="linear").fit(texts, [1, 1, 1, 0, 0, 0])
    >>> classifier.predict(["a great day"]).tolist()
    [1]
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
        unlabelled: Iterable[str] = (),
    ) -> Self:
        """Train. Some texts are held out, to stop training, to blend and to calibrate.

        Parameters
        ----------
        X : iterable of str
            The texts, as they were written.
        y : array-like
            A label of any type for each text. Each class needs three distinct texts.
        helper : (texts, labels), optional
            Labelled texts of a richer language. They are used only if a trial finds that they help.
        helper_language : str, default="en"
            The code of that language.
        unlabelled : iterable of str, optional
            More texts like those of `X`. Some kinds label them by their emoji or by the ready
            model, or learn word vectors from them.
        """
        codes = [self.language, helper_language] if helper else [self.language]
        settings, languages = self._settings(codes)
        texts, y = strings(X), column_or_1d(y, warn=True)
        check_consistent_length(texts, y)
        # In a list of strings, NumPy makes "nan" of a missing value.
        if pd.isna(y).any() or any(str(label).strip().lower() in _MISSING for label in y):
            raise ValueError("Some labels are missing. Drop those rows.")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        names = [str(one) for one in classes]
        rows = examples(texts, np.array(names)[labels], languages[0])
        groups = group_keys(rows)
        rows = rows.set_column(rows.column_names.index("near_key"), "near_key", [groups])
        in_dev = _dev_rows(groups, labels, names, settings.seed)
        posts = _unlabelled_rows(unlabelled, languages[0])
        others = [posts.filter(is_wanted(posts, unlabelled_wanted(settings)))]
        if helper:
            others.append(_helper_rows(*helper, languages[1], names))
        other = pa.concat_tables(others)
        other = other.filter(~np.isin(other["near_key"], groups))
        train = pa.concat_tables([rows.filter(~in_dev), other]).sort_by(TRAINING_ORDER)
        dev = rows.filter(in_dev).sort_by(TRAINING_ORDER)
        intended = sample_of_posts(posts.filter(~near(posts, rows)))
        self.model_ = fit_model(train, dev, names, languages, settings, {"intended": intended})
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
        export_files(Path(folder), model_files(made_portable(self.model_)).items())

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


def _unlabelled_rows(texts: Iterable[str], language: str) -> pa.Table:
    array = strings(texts)
    rows = examples(array, [None] * len(array), language)
    return rows.filter(first_of_each(rows["text_key"].to_numpy()))


def _helper_rows(texts: Iterable[str], labels: Any, language: str, classes: list[str]) -> pa.Table:
    texts = strings(texts)
    check_consistent_length(texts, labels)
    rows = examples(texts, [str(label) for label in labels], language, helper=True)
    usable = np.isin(rows["label"], classes)
    if not usable.any():
        raise ValueError(f"No label of the helper is one of {', '.join(classes)}.")
    return rows.filter(usable)


def _dev_rows(groups: np.ndarray, labels: np.ndarray, names: list[str], seed: int) -> np.ndarray:
    """A mask of every tenth group of near-duplicates in each class; empty if they are few."""
    keys, first = np.unique(groups, return_index=True)
    rng, chosen = np.random.default_rng(seed), []
    if len(names) < 2:
        raise ValueError(f"At least two classes are needed, but the labels are {names}.")
    for label, name in enumerate(names):
        own = keys[labels[first] == label]
        if len(own) < FEWEST_OF_CLASS:
            raise ValueError(
                f"Class {name} has {len(own)} distinct texts, and needs {FEWEST_OF_CLASS}."
            )
        chosen.append(rng.permutation(own)[::DEV_EVERY])
    dev = np.concatenate(chosen)
    return np.isin(groups, dev if len(dev) >= FEWEST_DEV else [])
