"""The words and posts behind a change of sentiment."""

from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import rel_entr

from snasa_core.data.posts import first_of_each
from snasa_core.evaluation.timeline import Change, Evidence, Example, Word
from snasa_core.text.cleaning import Cleaner

_TEXTS_READ = 2000  # on each side
_WORDS_SHOWN = 6
_POSTS_SHOWN = 3
_FEWEST_USES = 3
_LEAST_RATIO = 1.5
# By chance, about one word in 20,000 has a higher G statistic than this on one side.
_LEAST_STATISTIC = 15
# This leaves out numbers, punctuation, and the markers of links and mentions.
_WORD = r"^[^<]*[\pL\p{So}]"


def nearest_texts(posts: pa.Table, order: str) -> pa.Table:
    """The first distinct texts in an `order` of their `day`, each with its number of `copies`."""
    posts = posts.sort_by([("day", order), ("text_key", "ascending")])
    keys = posts["text_key"].to_numpy()
    _, text, copies = np.unique(keys, return_inverse=True, return_counts=True)
    rows = np.flatnonzero(first_of_each(keys))[:_TEXTS_READ]
    return posts.take(rows).append_column("copies", pa.array(copies[text[rows]]))


def with_evidence(change: Change, before: pa.Table, after: pa.Table, cleaner: Cleaner) -> Change:
    """The tables are from `nearest_texts`, with each `text`, its `class` and how `sure` that is."""
    earlier = _Texts.of(before, cleaner)
    later = _Texts.of(after, cleaner)
    gained = max(change.after.shares, key=change.moved)
    lost = min(change.after.shares, key=change.moved)

    def evidence(label: str, commoner: _Texts, rarer: _Texts) -> Evidence:
        words = _typical_words(label, commoner, rarer)
        shares = [Word(word, earlier.share_with(word), later.share_with(word)) for word in words]
        return Evidence(label, shares, _examples(label, commoner, words))

    return replace(
        change, gained=evidence(gained, later, earlier), lost=evidence(lost, earlier, later)
    )


@dataclass(frozen=True)
class _Texts:
    """The distinct texts that are nearest to a change, on one side of it."""

    posts: pa.Table
    uses: pa.Table  # a `row` of the posts and a `word` that it has

    @classmethod
    def of(cls, posts: pa.Table, cleaner: Cleaner) -> Self:
        lists = cleaner(posts["text"].combine_chunks()).lists()
        uses = pa.table({"row": pc.list_parent_indices(lists), "word": pc.list_flatten(lists)})
        uses = uses.filter(pc.match_substring_regex(uses["word"], _WORD))
        return cls(posts, uses.group_by(["row", "word"], use_threads=False).aggregate([]))

    def rows_with(self, word: str) -> np.ndarray:
        return self.uses["row"].filter(pc.equal(self.uses["word"], word)).to_numpy()

    def share_with(self, word: str) -> float:
        """Of the posts, each copy included."""
        copies = self.posts["copies"].to_numpy()
        return float(copies[self.rows_with(word)].sum() / copies.sum())

    def count(self, words: pa.Array, among: np.ndarray | None = None) -> np.ndarray:
        """How many texts have each word, of all or of a mask of them."""
        uses = self.uses if among is None else self.uses.filter(among[self.uses["row"]])
        found = pc.index_in(uses["word"], words).drop_null().to_numpy()
        return np.bincount(found, minlength=len(words))

    def of_class(self, label: str) -> np.ndarray:
        return pc.equal(self.posts["class"], label).to_numpy()


def _typical_words(label: str, commoner: _Texts, rarer: _Texts) -> list[str]:
    """The words that go with a class, and are in many more texts where it is commoner."""
    words = pc.unique(commoner.uses["word"])
    uses = np.stack([commoner.count(words), rarer.count(words)])  # (side, word)
    texts = np.array([[len(commoner.posts)], [len(rarer.posts)]])
    shares = uses / texts
    whole = uses.sum(axis=0) / texts.sum()
    statistic = 2 * (texts * (rel_entr(shares, whole) + rel_entr(1 - shares, 1 - whole))).sum(0)
    of_class = commoner.of_class(label)
    goes_with_class = commoner.count(words, of_class) >= uses[0] * of_class.mean()
    stands_out = (statistic > _LEAST_STATISTIC) & (shares[0] > _LEAST_RATIO * shares[1])
    typical = np.flatnonzero(goes_with_class & stands_out & (uses[0] >= _FEWEST_USES))
    best = typical[np.argsort(-statistic[typical], kind="stable")]
    return words.take(best[:_WORDS_SHOWN]).to_pylist()


def _examples(label: str, texts: _Texts, words: list[str]) -> list[Example]:
    """A post for each of the first words, and then others. The most copied and surest go first."""
    posts = texts.posts
    order = pc.sort_indices(posts, [("copies", "descending"), ("sure", "descending")]).to_numpy()
    order = order[texts.of_class(label)[order]]
    chosen: list[int] = []
    for word in islice(cycle(words), _POSTS_SHOWN):
        is_new = ~np.isin(order, chosen)
        chosen += order[is_new & np.isin(order, texts.rows_with(word))][:1].tolist()
    rows = list(dict.fromkeys([*chosen, *order[: 2 * _POSTS_SHOWN].tolist()]))[:_POSTS_SHOWN]
    found = posts.take(np.array(rows, int)).select(["text", "day", "copies"])
    return [Example(**row) for row in found.to_pylist()]
