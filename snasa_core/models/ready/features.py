"""From a text's tags to a few numbers that mean the same in every language."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from snasa_core.models.ready.tagging import Tag, Tagged
from snasa_core.text.ragged import Ragged, kernel

NAMES = [
    "for",
    "against",
    "balance",
    "density_for",
    "density_against",
    "strongly_for",
    "strongly_against",
    "negated_for",
    "negated_against",
    "negation",
    "length",
    "question",
    "link",
    "bias",
]

# These were chosen on the benchmark's dev rows. A reach is in tokens, and ends with the clause.
NEGATION_REACH, LATE_NEGATION_REACH, INTENSIFIER_REACH = 3, 2, 2
INTENSIFIED, BEFORE_CONTRAST, AFTER_CONTRAST = 1.5, 0.5, 1.3
# By tag, from NONE to POSITIVE_SIGN. "Not good" is worse than "not bad" is good.
VALENCE = np.array([0, -1, -0.5, 0.5, 1, -1, -0.3, 0.3, 0.8])
NEGATED_VALENCE = np.array([0, 0.3, 0.3, -0.7, -0.7])

_SUMS = _FOR, _AGAINST, _NEGATIONS, _QUESTION, _LINK = 0, 1, 2, 3, 4
_POLAR_TAGS = Tag.POSITIVE + 1


@dataclass(frozen=True)
class Features:
    dense: np.ndarray  # (text, one of NAMES)
    shared: Ragged  # each text's English words and signs that are not negated

    @classmethod
    def of(cls, tagged: Tagged, entries: int) -> Self:
        tagged = _without_repeated_signs(tagged)
        tags = tagged.tags
        sums, (plain, turned), negated = _count(tags.values, tags.offsets, tagged.negated)
        pro, con, negations, question, link = sums.T
        negations, length = np.maximum(negations, 0), np.maximum(tags.lengths, 1)
        columns = {
            "for": np.sqrt(pro),
            "against": np.sqrt(con),
            "balance": (pro - con) / (pro + con + 1),
            "density_for": np.sqrt(pro / length),
            "density_against": np.sqrt(con / length),
            "strongly_for": plain[Tag.POSITIVE] > 0,
            "strongly_against": plain[Tag.NEGATIVE] > 0,
            "negated_for": np.sqrt(turned[Tag.POSITIVE] + turned[Tag.MILDLY_POSITIVE]),
            "negated_against": np.sqrt(turned[Tag.NEGATIVE] + turned[Tag.MILDLY_NEGATIVE]),
            "negation": np.sqrt(negations),
            "length": np.log(length),
            "question": question,
            "link": link,
            "bias": np.ones(len(tags)),
        }
        shared = Ragged(np.where(negated, -1, tagged.shared), tags.offsets).once(entries)
        return cls(np.column_stack([columns[name] for name in NAMES]), shared)


def _without_repeated_signs(tagged: Tagged) -> Tagged:
    """A row of one emoji says no more than one of them does."""
    tags = tagged.tags
    sign = (tags.values >= Tag.NEGATIVE_SIGN) & (tags.values <= Tag.POSITIVE_SIGN)
    repeated = tagged.shared == np.roll(tagged.shared, 1)
    repeated[tags.offsets[:-1][tags.lengths > 0]] = False  # A text's first token repeats none.
    kept = ~(sign & repeated)
    return Tagged(tags.filter(kept), tagged.negated[kept], tagged.shared[kept])


@kernel
def _count(
    tags: np.ndarray, offsets: np.ndarray, by_affix: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each text's _SUMS, its polar words counted by tag, and which tokens are negated ones."""
    counts = np.zeros((len(offsets) - 1, len(_SUMS)))
    by_tag = np.zeros((2, _POLAR_TAGS, len(counts)))  # (plain or negated, tag, text)
    negated = np.zeros(len(tags), np.bool_)
    for text in range(len(counts)):
        start, end = offsets[text], offsets[text + 1]
        contrast = -1
        for at in range(start, end):
            if tags[at] == Tag.CONTRAST:
                contrast = at
        for at in range(start, end):
            tag, valence = tags[at], 0.0
            if tag == Tag.NONE:
                continue
            if Tag.NEGATIVE <= tag <= Tag.POSITIVE:
                negated[at] = by_affix[at] or _is_negated(tags, at, start, end)
                by_tag[1 if negated[at] else 0, tag, text] += 1
                valence = NEGATED_VALENCE[tag] if negated[at] else VALENCE[tag]
                if negated[at] and valence > 0:  # the "no" of "no trouble" is no complaint
                    counts[text, _NEGATIONS] -= 1
                if _near(tags, Tag.INTENSIFIER, at, max(at - INTENSIFIER_REACH, start)):
                    valence *= INTENSIFIED
                if contrast >= 0:
                    valence *= BEFORE_CONTRAST if at < contrast else AFTER_CONTRAST
            elif Tag.NEGATIVE_SIGN <= tag <= Tag.POSITIVE_SIGN:
                valence = VALENCE[tag]
            elif tag == Tag.NEGATION or tag == Tag.LATE_NEGATION:
                counts[text, _NEGATIONS] += 1
            elif tag == Tag.QUESTION:
                counts[text, _QUESTION] = 1
            elif tag == Tag.URL:
                counts[text, _LINK] = 1
            counts[text, _FOR if valence > 0 else _AGAINST] += abs(valence)
    return counts, by_tag, negated


@kernel
def _is_negated(tags: np.ndarray, at: int, start: int, end: int) -> bool:
    return (
        _near(tags, Tag.NEGATION, at, max(at - NEGATION_REACH, start))
        or _near(tags, Tag.LATE_NEGATION, at, min(at + LATE_NEGATION_REACH, end - 1))
        or _near(tags, Tag.LATE_NEGATION, at, max(at - 1, start))
    )


@kernel
def _near(tags: np.ndarray, wanted: Tag, at: int, furthest: int) -> bool:
    """Whether a token from beside `at` to `furthest` has the tag, before the clause ends."""
    step = 1 if furthest > at else -1
    for other in range(at + step, furthest + step, step):
        if tags[other] == wanted:
            return True
        if Tag.CONTRAST <= tags[other] <= Tag.QUESTION:
            break
    return False
