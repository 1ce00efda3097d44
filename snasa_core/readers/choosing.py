"""Work out which column of a file has each role: text, label, id, time and language.

The user's options decide first, then the columns' names where their cells bear them out, and last
what a sample of the cells looks like. Where texts or labels could be in several columns, the user
is asked.
"""

import re
import shlex
from collections.abc import Container, Iterable, Sequence
from functools import partial

from snasa_core.base.errors import SnasaError
from snasa_core.readers.cells import mostly
from snasa_core.readers.columns import (
    GROUPS,
    Request,
    key,
    named_like,
    parts_of,
    roles_named,
    time_columns,
)
from snasa_core.readers.label_choice import judged_labels, labels_by_content, labels_by_name
from snasa_core.readers.records import NoPosts, Sample
from snasa_core.readers.text_choice import texts_by_content, texts_by_name

LABELS_ALONE = (
    "holds labels but no texts. Pass the file of texts instead, and this one with --labels."
)
_DIGITS = re.compile(r"\s*+\d[\d.,]*+([eE]\+\d+)?\s*+")


def find_columns(
    sample: Sample, request: Request, headerless: bool = False, judged: Sequence[str] = ()
) -> dict[str, str]:
    """The column of each role. The `judged` ones hold annotators' answers, and outrank a label."""
    columns: dict[str, str] = {}
    answers = {name: sample[name] for name in judged}
    _assign(columns, "label", judged_labels(answers, request), request)
    columns |= _chosen_columns(sample, request, settled=columns)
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
            if role not in columns:
                taken = {part for name in columns.values() for part in parts_of(name, sample)}
                free = {name: cells for name, cells in sample.items() if name not in taken}
                _assign(columns, role, search(role, free, request), request)
    if request.texts and "text" not in columns:
        others = sample.keys() - {columns.get("label"), columns.get("id")}
        if request.labels and "label" in columns and not others:
            raise NoPosts(LABELS_ALONE)
        raise NoPosts(
            f"has no column of texts that is recognized. Its columns: {_list(sample)}. "
            "Name one with --text-column."
        )
    if "time" in wanted and (time := _time_beside(columns.get("text", ""), sample)):
        columns.setdefault("time", time)
    return {role: columns[role] for role in GROUPS if role in columns}


def _assign(columns: dict[str, str], role: str, names: list[str], request: Request) -> None:
    """Give the role to the only candidate. With several, ask if the role matters enough."""
    must_be_certain = role == "text" or (role == "label" and request.wants_own_labels)
    if len(names) == 1:
        columns[role] = names[0]
    elif names and must_be_certain:
        choices = " or ".join(f"--{role}-column {shlex.quote(name)}" for name in names[:5])
        raise SnasaError(
            f"has several columns that could hold the {role}: {_list(names)}. Choose one: {choices}"
        )


def _by_name(role: str, free: Sample, request: Request) -> list[str]:
    if role == "text":
        return texts_by_name(free, request)
    if role == "label":
        return labels_by_name(free, request)
    return next(filter(None, named_like(role, free, request)), [])


def _by_content(role: str, free: Sample, request: Request, headerless: bool) -> list[str]:
    if role == "text":
        return texts_by_content(free, headerless)
    if role == "label":
        return labels_by_content(free, request, headerless)
    # Only the first column may be taken for ids.
    if role == "id" and headerless and mostly(_DIGITS.fullmatch, free.get("1", [])):
        return ["1"]
    return []


def _time_beside(text_column: str, names: Iterable[str]) -> str | None:
    """The time in the object that has the text: `record.createdAt` for `record.text`."""
    parent, dot, _ = text_column.rpartition(".")
    prefix = parent + dot
    fields = [name.removeprefix(prefix) for name in names if dot and name.startswith(prefix)]
    return next((prefix + field for field in time_columns(fields)), None)


def _is_wanted(role: str, request: Request) -> bool:
    if role == "lang":
        return bool(request.options.lang)
    if role == "text" and not request.texts:
        return False
    return request.named(role) != "none"


def _chosen_columns(sample: Sample, request: Request, settled: Container[str]) -> dict[str, str]:
    """The columns that the user's options name, by role."""
    columns = {}
    for role in GROUPS:
        name = request.named(role)
        if name is None or role in settled:
            continue
        found = _look_up(name, sample, joinable=role in ("text", "label"))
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


def _list(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in list(names)[:30])
