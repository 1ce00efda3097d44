"""The refusal of a file with labels of uncertain meaning.

Each option that it suggests is complete, so that it settles the matter when it is pasted.
"""

import shlex
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from snasa_core.base.errors import SnasaError
from snasa_core.readers.labels import (
    DROP,
    NUMBER,
    SENTIMENTS,
    THREE_CLASSES,
    fold,
    ordered,
    sentiment_of,
)
from snasa_core.readers.limits import MAX_CLASSES, MAX_LABEL_CHARS
from snasa_core.readers.options import ReadOptions
from snasa_core.readers.records import UNCALCULATED

_LISTED = 12  # labels in one message
# These are the classes of so many numbers that run from worst to best.
_SCALES = {
    2: ["negative", "positive"],
    3: THREE_CLASSES,
    4: [name for name in SENTIMENTS if name != "neutral"],
    5: list(SENTIMENTS),
}


class UnknownLabel(NamedTuple):
    key: str
    spelling: str  # as the file first has it
    where: str
    rows: int  # 0 if they were not counted
    is_slip: bool  # Its rows will be rejected, so no option needs to name it.


def refusal(
    labels: list[UnknownLabel], several: set[str], classes: set[str], options: ReadOptions
) -> SnasaError:
    """`several` has the keys that list more than one label, and `classes` those that were found."""
    labels = sorted(labels, key=lambda label: (-label.rows, label.key))
    common = [label for label in labels if not label.is_slip]
    if any(label.spelling == UNCALCULATED for label in common):
        return SnasaError(
            "has formulas for labels, and no results are stored for them. "
            "Open it in a spreadsheet program and save it again."
        )
    if several:
        listing = _listing([label for label in labels if label.key in several])
        return SnasaError(
            f"gives several labels to one post, which is not supported:{listing}"
            "Keep one label for each post, or read the posts alone with --label-column none."
        )
    if len(common) > MAX_CLASSES:
        return SnasaError(
            f"has more than {MAX_CLASSES} different labels:{_listing(labels)}Name the right "
            "column with --label-column, or read the posts alone with --label-column none."
        )

    fault = "labels that are not recognized"
    advice = _advice_on_words(common, classes, options)
    if options.stars:
        fault = "labels that --stars cannot read as 1 to 5 whole stars"
    elif all(NUMBER.fullmatch(label.key) for label in common):
        fault = "numbers for labels, which mean different things in different corpora"
        if not classes:
            advice = _advice_on_numbers(common, options) or advice
    elif options.classes:
        fault = f"labels outside the expected classes ({', '.join(ordered(options.classes))})"
    return SnasaError(f"has {fault}:{_listing(labels)}" + "\n".join(advice))


def likely_meant(key: str, classes: Iterable[str]) -> str | None:
    """The class that a folded label looks like a misspelling of. non_negative is not one."""
    names = {fold(name): name for name in classes}
    matches = get_close_matches(key, names, n=1, cutoff=0.82)
    return names[matches[0]] if matches else None


def map_option(pairs: dict[str, str], options: ReadOptions) -> str:
    """A --label-map that keeps what the options already say, since it takes their place."""
    listed = ",".join(f"{label}={name}" for label, name in (options.label_map | pairs).items())
    stars = f"--stars {options.stars} " if options.stars else ""
    return f"{stars}--label-map {shlex.quote(listed)}"


def _advice_on_numbers(labels: list[UnknownLabel], options: ReadOptions) -> list[str]:
    keys = sorted((label.key for label in labels), key=float)
    if keys == ["-1"]:
        return [
            "If -1 means that a post has no label, pass --label-column none",
            f"If it means negative, pass {map_option({'-1': 'negative'}, options)}",
        ]
    advice = []
    # Without a 5 they may be classes that count from 1, all of which --stars would misread.
    if "5" in keys and set(keys) <= set("12345"):
        advice.append("If they are ratings of 1 to 5 stars, pass --stars 3-class")
    # A -1 beside 0, 1 and 2 marks the rows without a label.
    counted = keys[1:] if keys[:4] == ["-1", "0", "1", "2"] else keys
    scale = _SCALES.get(len(counted), [])
    if scale and set(scale).issubset(options.classes or scale):
        option = map_option(dict(zip(counted, scale, strict=True)), options)
        advice.append(f"If the examples show that they run from worst to best, pass {option}")
        advice.append(f"If not, write the right class, or {DROP}, after each = of that option.")
    return advice


def _advice_on_words(
    labels: list[UnknownLabel], classes: set[str], options: ReadOptions
) -> list[str]:
    expected = options.classes or SENTIMENTS
    pairs = {label.spelling: likely_meant(label.key, expected) or DROP for label in labels}
    advice = [
        f"Say what they mean, with a class or {DROP} (which leaves the rows out) after each =, "
        f"as in {map_option(pairs, options)}"
    ]
    would_drop_every_row = not classes and set(pairs.values()) == {DROP}
    if would_drop_every_row:
        advice = ["Say what they mean with --label-map, as pairs of label=class between commas."]
    own = [(len(label.key) > 1 and sentiment_of(label.key)) or label.spelling for label in labels]
    if not any("," in name for name in own):
        wider = ",".join(dict.fromkeys([*ordered([*options.classes, *classes]), *own]))
        advice.append(f"If they are classes of their own, pass --classes {shlex.quote(wider)}")
    return advice


def _listing(labels: list[UnknownLabel]) -> str:
    lines = []
    for label in labels[:_LISTED]:
        count = f" ({label.rows:,} {'row' if label.rows == 1 else 'rows'})" if label.rows else ""
        lines.append(f"  {label.spelling[:MAX_LABEL_CHARS]!r}{count}, as on {label.where}")
    if len(labels) > _LISTED:
        lines.append(f"  and {len(labels) - _LISTED:,} more")
    return "\n".join(["", *lines, ""])
