"""Which columns could hold a table's labels."""

import re
from collections.abc import Callable, Iterable

from snasa_core.base.errors import SnasaError
from snasa_core.readers.cells import (
    LETTER,
    NUMBER,
    Column,
    are_few_words,
    holding_mostly,
    is_phrase,
    is_value,
    mostly,
    present,
)
from snasa_core.readers.columns import (
    GROUPS,
    METADATA_WORDS,
    Request,
    key,
    named_like,
    words_of,
)
from snasa_core.readers.labels import (
    fold,
    is_code,
    is_missing,
    is_sentiment,
    is_yes_or_no,
    mentioned_labels,
)
from snasa_core.readers.limits import MAX_LABEL_CHARS
from snasa_core.readers.records import Sample

# Columns with these words in their names hold small numbers or flags that are no labels.
_NO_LABELS = {
    "id", "index", "unnamed", "count", "likes", "retweets", "replies", "shares", "votes", "views",
    "truncated", "retweeted", "favorited", "verified", "quote", "sensitive",
}  # fmt: skip
# A column with one of these words in its name holds what a model proposed.
_SUGGESTED = {"suggestion", "suggestions", "suggested"}
# A flag that is the same in every row has one of these sets of values.
_SETTINGS = ({"true"}, {"false"})
_ANNOTATOR = re.compile(r"(annotator|rater|coder|judge|worker)(id)?")
_NUMBERED_ANNOTATOR = re.compile(r"(annotator|annotation|rater|coder|judge|worker)\d+")


def judged_labels(answers: Sample, request: Request) -> list[str]:
    """Of the questions that annotators answered, those that could be the one about the label."""
    wanted = request.named("label")
    if wanted:
        return [name for name in answers if key(wanted) in map(key, name.split("."))]
    by_name = next(filter(None, named_like("label", answers, request)), [])
    return by_name or _holding_known_labels(answers, request) or list(answers)


def labels_by_name(free: Sample, request: Request) -> list[str]:
    """The columns with the best names for labels, and any other that has as good a claim."""
    for group in named_like("label", free, request):
        names = [name for name in group if _may_be_labels(name, free[name])]
        if len(names) == 1:
            return names + _rivals(names[0], free, request)
        if len(names) == 2:
            for numbers, words in (names, names[::-1]):
                if names_beside(numbers, free[numbers], {words: free[words]}):
                    return [numbers]
        if names:
            return names
    return []


def labels_by_content(free: Sample, request: Request, headerless: bool) -> list[str]:
    if headerless:
        return _labels_without_header(free, request)
    names = _labels_under_header(free, request)
    # Columns like rater1 and rater2 are joined, which makes them vote.
    if names and all(_NUMBERED_ANNOTATOR.fullmatch(key(name)) for name in names):
        return ["+".join(names)]
    return names


def _rivals(name: str, free: Sample, request: Request) -> list[str]:
    """The other columns of sentiments, if there is reason to doubt the column of this name."""
    is_known = _holding_known_labels({name: free[name]}, request)
    are_numbers = mostly(NUMBER.fullmatch, free[name])
    may_be_a_topic = key(name) in GROUPS["label"][1] and not is_known and not are_numbers
    # Label Studio's flat exports have an imported label and its correction side by side.
    may_be_imported = "annotation_id" in free
    if not may_be_a_topic and not may_be_imported:
        return []
    return [
        other
        for other in holding_mostly(_is_sentiment, free)
        if other != name and not words_of(other) & (METADATA_WORDS | _SUGGESTED)
    ]


def possible_labels(sample: Sample) -> list[str]:
    """The columns of a few words, of small numbers, or of yes and no, which may be labels."""
    found = [
        name for name in sample if are_few_words(sample[name]) and not words_of(name) & _NO_LABELS
    ]
    for name in _holding_only(lambda value: is_code(value) or is_yes_or_no(value), sample):
        distinct = len(set(sample[name]))
        # Labels repeat, unless the file has only a few rows.
        could_be_classes = distinct < len(sample[name]) or distinct < 4
        if distinct > 1 and could_be_classes and name not in found:
            found.append(name)
    return found


def annotator_column(names: Iterable[str]) -> str | None:
    """The column that says who labelled a row, if there is one."""
    return next((name for name in names if _ANNOTATOR.fullmatch(key(name))), None)


def names_beside(column: str, numbers: Column, others: Sample) -> str | None:
    """The one of the `others` that has a name for each number in a column of labels."""
    if not mostly(NUMBER.fullmatch, numbers):
        return None
    for name, cells in others.items():
        if words_of(name) & (METADATA_WORDS | _SUGGESTED) or not mostly(LETTER.search, cells):
            continue
        written = set(zip(numbers, cells, strict=True))
        pairs = {
            (fold(number), fold(cell))
            for number, cell in written
            if number and cell and not is_missing(number) and not is_missing(cell)
        }
        is_one_to_one = len(pairs) == len(dict(pairs)) == len({cell for _, cell in pairs})
        is_namesake = words_of(name) & (words_of(column) | GROUPS["label"][0])
        are_names = all(len(cell) < MAX_LABEL_CHARS for _, cell in pairs)
        if pairs and is_one_to_one and are_names and (is_namesake or mostly(is_sentiment, cells)):
            return name
    return None


def _may_be_labels(name: str, cells: Column) -> bool:
    """A list of objects is no class, and nor is a setting such as Argilla's `multi_label`."""
    holds_objects = any(cell and cell.startswith("[{") for cell in cells)
    is_setting = len(words_of(name)) > 1 and set(map(fold, present(cells))) in _SETTINGS
    return not holds_objects and not is_setting and not words_of(name) & _SUGGESTED


def _labels_under_header(free: Sample, request: Request) -> list[str]:
    known = _holding_known_labels(free, request)
    worded = [
        name
        for name in known
        if mostly(LETTER.search, free[name]) and _may_be_labels(name, free[name])
    ]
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
    coded = [name for name in holding_mostly(is_code, free) if repeats(name) or len(free[name]) < 4]
    if coded:
        return coded
    # A column of single words may hold classes of the user's own, which must not be lost unnoticed.
    worded = holding_mostly(lambda cell: LETTER.search(cell) and not is_value(cell), free)
    phrased = [name for name in worded if mostly(is_phrase, free[name])]
    doubtful = [name for name in worded if name not in phrased and (phrased or repeats(name))]
    if doubtful and len(free) > 1 and request.wants_own_labels and not request.source.labels:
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

    return holding_mostly(is_known, sample)


def _holding_only(test: Callable[[str], bool], sample: Sample) -> list[str]:
    """The columns that could hold labels, and all of whose values pass the test."""

    def fits(cells: list[str | None]) -> bool:
        values = set(present(cells))
        return bool(values) and all(len(one) < MAX_LABEL_CHARS and test(one) for one in values)

    return [
        name for name, cells in sample.items() if not words_of(name) & _NO_LABELS and fits(cells)
    ]


def _is_sentiment(value: str) -> bool:
    return len(value) < MAX_LABEL_CHARS and is_sentiment(value)
