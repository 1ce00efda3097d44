"""Class names, and what the labels in a file mean."""

import math
import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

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
_LISTED = 8


def ordered(labels: Iterable[str]) -> list[str]:
    """The distinct classes: sentiments from worst to best, then the others alphabetically."""
    rank = {name: position for position, name in enumerate(SENTIMENTS)}
    return sorted(set(labels), key=lambda name: (rank.get(name, len(rank)), name.casefold(), name))


def fold(value: str) -> str:
    """One spelling for a label, whatever its case and spacing. 1, +1 and 1.0 are one number."""
    value = _bare(unicodedata.normalize("NFKC", value)).replace("−", "-").strip("\"'").lower()
    value = value.removeprefix("__label__").removesuffix(".")
    if _NUMBER.fullmatch(value):
        return f"{float(value.replace(',', '.')) + 0:.9g}"
    return re.sub(r"(?<=\w)(\s+|-)(?=\w)", "_", value)


def is_sentiment(value: str) -> bool:
    return fold(value) in _WORDS


def is_missing(value: str) -> bool:
    return fold(value) in _MISSING


def is_code(value: str) -> bool:
    """Whether a value is a whole number small enough to stand for a class."""
    return _NUMBER.fullmatch(key := fold(value)) is not None and float(key) in range(-2, 6)


def is_yes_or_no(value: str) -> bool:
    return fold(value) in ("true", "false", "yes", "no")


def meanings(examples: Mapping[str, str], options: ReadOptions) -> dict[str, str | None]:
    """The class of each label in `examples` (label -> where it occurs), or DROP, or None.

    What is settled for some of a file's labels is never changed by more of them, only refused.
    """
    allowed = {fold(name): _class(name) for name in options.classes}
    named = allowed | _named(options, allowed)
    # Reversed, so that a label keeps the spelling it had first.
    shown = {fold(value): (_bare(value), where) for value, where in reversed([*examples.items()])}
    if options.stars:
        ratings = filter(None, map(_RATING.fullmatch, shown))
        named = {rating[0]: named[rating[1]] for rating in ratings} | named
    rest = shown.keys() - named.keys() - _MISSING

    known = named | {key: _WORDS[key] for key in rest & _WORDS.keys()}
    if "n" in rest and any(known.get(key) == "negative" for key in shown.keys() - {"n"}):
        del known["n"]  # Beside "neg" it may well mean neutral.
    numbers = {key for key in shown if _NUMBER.fullmatch(key) and known.get(key) != DROP}
    if "-1" in numbers and numbers <= rest & _SIGNED.keys():
        known |= {key: _SIGNED[key] for key in numbers}

    unknown = rest - known.keys()
    own_set = (
        not allowed
        and len(unknown) <= MAX_CLASSES
        and all(_CLASS_NAME.fullmatch(key) and key != DROP for key in unknown)
        and not any(name in SENTIMENTS for name in known.values())
    )
    if own_set:
        targets = {fold(name): name for name in named.values()}
        known |= {key: targets.get(key, shown[key][0]) for key in unknown}
    elif allowed:
        fine = {*allowed.values(), DROP}
        if outside := {key for key in shown if key in unknown or known.get(key, DROP) not in fine}:
            raise _unexpected(outside, shown, ordered(allowed.values()))
    elif unknown:
        raise _unknown(unknown, shown, bool(options.stars))
    return {value: known.get(fold(value)) for value in examples}


def _bare(value: str) -> str:
    """A label without the list that annotation tools put around it."""
    match = _LIST_OF_ONE.fullmatch(value.strip())
    return (match[2] if match else value).strip()


def _close(key: str, classes: Iterable[str]) -> str | None:
    """The class that a folded label looks like a misspelling of. non_negative is not one."""
    names = {fold(name): name for name in classes}
    return next((names[match] for match in get_close_matches(key, names, 1, 0.82)), None)


def _class(name: str) -> str:
    """A class as the user typed it. Here a single letter is their own name, not a sentiment."""
    return _WORDS.get(fold(name), name.strip()) if len(fold(name)) > 1 else name.strip()


def _named(options: ReadOptions, allowed: dict[str, str]) -> dict[str, str]:
    named = {}
    if options.stars:
        named = {str(count): name for count, name in enumerate(_STARS[options.stars], 1)}
    for value, name in options.label_map.items():
        if not (key := fold(name)):
            raise SnasaError(f"--label-map gives {value!r} no class. Name one, or write {DROP}.")
        if key not in allowed and key not in _WORDS:
            _check_target(value, name.strip(), [*allowed.values()] or SENTIMENTS)
        named[fold(value)] = DROP if key == DROP else allowed.get(key, _class(name))
    return named


def _check_target(value: str, name: str, classes: Iterable[str]) -> None:
    if name == _PLACEHOLDER:
        raise SnasaError(
            f"--label-map gives {value!r} the placeholder {name}. "
            f"Did you mean one of {', '.join(classes)}, or {DROP}?"
        )
    if close := _close(fold(name), classes):
        raise SnasaError(
            f"--label-map gives {value!r} the class {name!r}. Did you mean {close}? "
            "If it is a class of your own, list it in --classes."
        )


def _unexpected(
    keys: set[str], shown: dict[str, tuple[str, str]], classes: list[str]
) -> SnasaError:
    wider = shlex.quote(",".join([*classes, *(shown[key][0][:40] for key in _first(keys))]))
    return SnasaError(
        f"has labels outside the expected classes ({', '.join(classes)}):{_listing(keys, shown)}"
        f"Say what they mean with --label-map {_template(keys, shown, classes)} (after each = goes "
        f"an expected class, or {DROP} to leave those rows out). If they are new classes, pass "
        f"--classes {wider}."
    )


def _unknown(keys: set[str], shown: dict[str, tuple[str, str]], stars: bool) -> SnasaError:
    listing, template = _listing(keys, shown), _template(keys, shown, SENTIMENTS)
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
    return sorted(keys, key=lambda k: (float(k) if _NUMBER.fullmatch(k) else math.inf, k))[:_LISTED]


def _listing(keys: set[str], shown: dict[str, tuple[str, str]]) -> str:
    lines = [f"  {shown[key][0][:40]!r}, as on {shown[key][1]}" for key in _first(keys)]
    return "\n".join(["", *lines, *["  ..."] * (len(keys) > _LISTED), ""])


def _template(keys: set[str], shown: dict[str, tuple[str, str]], classes: Iterable[str]) -> str:
    pairs = (f"{shown[key][0][:40]}={_close(key, classes) or _PLACEHOLDER}" for key in _first(keys))
    return shlex.quote(",".join(pairs))
