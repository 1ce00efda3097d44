"""Sends each text of a mixed stream to the model that suits it, and the rest to the ready model.

A model's scope says whether it suits a text, and its profile decides among those that do. Models of
release 0.1.0 have no profile, so for them the n-grams of a linear part stand in, in the order of
their frequency. A text's route does not depend on the texts around it.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.models.about import About
from snasa_core.models.blend import Blend
from snasa_core.models.linear import NGRAM_SIZES, Linear
from snasa_core.models.model import Model, strings, with_missing_rows
from snasa_core.models.ready.coverage import KnownLanguages, LanguageEvidence
from snasa_core.models.ready.model import NAME, ReadyModel, bundled_reader, ready_model
from snasa_core.models.ready.weights import CLASSES
from snasa_core.text.index import Index
from snasa_core.text.pieces import Pieces
from snasa_core.text.profile import Characters, Profile
from snasa_core.text.scope import NGRAM_SIZE
from snasa_core.text.unspaced import UNSPACED
from snasa_core.text.words import Words

# The weights are log-odds. They were chosen on the training rows of the public corpora, with models
# of 100 to 3,000 labels. benchmarks/routing.py measures them.
TYPICAL_NGRAMS = 8000  # A model of 500 labels has about this many, in its scope or its vocabulary.
PER_UNKNOWN_SIGN = -1.1  # Signs are emoji, numbers, punctuation, and markers such as <url>.
IN_SCOPE = 2.4
# These decide whether a model suits a text at all.
PER_FAMILIAR_NGRAM = 0.24
FAMILIARITY_DECAY = 0.3  # A larger model knows more n-grams of any language, so each says less.
OWN_LANGUAGE = 1.5
PER_SHORTFALL = 0.7  # With more, a model of a language without word lists loses its own texts.
# This decides among the models that do suit it. Without it, one with many posts, or with monotonous
# ones, would take the texts of the others.
SHARE_OF_TYPICAL = 0.5
# These do so for models without a profile.
PER_NGRAM = -0.41
PER_KNOWN_NGRAM = 0.1
PER_LOG_RATIO = 0.04
PER_RIVALS_SHORTFALL = 0.27
RANK_OFFSET = 10  # Zipf's law overstates the commonest few.
# A vocabulary that is this many times as large as the scope comes mostly from a helper's language.
MOST_NGRAMS_PER_SCOPE = 2.5
_BATCH = 2000  # texts


@dataclass(frozen=True)
class Frequencies:
    """Naive Bayes on character n-grams, whose frequencies follow from their ranks by Zipf's law."""

    ngrams: Index  # the commonest first
    per_ngram: float

    @classmethod
    def of(cls, model: Model) -> Self | None:
        ngrams = _ranked_ngrams(model)
        scope_size = len(model.scope.known)
        if ngrams is None or not 0 < len(ngrams) <= MOST_NGRAMS_PER_SCOPE * scope_size:
            return None
        # The vocabulary leaves out what was seen once, and the scope does not. So their ratio
        # tells how often this model meets something new, as in Good-Turing smoothing.
        novelty = np.log(scope_size / len(ngrams))
        size = np.log(len(ngrams) / TYPICAL_NGRAMS)
        return cls(ngrams, PER_NGRAM + PER_LOG_RATIO * (novelty - size))

    def log_likelihood(self, texts: Words) -> np.ndarray:
        pieces = texts.pieces.ngrams(*NGRAM_SIZES)
        ranks = pieces.within(self.ngrams)
        log_frequency = np.log(len(self.ngrams) / (ranks.values + RANK_OFFSET))
        of_known = PER_KNOWN_NGRAM + PER_LOG_RATIO * log_frequency
        per_word = self.per_ngram * np.diff(pieces.offsets)
        per_word += np.bincount(ranks.owners, of_known, len(per_word))
        return texts.texts.once(len(texts.table)).sums(per_word[:, None])[:, 0]


@dataclass(frozen=True)
class Candidate:
    """A trained model, with what is known of its training texts."""

    model: Model
    languages: KnownLanguages
    frequencies: Frequencies | None
    profile: Profile | None

    @classmethod
    def of(cls, model: Model) -> Self:
        languages = KnownLanguages.of(bundled_reader(), partial(_has_met, model))
        return cls(model, languages, Frequencies.of(model), model.profile)

    def scores(
        self, texts: pa.Array, evidence: LanguageEvidence, characters: Characters
    ) -> np.ndarray:
        """(4, text): its suitability, and its rank by scope, by frequencies and by profile."""
        batches = self.model.in_batches(texts, self._measure)
        familiar, unknown_signs, in_scope, likelihood = np.concatenate(batches, axis=1)
        shortfall = evidence.shortfall(self.languages)
        relative_size = max(len(self.model.scope.known), 1) / TYPICAL_NGRAMS

        suitability = PER_FAMILIAR_NGRAM * familiar / relative_size**FAMILIARITY_DECAY
        suitability += IN_SCOPE * in_scope - PER_SHORTFALL * shortfall
        suitability[shortfall == 0] += OWN_LANGUAGE
        # Signs tell two sources apart, but say nothing of whether a model can read a text.
        signs = PER_UNKNOWN_SIGN * unknown_signs
        by_frequencies = likelihood + IN_SCOPE * in_scope - PER_RIVALS_SHORTFALL * shortfall
        by_profile = np.zeros(len(texts))
        if self.profile:
            typical = self.profile.typical * characters.lengths
            by_profile = self.profile.log_likelihood(characters) - SHARE_OF_TYPICAL * typical
        return np.stack([suitability, suitability + signs, by_frequencies + signs, by_profile])

    def _measure(self, texts: Words) -> np.ndarray:
        known, sizes = _known_ngrams(self.model, texts.pieces)
        is_word = pc.match_substring_regex(texts.table, r"^\pL").to_numpy(zero_copy_only=False)
        per_word = [np.where(is_word, known, 0), np.where(is_word, 0, 1 - known / sizes)]
        familiar, unknown_signs = texts.texts.sums(np.stack(per_word, axis=1)).T
        likelihood = np.zeros(len(texts))
        if self.frequencies:
            likelihood = self.frequencies.log_likelihood(texts)
        return np.stack([familiar, unknown_signs, self.model.scope(texts), likelihood])


@dataclass(frozen=True)
class Router:
    """Several models that score as one."""

    models: dict[str, Model]  # The candidates are first, and any model for the rest is last.
    candidates: list[Candidate]
    about: About = field(default_factory=About)
    kind = "mixed stream"

    @classmethod
    def of(cls, models: dict[str, Model], language: str | None = None) -> Self:
        """The ready model joins unasked, for `language`, if it has the classes of some model."""
        trained = {name: one for name, one in models.items() if not isinstance(one, ReadyModel)}
        ready = {name: one for name, one in models.items() if isinstance(one, ReadyModel)}
        if not trained or len(ready) > 1:
            raise ValueError("Routing needs a trained model, and takes one ready model at most.")
        if not ready and any(set(model.classes_) <= set(CLASSES) for model in trained.values()):
            ready = {ready_name(trained): ready_model(language)}
        if language and not ready:
            raise SnasaError(
                f"--language {language} is for the ready model, which does not have these models' "
                "classes. Leave it out, or add --model ready."
            )
        return cls(trained | ready, [Candidate.of(model) for model in trained.values()])

    @classmethod
    def with_last_resort(cls, models: dict[str, Model], about: About) -> Self:
        """The last of the models takes the texts that suit no other."""
        return cls(models, [Candidate.of(model) for model in list(models.values())[:-1]], about)

    @property
    def classes_(self) -> list[str]:
        return list(dict.fromkeys(name for one in self.models.values() for name in one.classes_))

    def route(self, texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each text's position in `models`, and whether it is stranded.

        A text is stranded if no model suits it and there is no ready one. It goes to the nearest.
        """
        array = strings(texts)
        if not len(array) or not self.candidates:
            return np.zeros(len(array), int), np.zeros(len(array), bool)
        batches = [self._scores(array[at : at + _BATCH]) for at in range(0, len(array), _BATCH)]
        suitability, by_scope, by_frequencies, by_profile = np.concatenate(batches, axis=1)
        suits = suitability > 0

        # Only some models have the better kinds of evidence. The best of those that have one goes
        # on to meet the others by the next kind, and all have a scope.
        contends = suits
        for ranks, has_it in (
            (by_profile, [one.profile is not None for one in self.candidates]),
            (by_frequencies, [one.frequencies is not None for one in self.candidates]),
        ):
            best = np.where(contends & has_it, ranks, -np.inf).argmax(axis=1)
            is_best = np.arange(len(self.candidates)) == best[:, None]
            contends = contends & (is_best | ~np.array(has_it))
        chosen = np.where(contends, by_scope, -np.inf).argmax(axis=1)

        is_left = ~suits.any(axis=1)
        has_ready = len(self.models) > len(self.candidates)
        if has_ready:
            return np.where(is_left, len(self.candidates), chosen), np.zeros(len(array), bool)
        return np.where(is_left, suitability.argmax(axis=1), chosen), is_left

    def _scores(self, texts: pa.Array) -> np.ndarray:
        """(kind of score, text, candidate)."""
        reader = bundled_reader()
        evidence = LanguageEvidence.of(reader, reader.lists.cleaner(texts.cast(pa.string())))
        characters = Characters.of(texts)
        return np.stack(
            [one.scores(texts, evidence, characters) for one in self.candidates], axis=2
        )

    def predict_table(self, texts: Iterable[str | None]) -> pa.Table:
        """The columns of all the models, and `model`. A row has no value in another's columns."""
        return with_missing_rows(texts, self._scored)

    def _scored(self, array: pa.Array) -> pa.Table:
        chosen, is_stranded = self.route(array)
        # A model with no rows takes part too, so that every batch has the same columns.
        parts = []
        for position, (name, model) in enumerate(self.models.items()):
            rows = chosen == position
            part = model.predict_table(array.filter(rows))
            in_scope = pc.and_not(part["in_scope"], pa.array(is_stranded[rows]))
            part = part.set_column(part.column_names.index("in_scope"), "in_scope", in_scope)
            parts.append(part.append_column("model", pa.repeat(name, len(part))))
        table = pa.concat_tables(parts, promote_options="default")
        rows_by_model = np.argsort(chosen, kind="stable")
        table = table.take(np.argsort(rows_by_model))

        first = [
            "label",
            "confidence",
            *(one for one in table.column_names if one.startswith("p_")),
        ]
        return table.select([*first, *(one for one in table.column_names if one not in first)])


def ready_name(taken: Collection[str]) -> str:
    """What the ready model is called beside models with these names."""
    return f"{NAME} (built in)" if NAME in taken else NAME


def _ranked_ngrams(model: Model) -> Index | None:
    """The n-grams of the model's linear part, if it has one. The commonest are first."""
    classifier = model.classifier
    members = classifier.members.values() if isinstance(classifier, Blend) else [classifier]
    return next((one.vocabulary["ngrams"] for one in members if isinstance(one, Linear)), None)


def _known_ngrams(model: Model, words: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """For each word, how many of its n-grams the model's scope has, and how many there are."""
    pieces = words.ngrams(NGRAM_SIZE, NGRAM_SIZE)
    return pieces.within(model.scope.known).lengths, np.diff(pieces.offsets)


def _has_met(model: Model, words: pa.Array) -> np.ndarray:
    pieces = Pieces.whole(words)
    known, sizes = _known_ngrams(model, pieces)
    is_met = known == sizes
    ngrams = _ranked_ngrams(model)
    if ngrams is not None:
        # Where no spaces are written, a word is met as an n-gram of a longer token.
        is_unspaced = pc.match_substring_regex(words, f"^[{UNSPACED}]").to_numpy(False)
        is_met |= is_unspaced & (ngrams.find(pieces.keys()) >= 0)
    return is_met
