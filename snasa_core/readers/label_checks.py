"""Errors and notes for a file whose labels may not be in the column where they were looked for."""

import re
import shlex

from snasa_core.base.errors import SnasaError
from snasa_core.readers.cells import NUMBER, is_label, mostly, present
from snasa_core.readers.choosing import LABELS_ALONE
from snasa_core.readers.columns import Request, roles_named
from snasa_core.readers.label_choice import possible_labels
from snasa_core.readers.labels import fold, is_missing, mentioned_labels
from snasa_core.readers.names import sentiment_in
from snasa_core.readers.records import NoPosts, Sample

_ID = re.compile(r"[a-z_-]*\d[\d_-]*", re.I | re.A)


def check_texts(file_format: str, sample: Sample, roles: dict[str, str], request: Request) -> None:
    """Refuse a file whose supposed texts are labels, or the ids beside its labels."""
    names_its_columns = file_format not in ("lines", "label-first", "label-last")
    if names_its_columns and "text" in roles_named([roles["text"]], request):
        return  # The file itself calls them texts.
    texts = [text.strip() for text in sample.get(roles["text"], []) if text and not text.isspace()]
    starts_with_heading = "label" in roles_named(texts[:1], request)
    if starts_with_heading:
        del texts[0]
    if len(texts) < 2 or request.named("text"):
        return
    mentioned = mentioned_labels(request.options)
    all_labels = all(
        is_label(text) or fold(text) in mentioned or is_missing(text) for text in texts
    )
    are_labels = all_labels and not all(map(is_missing, texts))
    are_ids = roles["text"] == "1" and "label" in roles and all(map(_ID.fullmatch, texts))
    if are_labels or are_ids:
        raise NoPosts(LABELS_ALONE)


def mapped_notes(column: str, sample: Sample, request: Request) -> list[str]:
    """A note if the label column was chosen only because the label map fits it.

    The map may be inherited from the corpus, and so may fit by accident.
    """
    is_named = request.named("label") or roles_named([column], request)
    if (
        not request.options.label_map
        or is_named
        or not mostly(NUMBER.fullmatch, sample.get(column, []))
    ):
        return []
    return [
        f"labels are taken from {name!r}, which the label map fits; if it holds something else, "
        "pass --label-column none"
        for name in possible_labels({column: sample[column]})
    ]


def unlabelled_notes(unused: Sample, request: Request) -> list[str]:
    """What to say of a file without a label column. Options that need one get it refused."""
    if request.named("label") == "none":
        return []
    options = request.options
    likely = possible_labels(unused)
    if request.strict_columns and (options.stars or options.label_map):
        option = "--stars" if options.stars else "--label-map"
        advice = f"Leave out {option}, or pass the labels with --labels."
        names = likely or list(unused)[:30]
        if names:
            advice = f"Name one with --label-column: {', '.join(map(shlex.quote, names))}."
        raise SnasaError(f"has no column of labels that {option} fits. {advice}")
    notes = []
    for name in likely:
        values = ", ".join(list(dict.fromkeys(present(unused[name])))[:3])
        notes.append(
            f"read as unlabelled; if {name!r} ({values}) holds the labels, "
            f"pass --label-column {shlex.quote(name)}"
        )
    sentiment, _ = sentiment_in(request.source.path.name)
    if sentiment:
        notes.append(
            f"read as unlabelled; if all its posts are {sentiment}, pass --label {sentiment}"
        )
    return notes
