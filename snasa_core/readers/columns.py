"""Work out which column of a file has each role: text, label, id, time and language.

The user's options decide first, then the columns' names, and last what a sample of their cells
looks like. Where texts or labels could be in several columns, the user is asked.
"""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial

from snasa_core.base.errors import SnasaError
from snasa_core.readers.labels import (
    fold,
    is_code,
    is_missing,
    is_sentiment,
    is_yes_or_no,
    mentioned_labels,
)
from snasa_core.readers.limits import MAX_LABEL_CHARS
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.records import Sample

_RATINGS = "rating ratings stars star starrating estrellas"
# For each role, groups of usual names, best first. Two columns from one group are ambiguous.
_USUAL = {
    "text": [
        "fulltext",
        "text texts texto पाठ टेक्स्ट వచనం",
        "tweettext reviewtext commenttext posttext messagetext reviewbody rawcontent sentimenttext",
        "tweet tweets review reviews sentence sentences comment comments content body message "
        "phrase feedback utterance tuit reseña comentario frase oración mensaje contenido opinión "
        "वाक्य समीक्षा ट्वीट टिप्पणी వాక్యం సమీక్ష",
        "post caption document",
    ],
    "label": [
        "label labels sentiment sentiments polarity sentimentlabel goldlabel etiqueta sentimiento "
        "polaridad लेबल भावना లేబుల్ భావం",
        "class klass clase target emotion",
        _RATINGS,
    ],
    "id": ["idstr", "tweetid statusid postid reviewid commentid sentenceid textid", "id", "uid"],
    "time": [
        "createdat",
        "timestamp datetime createdutc postedat publishedat tweetcreated",
        "date fecha reviewdate दिनांक तारीख తేదీ",
        "time",
    ],
    "lang": ["lang", "language idioma"],
}
# Names like content_hindi or airline_sentiment count when no usual name is present.
_TELLING_WORDS = {
    "text": {"text", "texto", "tweet", "review", "sentence", "comment", "content"},
    "label": {"label", "sentiment", "polarity"},
}
# With one of these words as well, as in review_date, a column only describes the texts or labels.
_METADATA_WORDS = {
    "id", "date", "time", "url", "count", "length", "score", "confidence", "title", "type", "lang",
    "language", "author", "source", "no", "number", "predicted", "rating", "created", "location",
}  # fmt: skip
# Columns with these words in their names hold small numbers or flags that are no labels.
_NO_LABELS = {
    "id", "index", "unnamed", "count", "likes", "retweets", "replies", "shares", "votes", "views",
    "truncated", "retweeted", "favorited", "verified", "quote", "sensitive",
}  # fmt: skip
LABELS_ALONE = (
    "holds labels but no texts. Pass the file of texts instead, and this one with --labels."
)
_LETTER = re.compile(r"[^\W\d_]")
_SPACED = re.compile(r"\S\s+\S")
_DIGITS = re.compile(r"\s*\d[\d.,]*([eE]\+\d+)?\s*$")
# No spelling of a missing value is longer, so longer cells are spared that test.
_LONGEST_MISSING = 12


@dataclass(frozen=True)
class Request:
    """A file, and what is wanted of it."""

    source: Source
    # Whether to interpret labels and times. Scoring a file needs neither.
    labels: bool = True
    # Whether it is an error that an option names a column or sheet which the file lacks.
    strict_columns: bool = True
    # This is False for a file that holds only ids and labels.
    texts: bool = True

    @property
    def options(self) -> ReadOptions:
        return self.source.options

    @property
    def main_role(self) -> str:
        return "text" if self.texts else "label"

    def named(self, role: str) -> str | None:
        """The column that the user chose for a role. "none" means that no column has that role."""
        name = getattr(self.options, f"{role}_column", None)
        return "none" if name and key(name) == "none" else name


@lru_cache(4096)
def key(name: str) -> str:
    """A column name without its case, accents, spacing, or the (2) that marks a repeated name."""
    name = unicodedata.normalize("NFKD", re.sub(r" \(\d+\)$", "", name)).lower()
    return re.sub(r"[\s_.:*#'\"\ufeff\u200b\u0300-\u036f-]", "", name)


_GROUPS = {role: [set(map(key, g.split())) for g in groups] for role, groups in _USUAL.items()}


def roles_named(names: Iterable[str], request: Request) -> set[str]:
    """The roles that these cells would name, taken as a header."""
    keys = {key(name) for name in names if len(name) < 200} - {""}
    roles = set()
    for role, groups in _GROUPS.items():
        chosen = {key(name) for name in _chosen_names(role, request)}
        if any(keys & group for group in [*groups, chosen]):
            roles.add(role)
    return roles


def find_columns(sample: Sample, request: Request, headerless: bool = False) -> dict[str, str]:
    """The column of each role: as the user named it, else by its usual name, else by its cells."""
    columns = _chosen_columns(sample, request)
    only_column_is_text = (
        request.texts and len(sample) == 1 and not columns and not roles_named(sample, request)
    )
    if only_column_is_text:
        columns["text"] = next(iter(sample))

    # Texts come last, because almost any column could pass for them.
    roles = ("label", "id", "time", "lang", "text")
    wanted = [role for role in roles if _is_wanted(role, request)]
    for search in (_by_name, partial(_by_content, headerless=headerless)):
        for role in wanted:
            if role in columns:
                continue
            taken = {part for name in columns.values() for part in parts_of(name, sample)}
            free = {name: cells for name, cells in sample.items() if name not in taken}
            names = search(role, free, request)
            must_be_certain = role == "text" or (role == "label" and request.labels)
            if len(names) == 1:
                columns[role] = names[0]
            elif names and must_be_certain:
                raise SnasaError(
                    f"has several columns that could hold the {role}: {_list(names)}. "
                    f"Choose one with --{role}-column."
                )
    if request.texts and "text" not in columns:
        others = sample.keys() - {columns.get("label"), columns.get("id")}
        if request.labels and "label" in columns and not others:
            raise SnasaError(LABELS_ALONE)
        raise SnasaError(
            f"has no column of texts that is recognized. Its columns: {_list(sample)}. "
            "Name one with --text-column."
        )
    return {role: columns[role] for role in _USUAL if role in columns}


def time_columns(names: Iterable[str]) -> list[str]:
    """The columns with a usual name for times, best first."""
    return [name for group in _GROUPS["time"] for name in names if key(name) in group]


def possible_labels(sample: Sample) -> list[str]:
    """The columns of small numbers, or of yes and no, which may or may not be labels."""
    found = []
    for name in _holding_only(lambda value: is_code(value) or is_yes_or_no(value), sample):
        distinct = len(set(sample[name]))
        # Labels repeat, unless the file has only a few rows.
        could_be_classes = distinct < len(sample[name]) or distinct < 4
        if distinct > 1 and could_be_classes:
            found.append(name)
    return found


def mostly(test: Callable[[str], object], cells: Iterable[str | None]) -> bool:
    """Whether more than half of the cells that hold something pass the test."""
    values = [cell for cell in cells if cell]
    passes = {value: bool(test(value)) for value in set(values) if _is_present(value)}
    results = [passes[value] for value in values if value in passes]
    return results.count(True) > len(results) / 2


def is_label(value: str) -> bool:
    """Whether a cell is a sentiment's name or a small whole number."""
    return len(value) < MAX_LABEL_CHARS and (is_sentiment(value) or is_code(value))


def parts_of(column: str, names: Container[str]) -> list[str]:
    """The columns behind a name: `title+body` joins two, unless one is really called that."""
    return [column] if column in names else column.split("+")


def _is_present(value: str) -> bool:
    return len(value) > _LONGEST_MISSING or not is_missing(value)


def _holding_only(test: Callable[[str], bool], sample: Sample) -> list[str]:
    """The columns that could hold labels, and all of whose values pass the test."""

    def fits(cells: list[str | None]) -> bool:
        values = {cell for cell in set(cells) if cell and _is_present(cell)}
        return bool(values) and all(len(one) < MAX_LABEL_CHARS and test(one) for one in values)

    return [name for name, cells in sample.items() if not _words(name) & _NO_LABELS and fits(cells)]


def _is_wanted(role: str, request: Request) -> bool:
    if role == "lang":
        return bool(request.options.lang)
    if role == "text" and not request.texts:
        return False
    return request.named(role) != "none"


def _chosen_columns(sample: Sample, request: Request) -> dict[str, str]:
    """The columns that the user's options name, by role."""
    columns = {}
    for role in _USUAL:
        name = request.named(role)
        if name is None:
            continue
        found = _look_up(name, sample, joinable=role == "text")
        needed = request.labels or role not in ("label", "time")
        if found:
            columns[role] = found
        elif name != "none" and request.strict_columns and needed:
            raise SnasaError(
                f"has no column {name!r} for --{role}-column. Its columns: {_list(sample)}."
            )
    return columns


def _look_up(name: str, sample: Sample, joinable: bool) -> str | None:
    """A column's name as the file spells it. If `joinable`, it may be like `title+body`."""
    if name in sample:
        return name
    for column in sample:
        if key(column) == key(name):
            return column
    if not joinable:
        return None
    parts = [_look_up(part, sample, joinable=False) for part in name.split("+")]
    return "+".join(map(str, parts)) if all(parts) else None


def _by_name(role: str, free: Sample, request: Request) -> list[str]:
    """Those of the `free` columns whose names suit the role best."""
    groups = _GROUPS[role]
    if role == "label" and request.options.stars:
        groups = [set(_RATINGS.split()), {"score", "overall"}, *groups]
    for group in groups:
        if names := [name for name in free if key(name) in group]:
            return names
    # In review.stars the last part says what it is. A user.id, though, is not the row's id.
    if role not in _TELLING_WORDS:
        return []
    for group in groups:
        if names := [name for name in free if key(name.rpartition(".")[2]) in group]:
            return names
    telling = [name for name in free if _words(name) & _TELLING_WORDS[role]]
    return [name for name in telling if not _words(name) & _METADATA_WORDS]


def _by_content(role: str, free: Sample, request: Request, headerless: bool) -> list[str]:
    """Those of the `free` columns whose cells suit the role."""
    if role == "text":
        return _texts_by_content(free, headerless)
    if role == "label" and headerless:
        return _labels_without_header(free, request)
    if role == "label":
        return _labels_under_header(free, request)
    if role == "id" and headerless:
        # Only the first column may be taken for ids.
        return [name for name in _holding_mostly(_DIGITS.match, free) if name == "1"]
    return []


def _texts_by_content(free: Sample, headerless: bool) -> list[str]:
    worded = _holding_mostly(_LETTER.search, free)
    phrased = [name for name in worded if mostly(_SPACED.search, free[name])]
    # Under a header, a column of single words is more likely names or places than texts.
    if phrased or not headerless:
        return phrased
    if worded or len(free) != 1:
        return worded
    return [name for name in free if not mostly(_DIGITS.match, free[name])]


def _labels_under_header(free: Sample, request: Request) -> list[str]:
    known = _holding_known_labels(free, request)
    worded = [name for name in known if mostly(_LETTER.search, free[name])]
    if worded:
        return worded
    # A column of numbers could be anything, so the label map must fit every one of them.
    mapped = set(map(fold, request.options.label_map))
    return _holding_only(lambda value: fold(value) in mapped, free)


def _labels_without_header(free: Sample, request: Request) -> list[str]:
    def repeats(name: str) -> bool:
        return len(set(free[name])) < len(free[name])

    known = _holding_known_labels(free, request)
    if known:
        return known
    coded = [
        name for name in _holding_mostly(is_code, free) if repeats(name) or len(free[name]) < 4
    ]
    if coded:
        return coded
    # A column of single words may hold classes of the user's own, which must not be lost unnoticed.
    worded = _holding_mostly(_LETTER.search, free)
    phrased = [name for name in worded if mostly(_SPACED.search, free[name])]
    doubtful = [name for name in worded if name not in phrased and (phrased or repeats(name))]
    needs_own_labels = request.labels and not request.source.labels
    if doubtful and len(free) > 1 and needs_own_labels:
        raise SnasaError(
            f"has no header, and column {doubtful[0]} may or may not hold labels. "
            f"Pass --label-column {doubtful[0]} or --label-column none."
        )
    return []


def _holding_known_labels(sample: Sample, request: Request) -> list[str]:
    """The columns that hold mostly sentiments, or labels that the user's options mention."""
    mentioned = mentioned_labels(request.options)

    def is_known(value: str) -> bool:
        return len(value) < MAX_LABEL_CHARS and (is_sentiment(value) or fold(value) in mentioned)

    return _holding_mostly(is_known, sample)


def _holding_mostly(test: Callable[[str], object], sample: Sample) -> list[str]:
    return [name for name, cells in sample.items() if mostly(test, cells)]


def _chosen_names(role: str, request: Request) -> list[str]:
    name = request.named(role) or "none"
    # A number is a position in a table without a header.
    return [] if name == "none" or name.isdecimal() else [name, *name.split("+")]


def _words(name: str) -> set[str]:
    """The words of a name like `review_text` or `reviewText`."""
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def _list(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in list(names)[:30])
