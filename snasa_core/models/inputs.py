"""What a model is given to learn from. Test rows are never part of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.models.vectors.table import Vectors
from snasa_core.stats.metrics import confusion, positions
from snasa_core.text.lexicon import Lexicon
from snasa_core.text.words import Words

SMALL_DEV = 500  # held-out rows; until there are so many, folds are added
FEWEST_HELD_OUT = 150  # the same, for each target corpus
FOLDS = 3
FEW_ROWS = 1000  # of the target; up to here, some costly parts of training gain nothing
MOST_HELPER_ROWS = 20_000  # for a kind that is not siamese
BY_PEOPLE = ["given", "review"]  # of the label sources
OWN, EMOJI, TEACHER = "", "emoji labels", "teacher labels"  # no corpus can have these names


@dataclass(frozen=True)
class TrainingData:
    """Labelled train rows, then dev rows. Every NumPy array has an entry per text of `words`."""

    classes: list[str]
    words: Words
    targets: np.ndarray  # (text, class); each row is one class, or a teacher's probabilities
    weights: np.ndarray
    dev: np.ndarray  # a mask
    sources: np.ndarray  # OWN, EMOJI, TEACHER, a helper corpus, or "emoji labels of" one
    given: np.ndarray  # a mask: the label came with the data, or from a review
    reviewed: np.ndarray  # a mask
    file_labels: np.ndarray  # the class that it came with; -1 if only a review or a model gave one
    corpora: np.ndarray  # a number for each corpus
    groups: np.ndarray  # near-duplicates share a number, and stay in one fold
    emoji: np.ndarray  # a number for each emoji that could label a row; -1 for none
    seed: int
    lexicon: Lexicon
    prepared: Mapping[str, pa.Table] = field(default_factory=dict)  # the preparations' tables

    @classmethod
    def of(
        cls, classes: list[str], train: pa.Table, dev: pa.Table, seed: int, lexicon: Lexicon
    ) -> Self:
        """From rows as the `dataset` stage and those after it store them."""
        rows = pa.concat_tables([train, dev], promote_options="default")
        targets = np.eye(len(classes), dtype=np.float32)[positions(rows["label"], classes)]
        if "probabilities" in rows.column_names:
            soft = pc.list_flatten(rows["probabilities"]).to_numpy().reshape(-1, len(classes))
            targets[rows["probabilities"].is_valid().to_numpy()] = soft
        emoji = rows["emoji"] if "emoji" in rows.column_names else pa.nulls(len(rows), pa.string())
        return cls(
            classes=classes,
            words=words_of(rows),
            targets=targets,
            weights=rows["weight"].to_numpy(),
            dev=np.arange(len(rows)) >= len(train),
            sources=sources_of(rows),
            given=pc.is_in(rows["label_source"], pa.array(BY_PEOPLE)).to_numpy(),
            reviewed=pc.equal(rows["label_source"], "review").to_numpy(),
            file_labels=positions(rows["given_label"], classes),
            corpora=positions(rows["corpus"], pc.unique(rows["corpus"]).to_pylist()),
            groups=rows["near_key"].to_numpy(),
            emoji=positions(emoji, pc.unique(emoji.drop_null()).to_pylist()),
            seed=seed,
            lexicon=lexicon,
        )

    def take(self, mask: np.ndarray) -> Self:
        """These rows alone, without the vocabulary and pairs, which described them all."""
        every = {one.name: getattr(self, one.name) for one in fields(self)}
        some = {name: x[mask] for name, x in every.items() if isinstance(x, np.ndarray)}
        words = self.words.take(np.flatnonzero(mask))
        prepared = {n: t for n, t in self.prepared.items() if n not in ("vocabulary", "pairs")}
        return replace(self, words=words, prepared=prepared, **some)

    @cached_property
    def morphs(self) -> dict[str, float]:
        return morph_costs(self.prepared["morphs"]) if "morphs" in self.prepared else {}

    @property
    def vocabulary(self) -> pa.Table | None:
        return self.prepared.get("vocabulary")

    @property
    def pairs(self) -> pa.Table | None:
        """They refer to rows by position."""
        return self.prepared.get("pairs")

    @cached_property
    def vectors(self) -> Vectors | None:
        return Vectors.of(self.prepared["vectors"]) if "vectors" in self.prepared else None

    def with_and_without_helpers(self) -> dict[bool, Self]:
        """Together, helper rows weigh half as much as the target's own."""
        if not self.helper.any():
            return {False: self}
        sampled = self.helper & (np.cumsum(self.helper) <= MOST_HELPER_ROWS)
        share = min(1.0, self.learnable.sum() / sampled.sum()) / 2
        helped = replace(self, weights=self.weights * np.where(self.helper, share, 1.0))
        return {False: self.take(~self.helper), True: helped.take(~self.helper | sampled)}

    @cached_property
    def labels(self) -> np.ndarray:
        """Positions in `classes`."""
        return self.targets.argmax(axis=1)

    @cached_property
    def native(self) -> np.ndarray:
        """A mask: the target's rows, however they were labelled."""
        return (self.sources == OWN) | (self.sources == EMOJI) | (self.sources == TEACHER)

    @cached_property
    def helper(self) -> np.ndarray:
        """A mask: rows of a helper corpus, with the labels they came with."""
        return self.given & (self.sources != OWN)

    @cached_property
    def own(self) -> np.ndarray:
        """A mask: the target's training rows, with the labels they came with."""
        return ~self.dev & (self.sources == OWN)

    @cached_property
    def trusted(self) -> np.ndarray:
        """A mask: the training rows that may stand for their class, as partners and references."""
        return ~self.dev & (self.given | (self.sources == TEACHER))

    @property
    def learnable(self) -> np.ndarray:
        """A mask: those of the trusted rows that are the target's."""
        return self.native & self.trusted

    @property
    def drawn(self) -> np.ndarray:
        """A mask: the rows that came with a label, and so were not picked for a review."""
        return self.file_labels >= 0

    @property
    def dev_sample(self) -> np.ndarray:
        """A mask: the dev rows, less any that are only there because a review dropped them."""
        return self.dev & ~self.reviewed

    @cached_property
    def held_out(self) -> list[np.ndarray]:
        """Masks of the rows on which choices are made: dev first, then folds of train.

        A small dev set is too noisy to choose on, so cross-validation folds are added. A corpus
        with no dev rows is in every fold. Each fold is scored by a model trained without it.
        """
        eligible = self.own & self.drawn
        groups, first = np.unique(self.groups[eligible], return_index=True)
        order = np.random.default_rng(self.seed).permutation(len(groups))
        by_class = groups[order[np.argsort(self.labels[eligible][first][order], kind="stable")]]
        masks = [self.dev]
        for fold in range(FOLDS):
            wanting = self._wanting_folds(np.any(masks, axis=0))
            rows = eligible & wanting & np.isin(self.groups, by_class[fold::FOLDS])
            if rows.any():
                masks.append(rows)
        return masks

    def _wanting_folds(self, held_out: np.ndarray) -> np.ndarray:
        """A mask of the rows of the corpora that need more than these held-out rows."""
        has_dev = np.isin(self.corpora, self.corpora[self.dev_sample])
        if TEACHER in self.sources:  # A teacher has seen every fold, so dev alone is better.
            return ~has_dev
        if held_out.sum() < SMALL_DEV or not self.dev_sample.any():
            return np.ones_like(held_out)
        counts = np.bincount(self.corpora, held_out)
        return ~has_dev | (counts[self.corpora] < FEWEST_HELD_OUT)

    @property
    def held_out_rows(self) -> np.ndarray:
        """The positions of the held-out rows, mask by mask."""
        return np.concatenate([np.flatnonzero(mask) for mask in self.held_out])

    @cached_property
    def truth(self) -> np.ndarray:
        """The labels of the held-out rows, mask by mask, as they came.

        A review corrects mostly the rows that a model got wrong, so its labels would flatter.
        """
        return self.file_labels[self.held_out_rows]

    @property
    def train_words(self) -> Words:
        return self.words.take(np.flatnonzero(~self.dev))

    def confusion(self, held_out: np.ndarray) -> np.ndarray:
        """Of probabilities for the held-out rows."""
        return confusion(self.truth, held_out.argmax(axis=1), len(self.classes))

    @property
    def paired(self) -> np.ndarray:
        """The rows that are in some pair."""
        assert self.pairs is not None
        return np.flatnonzero(np.bincount(np.ravel([self.pairs["left"], self.pairs["right"]])))

    def balanced_weights(self, rows: np.ndarray) -> np.ndarray:
        """Zero but for the masked rows, among which every class weighs the same.

        A teacher's rows are left as they are: it was trained with balanced weights already.
        """
        weights = np.where(rows, self.weights, 0).astype(np.float32)
        scaled = rows & (self.sources != TEACHER)
        labels = self.labels[scaled]
        totals = np.bincount(labels, weights[scaled])
        weights[scaled] *= totals.sum() / (np.count_nonzero(totals) * totals[labels])
        return weights


def words_of(rows: pa.Table) -> Words:
    """The rows' texts, as the cleaner gave them."""
    return Words.split(rows["clean"]).written_as(rows["text"])


def morph_costs(morphs: pa.Table) -> dict[str, float]:
    return dict(zip(morphs["morph"].to_pylist(), morphs["cost"].to_pylist(), strict=True))


def sources_of(rows: pa.Table) -> np.ndarray:
    given = pc.if_else(rows["helper"], rows["corpus"], OWN)
    made = pc.binary_join_element_wise(rows["label_source"], "labels", " ")
    made = pc.if_else(rows["helper"], pc.binary_join_element_wise(made, given, " of "), made)
    return pc.if_else(pc.is_in(rows["label_source"], pa.array(BY_PEOPLE)), given, made).to_numpy()
