"""Which class each label in a file stands for.

A label whose meaning is uncertain gets the file refused, unless it is so rare that it is a slip.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from snasa_core.base.errors import SnasaError
from snasa_core.readers.label_errors import UnknownLabel, likely_meant, refusal
from snasa_core.readers.labels import (
    DROP,
    NUMBER,
    SENTIMENTS,
    SPELLINGS,
    bare,
    fold,
    is_missing,
    sentiment_of,
)
from snasa_core.readers.limits import LABEL_CHARS_READ, MAX_CLASSES
from snasa_core.readers.options import ReadOptions, Stars

# In the place of a class, this says that a label's rows are to be rejected.
STRAY = "\0stray"

_SIGNED = {"-1": "negative", "0": "neutral", "1": "positive"}
_STARS: dict[Stars, tuple[str, ...]] = {
    "2-class": ("negative", "negative", DROP, "positive", "positive"),
    "3-class": ("negative", "negative", "neutral", "positive", "positive"),
    "4-class": ("very_negative", "negative", DROP, "positive", "very_positive"),
    "5-class": SENTIMENTS,
}
_CLASS_NAME = re.compile(r"(?![\[{#])(?=.*[^\W\d]).{1,40}")
# A rating in words, as `fold` spells it: 5.0 out of 5 stars, 4/5, 1 star.
_RATING = re.compile(
    r"(?:rated_)?([1-5])(?:[.,]0)?(?:(?:_out_of_|_of_|_de_| ?/ ?)5(?:[.,]0)?)?"
    r"(?:_?stars?|_estrellas?| ?★)?"
)
_LIST_OF_SEVERAL = re.compile(r"""\[\s*+("[^"]*"|'[^']*'|\d+)\s*+,""")
# 4,5 may be four and a half stars, but 2,14 and 2 14 are lists.
_PLAIN_LIST = re.compile(r"\S\s*[;|]\s*\w|[^\d\s],\s*\w|^\d+(,(?![05]$)\d\d?| +\d+)+$")
_JOINER = re.compile(r"\s*[,;|#+/&_]\s*")
# A label is a slip if it is on one row or on under this share of them.
_SHARE_OF_ONE_SLIP = 0.01
# If slips are on more rows than this, which is the default of `max_rejected`, they are no slips.
_SHARE_OF_ALL_SLIPS = 0.05


def meanings(
    examples: Mapping[str, str], options: ReadOptions, counts: Mapping[str, int] | None = None
) -> dict[str, str | None]:
    """The class of each label: a name, DROP, STRAY, or None for a label that means "missing".

    `examples` says where each label occurs, for error messages. `counts` has the rows of each, if
    the whole file was counted; only then can a label be stray. What is settled for some of a file's
    labels is not changed by more of them, only refused.
    """
    first: dict[str, str] = {}  # for each key, the label that first had it
    rows = Counter[str]()
    for label in examples:
        first.setdefault(fold(label), label)
        rows[fold(label)] += counts[label] if counts else 0
    spellings = {key: bare(label[:LABEL_CHARS_READ]) for key, label in first.items()}

    known, unknown = _classes(spellings, options)
    slips = _slips(unknown, rows) if counts else set()
    if slips:
        # Without the slips, the other labels may make sense: a lone 7 hides what -1, 0 and 1 mean.
        rest = {key: spelling for key, spelling in spellings.items() if key not in slips}
        known, unknown = _classes(rest, options)
        known |= dict.fromkeys(slips, STRAY)
    if unknown:
        labels = [
            UnknownLabel(key, spellings[key], examples[first[key]], rows[key], key in slips)
            for key in unknown | slips
        ]
        several = _combinations(unknown, spellings)
        classes = {name for key, name in known.items() if key in spellings and name}
        raise refusal(labels, several, classes - {DROP, STRAY}, options)
    return {label: known.get(fold(label)) for label in examples}


def class_named(name: str) -> str:
    """A class as the user typed it. Here a single letter is their own name, not a sentiment."""
    return SPELLINGS.get(fold(name), name.strip()) if len(fold(name)) > 1 else name.strip()


def _classes(
    spellings: dict[str, str], options: ReadOptions
) -> tuple[dict[str, str | None], set[str]]:
    """The class of each key whose meaning is certain, and the keys of the other labels."""
    allowed = {fold(name): class_named(name) for name in options.classes}
    given = allowed | _given_meanings(options, allowed)
    if options.stars:
        ratings = filter(None, map(_RATING.fullmatch, spellings))
        given = {rating[0]: given[rating[1]] for rating in ratings} | given
    known = _usual_meanings(set(spellings), given) | given
    unknown = {key for key in spellings if key not in known and not is_missing(key)}

    if allowed:
        fine = {*allowed.values(), DROP, None}
        return known, unknown | {key for key in spellings if known.get(key) not in fine}
    # Beside sentiments, other words are slips. Without any, they are classes like joy and anger.
    if set(SENTIMENTS).isdisjoint(known.values()):
        own = {key for key in unknown if _CLASS_NAME.fullmatch(key) and key != DROP}
        own -= _combinations(own, spellings)
        if len(own) <= MAX_CLASSES:
            targets = {fold(name): name for name in given.values()}
            known |= {key: targets.get(key, spellings[key]) for key in own}
            unknown -= own
    return known, unknown


def _usual_meanings(keys: set[str], given: dict[str, str]) -> dict[str, str | None]:
    """The classes of those labels that are not `given`, and that everybody uses in one way."""
    rest = keys - given.keys()
    usual: dict[str, str | None] = {key: name for key in rest if (name := sentiment_of(key))}
    known = usual | given
    if "n" in usual and any(known.get(key) == "negative" for key in keys - {"n"}):
        del usual["n"]  # Beside "neg" it may well mean neutral.

    # Only beside a -1 is it certain what 0 and 1 mean, and only beside one of them what -1 means.
    numbers = {key for key in keys if NUMBER.fullmatch(key) and known.get(key) != DROP}
    is_signed = "-1" in numbers and len(numbers) > 1 and numbers.issubset(_SIGNED)
    classes_count_from_zero = given.get("0") not in (None, "neutral", DROP)
    if is_signed and numbers.issubset(rest) and not classes_count_from_zero:
        usual |= {key: _SIGNED[key] for key in numbers}
    elif classes_count_from_zero:
        usual["-1"] = None  # Hugging Face writes this for a row without a label.
    return usual


def _slips(unknown: set[str], rows: Counter[str]) -> set[str]:
    """Those of the unknown labels that are rare, if all of them together are still few."""
    total = sum(count for key, count in rows.items() if not is_missing(key))
    rare = {key for key in unknown if rows[key] == 1 or rows[key] < _SHARE_OF_ONE_SLIP * total}
    return rare if sum(rows[key] for key in rare) <= _SHARE_OF_ALL_SLIPS * total else set()


def _combinations(keys: set[str], spellings: dict[str, str]) -> set[str]:
    """The keys that list several labels, as `joy;love` does. `very_good` is one label."""
    found = set()
    for key in keys:
        parts = [part for part in _JOINER.split(key) if part]
        are_labels = [part in spellings for part in parts]
        is_list = _PLAIN_LIST.search(spellings[key]) or _LIST_OF_SEVERAL.search(key)
        is_phrase = any(mark in key for mark in "_/&")
        has_labels = all(are_labels) or (any(are_labels) and not is_phrase)
        if is_list or (len(parts) > 1 and has_labels):
            found.add(key)
    return found


def _given_meanings(options: ReadOptions, allowed: dict[str, str]) -> dict[str, str]:
    """The class that --stars and --label-map give to each key."""
    given = {}
    if options.stars:
        given = {str(count): name for count, name in enumerate(_STARS[options.stars], 1)}
    for value, name in options.label_map.items():
        key = fold(name)
        if not key:
            raise SnasaError(f"--label-map gives {value!r} no class. Name one, or write {DROP}.")
        if key not in allowed:
            check_spelling(name, f"--label-map gives {value!r}", [*allowed.values()] or SENTIMENTS)
        given[fold(value)] = DROP if key == DROP else allowed.get(key, class_named(name))
    return given


def check_spelling(name: str, giver: str, classes: Iterable[str]) -> None:
    """Refuse a class in an option that looks like a misspelling of one of the `classes`."""
    close = likely_meant(fold(name), classes)
    if close and fold(close) != fold(name) and not sentiment_of(name):
        raise SnasaError(
            f"{giver} the class {name.strip()!r}. Did you mean {close}? "
            "If it is a class of your own, list it in --classes."
        )
