"""Which column holds the text, the label, the id, the time and the language."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from functools import lru_cache

from snasa_core.base.errors import SnasaError
from snasa_core.readers.labels import fold, is_code, is_missing, is_sentiment, is_yes_or_no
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
_PARTS = {
    "text": {"text", "texto", "tweet", "review", "sentence", "comment", "content"},
    "label": {"label", "sentiment", "polarity"},
}
_ABOUT_A_COLUMN = {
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


@dataclass(frozen=True)
class Request:
    """A file, and what is wanted of it."""

    source: Source
    labels: bool = True
    strict_columns: bool = True
    # False for a file that holds only ids and labels.
    texts: bool = True

    @property
    def options(self) -> ReadOptions:
        return self.source.options

    @property
    def main_role(self) -> str:
        return "text" if self.texts else "label"

    def named(self, role: str) -> str | None:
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
    return {
        role
        for role, groups in _GROUPS.items()
        if any(keys & group for group in [*groups, {key(n) for n in _as_named(role, request)}])
    }


def find_columns(sample: Sample, request: Request, headerless: bool = False) -> dict[str, str]:
    """Role -> column: as the user named it, else by its usual name, else by what it holds."""
    columns: dict[str, str] = {}
    unnamed = []
    for role in _USUAL:
        name = request.named(role)
        if name is not None and (found := _look_up(name, sample, role == "text")):
            columns[role] = found
        elif name != "none":
            unnamed.append(role)
            needed = request.labels or role not in ("label", "time")
            if name is not None and request.strict_columns and needed:
                raise SnasaError(
                    f"has no column {name!r} for --{role}-column. Its columns: {_list(sample)}."
                )
    if not request.options.lang:
        unnamed.remove("lang")
    if not request.texts:
        unnamed.remove("text")

    if request.texts and len(sample) == 1 and not columns and not roles_named(sample, request):
        columns["text"] = next(iter(sample))

    for search in (_by_name, _by_content):
        for role in ("label", "id", "time", "lang", "text"):
            if role not in unnamed or role in columns:
                continue
            taken = {part for name in columns.values() for part in parts_of(name, sample)}
            free = {name: cells for name, cells in sample.items() if name not in taken}
            names = search(role, free, request, headerless)
            if len(names) == 1:
                columns[role] = names[0]
            elif names and (role == "text" or (role == "label" and request.labels)):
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
    return [
        name
        for name in _holding_only(lambda value: is_code(value) or is_yes_or_no(value), sample)
        if 1 < len(set(sample[name])) < max(len(sample[name]), 4)
    ]


def mostly(test: Callable[[str], object], cells: Iterable[str | None]) -> bool:
    """Whether more than half of the cells that hold something pass the test."""
    values = [cell for cell in cells if cell]
    verdicts = {v: bool(test(v)) for v in set(values) if len(v) > 12 or not is_missing(v)}
    votes = [verdicts[value] for value in values if value in verdicts]
    return 2 * sum(votes) > len(votes)


def is_label(value: str) -> bool:
    return len(value) < 40 and (is_sentiment(value) or is_code(value))


def parts_of(column: str, names: Container[str]) -> list[str]:
    """The columns behind a name: `title+body` joins two, unless one is really called that."""
    return [column] if column in names else column.split("+")


def _holding_only(test: Callable[[str], bool], sample: Sample) -> list[str]:
    def fits(cells: list[str | None]) -> bool:
        values = {cell for cell in set(cells) if cell and (len(cell) > 12 or not is_missing(cell))}
        return bool(values) and all(len(value) < 40 and test(value) for value in values)

    return [name for name, cells in sample.items() if not _words(name) & _NO_LABELS and fits(cells)]


def _look_up(name: str, sample: Sample, joinable: bool) -> str | None:
    if name in sample:
        return name
    if found := next((column for column in sample if key(column) == key(name)), None):
        return found
    parts = [_look_up(part, sample, False) for part in name.split("+")] if joinable else [None]
    return "+".join(map(str, parts)) if all(parts) else None


def _by_name(role: str, free: Sample, request: Request, headerless: bool) -> list[str]:
    groups = _GROUPS[role]
    if role == "label" and request.options.stars:
        groups = [set(_RATINGS.split()), {"score", "overall"}, *groups]
    for group in groups:
        if names := [name for name in free if key(name) in group]:
            return names
    # In review.stars the last part says what it is. A user.id, though, is not the row's id.
    for group in groups if role in _PARTS else []:
        if names := [name for name in free if key(name.rpartition(".")[2]) in group]:
            return names
    words = {name: _words(name) for name in free}
    parts = _PARTS.get(role, set())
    return [name for name in free if words[name] & parts and not words[name] & _ABOUT_A_COLUMN]


def _by_content(role: str, free: Sample, request: Request, headerless: bool) -> list[str]:
    def having(test: Callable[[str], object]) -> list[str]:
        return [name for name, cells in free.items() if mostly(test, cells)]

    def repeats(name: str) -> bool:
        return len(set(free[name])) < len(free[name])

    wordy = having(_LETTER.search) if role in ("label", "text") else []
    spaced = [name for name in wordy if mostly(_SPACED.search, free[name])]
    if role == "text":
        # Under a header, a column of single words is more likely names or places than texts.
        lone = [name for name in free if len(free) == 1 and not mostly(_DIGITS.match, free[name])]
        return spaced or (wordy or lone if headerless else [])
    if role == "id" and headerless:
        return [name for name in having(_DIGITS.match) if name == "1"]
    if role != "label":
        return []

    named = {fold(name) for name in [*request.options.label_map, *request.options.classes]}
    labels = having(lambda value: len(value) < 40 and (is_sentiment(value) or fold(value) in named))
    if not headerless:
        mapped = set(map(fold, request.options.label_map))
        labels = [name for name in labels if name in wordy]
        return labels or _holding_only(lambda value: fold(value) in mapped, free)
    if labels:
        return labels
    if codes := [name for name in having(is_code) if repeats(name) or len(free[name]) < 4]:
        return codes
    doubtful = [name for name in wordy if name not in spaced and (spaced or repeats(name))]
    if doubtful and len(free) > 1 and request.labels and not request.source.labels:
        raise SnasaError(
            f"has no header, and column {doubtful[0]} may or may not hold labels. "
            f"Pass --label-column {doubtful[0]} or --label-column none."
        )
    return []


def _as_named(role: str, request: Request) -> list[str]:
    name = request.named(role) or "none"
    # A number is a position in a table without a header.
    return [] if name == "none" or name.isdecimal() else [name, *name.split("+")]


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def _list(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in list(names)[:30])
