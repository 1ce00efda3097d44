"""The names of classes, and which class each label in a file stands for.

A label is what a file says, such as `POS`, `1` or `4 stars`. Labels are compared by their key,
which `fold` gives. One whose meaning is uncertain is refused, with the option that would settle it.
"""

import math
import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import NamedTuple

from snasa_core.base.errors import SnasaError
from snasa_core.readers.limits import MAX_CLASSES
from snasa_core.readers.options import ReadOptions, Stars

SENTIMENTS = ("very_negative", "negative", "neutral", "positive", "very_positive")
DROP = "drop"

_SPELLINGS = {
    "very_negative": "very_neg strongly_negative extremely_negative n+ muy_negativo muy_negativa",
    "negative": "neg n -ve negativo negativa nakaratmak नकारात्मक ప్రతికూల ప్రతికూలం",
    "neutral": "neu neut ntl neutro neutra tatasth तटस्थ తటస్థ తటస్థం",
    "positive": "pos p +ve positivo positiva sakaratmak सकारात्मक సానుకూల సానుకూలం",
    "very_positive": "very_pos strongly_positive extremely_positive p+ muy_positivo muy_positiva",
}
_WORDS = {word: name for name, words in _SPELLINGS.items() for word in [name, *words.split()]}
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "-", "?", "unlabelled", "unlabeled"}
_SIGNED = {"-1": "negative", "0": "neutral", "1": "positive"}
_STARS: dict[Stars, tuple[str, ...]] = {
    "2-class": ("negative", "negative", DROP, "positive", "positive"),
    "3-class": ("negative", "negative", "neutral", "positive", "positive"),
    "4-class": ("very_negative", "negative", DROP, "positive", "very_positive"),
    "5-class": SENTIMENTS,
}
_NUMBER = re.compile(r"[+-]?\d{1,9}([.,]\d{1,20})?(e[+-]\d\d)?")
_CLASS_NAME = re.compile(r"(?!\[)(?=.*[^\W\d]).{1,40}")
_LIST_OF_ONE = re.compile(r"""\[\s*(["']?)([^"',]*)\1\s*\]""")
# A rating in words, as `fold` spells it: 5.0 out of 5 stars, 4/5, 1 star.
_RATING = re.compile(
    r"(?:rated_)?([1-5])(?:[.,]0)?(?:(?:_out_of_|_of_|_de_| ?/ ?)5(?:[.,]0)?)?"
    r"(?:_?stars?|_estrellas?| ?★)?"
)
THREE_CLASSES = ["negative", "neutral", "positive"]
_PLACEHOLDER = "CLASS"
_LISTED = 8  # labels in one error message


class _Example(NamedTuple):
    """A label as the file first spelled it, and where it occurs."""

    spelling: str
    where: str


def ordered(labels: Iterable[str]) -> list[str]:
    """The distinct classes: sentiments from worst to best, then the others alphabetically."""
    rank = {name: position for position, name in enumerate(SENTIMENTS)}
    return sorted(set(labels), key=lambda name: (rank.get(name, len(rank)), name.casefold(), name))


def fold(value: str) -> str:
    """One spelling for a label, whatever its case and spacing. 1, +1 and 1.0 are one number."""
    value = _bare(unicodedata.normalize("NFKC", value)).replace("−", "-").strip("\"'").lower()
    value = value.removeprefix("__label__").removesuffix(".")
    if _NUMBER.fullmatch(value):
        number = float(value.replace(",", "."))
        return "0" if number == 0 else f"{number:.9g}"  # Otherwise -0 would keep its sign.
    return re.sub(r"(?<=\w)(\s+|-)(?=\w)", "_", value)


def is_sentiment(value: str) -> bool:
    return fold(value) in _WORDS


def is_missing(value: str) -> bool:
    return fold(value) in _MISSING


def is_code(value: str) -> bool:
    """Whether a value is a whole number small enough to stand for a class."""
    key = fold(value)
    return _NUMBER.fullmatch(key) is not None and float(key) in range(-2, 6)


def is_yes_or_no(value: str) -> bool:
    return fold(value) in ("true", "false", "yes", "no")


def mentioned_labels(options: ReadOptions) -> set[str]:
    """The keys of the labels that the user's label map and list of classes mention."""
    return {fold(label) for label in [*options.label_map, *options.classes]}


def meanings(examples: Mapping[str, str], options: ReadOptions) -> dict[str, str | None]:
    """The class of each label: a name, DROP, or None for a label that means "missing".

    `examples` says where each label occurs, for error messages. What is settled for some of a
    file's labels is never changed by more of them, only refused.
    """
    found: dict[str, _Example] = {}
    for label, where in examples.items():
        found.setdefault(fold(label), _Example(_bare(label), where))

    allowed = {fold(name): _class(name) for name in options.classes}
    given = allowed | _given_meanings(options, allowed)
    if options.stars:
        ratings = filter(None, map(_RATING.fullmatch, found))
        given = {rating[0]: given[rating[1]] for rating in ratings} | given
    known = given | _usual_meanings(set(found), given)
    unknown = found.keys() - known.keys() - _MISSING

    if allowed:
        fine = {*allowed.values(), DROP}
        outside = unknown | {key for key in found if key in known and known[key] not in fine}
        if outside:
            raise _outside_error(outside, found, ordered(allowed.values()))
    elif _are_own_classes(unknown, known):
        targets = {fold(name): name for name in given.values()}
        known |= {key: targets.get(key, found[key].spelling) for key in unknown}
    elif unknown:
        raise _unknown_error(unknown, found, bool(options.stars))
    return {label: known.get(fold(label)) for label in examples}


def _usual_meanings(keys: set[str], given: dict[str, str]) -> dict[str, str]:
    """The classes of those labels that are not `given`, and that everybody uses in one way."""
    rest = keys - given.keys()
    usual = {key: _WORDS[key] for key in rest if key in _WORDS}
    known = given | usual
    if "n" in usual and any(known.get(key) == "negative" for key in keys - {"n"}):
        del usual["n"]  # Beside "neg" it may well mean neutral.
    # Only beside a -1 is it certain what 0 and 1 mean.
    numbers = {key for key in keys if _NUMBER.fullmatch(key) and known.get(key) != DROP}
    if "-1" in numbers and numbers.issubset(rest) and numbers.issubset(_SIGNED):
        usual |= {key: _SIGNED[key] for key in numbers}
    return usual


def _are_own_classes(unknown: set[str], known: dict[str, str]) -> bool:
    """Whether unknown labels are classes like joy and anger. Beside sentiments, they are slips."""
    return (
        len(unknown) <= MAX_CLASSES
        and all(_CLASS_NAME.fullmatch(key) and key != DROP for key in unknown)
        and not any(name in SENTIMENTS for name in known.values())
    )


def _bare(value: str) -> str:
    """A label without the list that annotation tools put around it."""
    match = _LIST_OF_ONE.fullmatch(value.strip())
    return (match[2] if match else value).strip()


def _likely_meant(key: str, classes: Iterable[str]) -> str | None:
    """The class that a folded label looks like a misspelling of. non_negative is not one."""
    names = {fold(name): name for name in classes}
    matches = get_close_matches(key, names, n=1, cutoff=0.82)
    return names[matches[0]] if matches else None


def _class(name: str) -> str:
    """A class as the user typed it. Here a single letter is their own name, not a sentiment."""
    return _WORDS.get(fold(name), name.strip()) if len(fold(name)) > 1 else name.strip()


def _given_meanings(options: ReadOptions, allowed: dict[str, str]) -> dict[str, str]:
    """The class that --stars and --label-map give to each key."""
    given = {}
    if options.stars:
        given = {str(count): name for count, name in enumerate(_STARS[options.stars], 1)}
    for value, name in options.label_map.items():
        key = fold(name)
        if not key:
            raise SnasaError(f"--label-map gives {value!r} no class. Name one, or write {DROP}.")
        if key not in allowed and key not in _WORDS:
            _check_target(value, name.strip(), [*allowed.values()] or SENTIMENTS)
        given[fold(value)] = DROP if key == DROP else allowed.get(key, _class(name))
    return given


def _check_target(value: str, name: str, classes: Iterable[str]) -> None:
    if name == _PLACEHOLDER:
        raise SnasaError(
            f"--label-map gives {value!r} the placeholder {name}. "
            f"Did you mean one of {', '.join(classes)}, or {DROP}?"
        )
    if close := _likely_meant(fold(name), classes):
        raise SnasaError(
            f"--label-map gives {value!r} the class {name!r}. Did you mean {close}? "
            "If it is a class of your own, list it in --classes."
        )


def _outside_error(keys: set[str], found: dict[str, _Example], classes: list[str]) -> SnasaError:
    new_classes = [found[key].spelling[:40] for key in _first(keys)]
    wider = shlex.quote(",".join([*classes, *new_classes]))
    return SnasaError(
        f"has labels outside the expected classes ({', '.join(classes)}):{_listing(keys, found)}"
        f"Say what they mean with --label-map {_template(keys, found, classes)} (after each = goes "
        f"an expected class, or {DROP} to leave those rows out). If they are new classes, pass "
        f"--classes {wider}."
    )


def _unknown_error(keys: set[str], found: dict[str, _Example], stars: bool) -> SnasaError:
    listing = _listing(keys, found)
    template = _template(keys, found, SENTIMENTS)
    if stars:
        return SnasaError(
            f"has labels that --stars cannot read as 1 to 5 whole stars:{listing}Say what they "
            f"mean with --label-map {template} (CLASS may be {DROP}), or name the column of "
            "ratings with --label-column."
        )
    if len(keys) > MAX_CLASSES:
        return SnasaError(
            f"has more than {MAX_CLASSES} different labels:{listing}"
            "Name the right column with --label-column (or none), or list them in --classes."
        )
    if all(_NUMBER.fullmatch(key) for key in keys):
        hint = " For star ratings: --stars 3-class." if keys <= set("12345") else ""
        return SnasaError(
            f"has numbers for labels, which mean different things in different corpora:{listing}"
            f"Name them with --label-map {template} (CLASS is negative, neutral, positive, "
            f"a name of your own, or {DROP}).{hint}"
        )
    return SnasaError(
        f"has labels that are not recognized:{listing}Say what they mean with --label-map "
        f"{template} (CLASS may be {DROP}), or list all your classes in --classes."
    )


def _first(keys: set[str]) -> list[str]:
    """The keys that an error lists: numbers in their order, then words."""

    def order(key: str) -> tuple[float, str]:
        return float(key) if _NUMBER.fullmatch(key) else math.inf, key

    return sorted(keys, key=order)[:_LISTED]


def _listing(keys: set[str], found: dict[str, _Example]) -> str:
    lines = [f"  {found[key].spelling[:40]!r}, as on {found[key].where}" for key in _first(keys)]
    if len(keys) > _LISTED:
        lines.append("  ...")
    return "\n".join(["", *lines, ""])


def _template(keys: set[str], found: dict[str, _Example], classes: Iterable[str]) -> str:
    """A value for --label-map, for the user to complete."""
    pairs = []
    for key in _first(keys):
        guess = _likely_meant(key, classes) or _PLACEHOLDER
        pairs.append(f"{found[key].spelling[:40]}={guess}")
    return shlex.quote(",".join(pairs))
