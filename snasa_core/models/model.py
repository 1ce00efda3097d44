"""`Model`, which users load and score with: raw texts in, labels out.

It wraps a classifier of any kind. Texts are cleaned in batches, the classifier's probabilities are
calibrated, and a text that is unlike the training texts is marked as out of scope.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise, starmap
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.models.about import About, HeldOut
from snasa_core.models.inputs import TrainingData
from snasa_core.models.prior import Prior, PriorMember
from snasa_core.models.protocol import Classifier, Embedder, classifier_of
from snasa_core.settings.kinds import KINDS, Kind
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import (
    USUAL_SLOPE,
    USUAL_SLOPE_WITH_PRIOR,
    Calibration,
    centred,
    fit_calibration,
    logits_of,
)
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.profile import Profile
from snasa_core.text.scope import Scope
from snasa_core.text.strict import stop_words, stripped
from snasa_core.text.wording import unit, wording
from snasa_core.text.words import Words

if TYPE_CHECKING:
    from snasa_core.models.explaining import Explanation

_SMALLEST_BATCH_BYTES = 200_000
_BYTES_PER_ROW = 40  # This is added to each text, so that a batch of empty rows is bounded too.
_MOST_THREADS = 4


@dataclass(frozen=True, repr=False)
class Model:
    """A sentiment model, as `snasa_core.load` and `snasa_core.ready` return it.

    Every method that takes `texts` accepts a list, a NumPy array, a pandas Series or an Arrow
    array of strings. It raises TypeError for a single string, and all but `predict_table` do so
    for a missing value.

    Attributes
    ----------
    kind : str
        The kind of model, such as "blend" or "linear".
    classes_ : ndarray of str
        The classes, in the order of the columns of `predict_proba`.
    about : About
        How the model was made, and how it did on held-out rows.

    Examples
    --------
    >>> import snasa_core
    >>> model = snasa_core.ready()
    >>> model.classes_.tolist()
    ['negative', 'neutral', 'positive']
    """

    kind: str
    classes_: np.ndarray
    cleaner: Cleaner
    classifier: Classifier
    calibration: Calibration
    scope: Scope
    about: About
    prior: Prior | None = None
    profile: Profile | None = None  # It tells its texts from those of other models.
    examples: bytes = b""  # This is a Parquet file of training texts, which `explain` shows.
    # These are its probabilities for the held-out rows. `fit` sets them, and they are not saved.
    held_out: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        cleaner: Cleaner,
        data: TrainingData,
        settings: ModelSettings,
        prior_members: Sequence[PriorMember] = (),
    ) -> Self:
        """Train and calibrate a classifier, on data that `cleaner` has already cleaned."""
        if settings.strict_cleaning:
            cleaner, data = _strictly_cleaned(cleaner, data)
        fitted = classifier_of(settings.kind).fit(data, settings)
        prior = None
        if prior_members:
            prior, fitted = Prior.fit(prior_members, fitted, data, settings.kind)
        usual_slope = USUAL_SLOPE_WITH_PRIOR if prior else USUAL_SLOPE
        calibration = fit_calibration(data.truth, fitted.held_out, usual_slope)
        held_out = calibration(fitted.held_out)
        predicted = fitted.held_out.argmax(axis=1)
        scope, out_of_scope = _fit_scope(data)
        about = About(
            history=fitted.history,
            members=fitted.members,
            tried=fitted.tried,
            held_out=HeldOut(
                confusion=data.confusion(fitted.held_out).tolist(),
                confidence=held_out[np.arange(len(held_out)), predicted].mean(),
                out_of_scope=out_of_scope,
            ),
        )
        return cls(
            kind=settings.kind,
            classes_=np.array(data.classes, object),
            cleaner=cleaner,
            classifier=fitted.classifier,
            calibration=calibration,
            scope=scope,
            about=about,
            prior=prior,
            held_out=held_out,
        )

    @property
    def kinds(self) -> list[Kind]:
        """The model's own kind, and those of its members."""
        names = [self.kind, *(member.kind for member in self.about.members)]
        return [KINDS[name] for name in names if name in KINDS]

    def to(self, device: str) -> Self:
        """Move the model's networks, if it has any, to the device that is to score.

        Parameters
        ----------
        device : {"cpu", "cuda", "auto"}
            "auto" takes a GPU if there is one that works, and otherwise the CPU.

        Returns
        -------
        Model
            This same model.

        Examples
        --------
        >>> import snasa_core
        >>> model = snasa_core.ready().to("auto")
        """
        members = self.prior.members if self.prior else []
        for scorer in [self.classifier, *(member.scorer for member in members)]:
            if isinstance(scorer, Embedder):
                scorer.move(device)
        return self

    def predict(self, texts: Iterable[str]) -> np.ndarray:
        """Label each text.

        Parameters
        ----------
        texts : iterable of str
            The texts, as they were written.

        Returns
        -------
        ndarray of shape (n_texts,)
            One of `classes_` for each text. It is not always the likeliest class of
            `predict_proba`, or a rare class would hardly ever be found.

        Examples
        --------
        >>> import snasa_core
        >>> snasa_core.ready().predict(["I love it", "ekdum bekaar film hai"]).tolist()
        ['positive', 'negative']
        """
        return self.classes_[self.decide(self.predict_proba(texts))]

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Choose labels as `predict` does, from probabilities that are already at hand.

        Parameters
        ----------
        probabilities : ndarray of shape (n_texts, n_classes)
            What `predict_proba` returned.

        Returns
        -------
        ndarray of shape (n_texts,)
            Each label's position in `classes_`. It is the likeliest class of `balanced`.

        Examples
        --------
        >>> import snasa_core
        >>> model = snasa_core.ready()
        >>> probabilities = model.predict_proba(["I love it"])
        >>> model.classes_[model.decide(probabilities)].tolist()
        ['positive']
        """
        return self.balanced(probabilities).argmax(axis=1)

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        """Give the probability of each text's label.

        Parameters
        ----------
        probabilities : ndarray of shape (n_texts, n_classes)
            What `predict_proba` returned.

        Returns
        -------
        ndarray of shape (n_texts,)
            The probability of the class that `decide` chooses.

        Examples
        --------
        >>> import snasa_core
        >>> model = snasa_core.ready()
        >>> probabilities = model.predict_proba(["I love it"])
        >>> (model.confidence(probabilities) > 0.5).tolist()
        [True]
        """
        return probabilities[np.arange(len(probabilities)), self.decide(probabilities)]

    def balanced(self, probabilities: np.ndarray) -> np.ndarray:
        """Give the probabilities that would hold if the classes were about equally common.

        Parameters
        ----------
        probabilities : ndarray of shape (n_texts, n_classes)
            What `predict_proba` returned.

        Returns
        -------
        ndarray of shape (n_texts, n_classes)
            Rows that sum to 1, without the lean towards the commoner classes.

        Examples
        --------
        >>> import snasa_core
        >>> model = snasa_core.ready()
        >>> model.balanced(model.predict_proba(["I love it"])).shape
        (1, 3)
        """
        return self.calibration.balanced(probabilities)

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """Give each text's calibrated probability of each class.

        Parameters
        ----------
        texts : iterable of str
            The texts, as they were written.

        Returns
        -------
        ndarray of shape (n_texts, n_classes)
            The columns follow `classes_`. The probabilities hold for texts whose classes are as
            common as they were among the training labels.

        Examples
        --------
        >>> import snasa_core
        >>> snasa_core.ready().predict_proba(["I love it", "I hate it"]).shape
        (2, 3)
        """
        batches = self.in_batches(texts, self.probabilities)
        return np.concatenate([np.empty((0, len(self.classes_))), *batches])

    def predict_table(self, texts: Iterable[str | None]) -> pa.Table:
        """Give everything that `snasa predict` says of each text, in one pass.

        Parameters
        ----------
        texts : iterable of str or None
            The texts, as they were written. None, NaN and pandas' NA stand for a missing one.

        Returns
        -------
        pyarrow.Table
            A row for each text, with its `label`, its `confidence`, a `p_` column for each class,
            and `in_scope`, which is false for a text unlike those that the model knows. A missing
            text's row is null in every column.

        Examples
        --------
        >>> import snasa_core
        >>> table = snasa_core.ready().predict_table(["I love it", None])
        >>> table.select(["label", "in_scope"]).to_pylist()
        [{'label': 'positive', 'in_scope': True}, {'label': None, 'in_scope': None}]
        """
        return with_missing_rows(texts, self._scored)

    def _scored(self, texts: pa.Array) -> pa.Table:
        def score(words: Words) -> tuple[np.ndarray, np.ndarray]:
            return self.probabilities(words), self.scope(words)

        # The empty arrays give the result its shape when there is no text.
        probabilities = [np.empty((0, len(self.classes_)))]
        in_scope = [np.empty(0, bool)]
        for batch_probabilities, batch_in_scope in self.in_batches(texts, score):
            probabilities.append(batch_probabilities)
            in_scope.append(batch_in_scope)
        return self._table(np.concatenate(probabilities), np.concatenate(in_scope))

    def _table(self, probabilities: np.ndarray, in_scope: np.ndarray) -> pa.Table:
        columns = {
            "label": pa.array(self.classes_, pa.string()).take(self.decide(probabilities)),
            "confidence": self.confidence(probabilities).round(6),
        }
        for position, name in enumerate(self.classes_):
            columns[f"p_{name}"] = probabilities[:, position].round(6)
        columns["in_scope"] = in_scope
        return pa.table(columns)

    def embed(self, texts: Iterable[str]) -> np.ndarray:
        """Give each text's vector in the sentiment space, where alike texts lie close together.

        Parameters
        ----------
        texts : iterable of str
            The texts, as they were written.

        Returns
        -------
        ndarray of shape (n_texts, n_dimensions)
            Rows of unit length, so that a dot product is a cosine. A kind with no network has no
            such space, so its logits and the text's wording stand in.

        Examples
        --------
        >>> import snasa_core
        >>> love, adore, hate = snasa_core.ready().embed(["I love it", "I adore it", "I hate it"])
        >>> bool(love @ adore > love @ hate)
        True
        """
        batches = self.in_batches(texts, self._embeddings)
        return np.concatenate(batches) if batches else np.empty((0, 0))

    def explain(
        self, texts: Iterable[str], words: int = 5, examples: int = 3
    ) -> "list[Explanation]":
        """Show why each text got its label.

        Parameters
        ----------
        texts : iterable of str
            The texts, as they were written. Each is scored again for every distinct word in it, so
            this is far slower than `predict`.
        words : int, default=5
            How many of a text's most important words to give.
        examples : int, default=3
            How many of the nearest training texts to give from each corpus, if the model has any.

        Returns
        -------
        list of Explanation
            One for each text, with its `label`, `confidence`, `words` and `examples`.

        Examples
        --------
        >>> import snasa_core
        >>> explanations = snasa_core.ready().explain(["the food was terrible"], words=1)
        >>> [word for word, weight in explanations[0].words]
        ['terrible']
        """
        from snasa_core.models.explaining import explain

        return explain(self, strings(texts), words, examples)

    def in_batches[T](self, texts: Iterable[str], work: Callable[[Words], T]) -> list[T]:
        """Clean the texts in batches of bounded size, and return what `work` makes of each."""
        array = strings(texts)
        keeps_cores_busy = any(kind.own_threads for kind in self.kinds)
        threads = 1 if keeps_cores_busy else min(pa.cpu_count(), _MOST_THREADS)
        largest = min(kind.largest_batch for kind in self.kinds)
        batches = _batches(array, threads, largest)

        def clean_and_work(batch: pa.Array) -> T:
            return work(self.cleaner(batch.cast(pa.string())))

        if threads == 1 or len(batches) < 2:
            return list(map(clean_and_work, batches))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(clean_and_work, batches))

    def probabilities(self, words: Words) -> np.ndarray:
        """`predict_proba` for texts that are already cleaned."""
        return self.calibration(self.uncalibrated(words))

    def uncalibrated(self, words: Words) -> np.ndarray:
        """The classifier's probabilities, joined with those of any prior."""
        own = self.classifier.predict_proba(words)
        return self.prior(words, own) if self.prior else own

    def _embeddings(self, words: Words) -> np.ndarray:
        if isinstance(self.classifier, Embedder):
            return self.classifier.embed(words)
        logits = logits_of(self.balanced(self.probabilities(words)))
        sentiment = np.tanh(centred(logits)) / 2
        return unit(np.hstack([sentiment, wording(words)])).astype(np.float32)

    def __repr__(self) -> str:
        return f"Model(kind={self.kind!r}, classes={list(self.classes_)})"


def with_missing_rows(
    texts: Iterable[str | None], score: Callable[[pa.Array], pa.Table]
) -> pa.Table:
    """Score the texts that are there, and give each missing one a row of nulls."""
    array = _strings_or_nulls(texts)
    if not array.null_count:
        return score(array)
    is_there = array.is_valid().to_numpy(zero_copy_only=False)
    return score(array.drop_null()).take(pa.array(is_there.cumsum() - 1, mask=~is_there))


def strings(texts: Iterable[str]) -> pa.Array:
    """A user's texts as one Arrow array. Anything but a sequence of strings is a TypeError."""
    array = _strings_or_nulls(texts)
    if array.null_count:
        position = array.is_null().index(True).as_py()
        raise TypeError(
            f"Text {position} is missing. Drop or fill such rows, or score them with "
            "`predict_table`, which gives each a row of nulls."
        )
    return array


def _strings_or_nulls(texts: Iterable[str | None]) -> pa.Array:
    is_one_text = isinstance(texts, str | bytes)
    is_table = getattr(texts, "ndim", 1) != 1
    if is_one_text or is_table:
        raise TypeError(
            f"Expected a list of texts, not a {type(texts).__name__}. Pass [text] for one text, "
            "or one column of a table."
        )
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        if texts.type in (pa.string(), pa.large_string()):
            return pa.chunked_array(texts, texts.type).cast(pa.large_string()).combine_chunks()
        texts = texts.to_pylist()
    listed = list(texts)
    # Arrow converts a list of good strings quickly. Any other list is looked at text by text.
    with suppress(pa.ArrowException, UnicodeError, OverflowError):
        array = pa.array(listed, from_pandas=True)
        if isinstance(array, pa.StringArray):
            return array
    return pa.array(list(starmap(_encoded, enumerate(listed))), pa.large_string())


def _encoded(position: int, text: object) -> bytes | None:
    if isinstance(text, str):
        # Half an emoji, left by cutting a tweet short, cannot be encoded.
        return text.encode(errors="ignore")
    with suppress(pa.ArrowException, OverflowError):
        if not pa.scalar(text, from_pandas=True).is_valid:
            return None
    raise TypeError(f"Text {position} is {text!r}, not a string. Drop or fill such rows.")


def _batches(texts: pa.Array, threads: int, largest: int) -> list[pa.Array]:
    """Split the texts evenly among the threads, into batches of about `largest` bytes at most."""
    sizes = pc.binary_length(texts).to_numpy() + _BYTES_PER_ROW
    per_thread = sizes.sum() // threads + 1
    batch_bytes = min(max(per_thread, _SMALLEST_BATCH_BYTES), largest)
    # A text belongs to the batch in which its last byte falls.
    batch_of_text = (np.cumsum(sizes) - 1) // batch_bytes
    starts = np.flatnonzero(np.diff(batch_of_text, prepend=-1)).tolist()
    return [texts[start:end] for start, end in pairwise([*starts, len(texts)])]


def _strictly_cleaned(cleaner: Cleaner, data: TrainingData) -> tuple[Cleaner, TrainingData]:
    """Apply the SS-LSTM paper's cleaning to the data, and make the cleaner do so from now on."""
    removed = stop_words()
    words = stripped(data.words, removed)
    if np.median(words.texts.lengths) < 1:
        raise SnasaError(
            "strict_cleaning leaves most of these texts empty: it removes Devanagari, "
            "and is meant for romanized text. Turn it off."
        )
    return replace(cleaner, stop_words=removed), replace(data, words=words)


def _fit_scope(data: TrainingData) -> tuple[Scope, float]:
    """Learn which texts the model is meant for, and what share of new ones will fall outside."""
    known = data.words.take(np.flatnonzero(~data.dev & data.native))
    checked = data.words.take(np.flatnonzero(data.dev_sample))
    scope = Scope.fit(known)
    if len(checked) == 0:
        return scope, scope.missed(known)
    return scope, float(1 - scope(checked).mean())
