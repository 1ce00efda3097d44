"""What `snasa add` tells the user: how each file was read, where it goes and what it changes."""

import re
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.ingestion import ingest
from snasa_core.data.posts import class_counts, count_conflicting_texts, vote
from snasa_core.data.rejections import RowCounts
from snasa_core.project import Project
from snasa_core.project.config import CorpusConfig
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.reading import Reading
from snasa_core.stages.corpus.inbox import inbox_path
from snasa_core.stages.corpus.intake import open_file

_REASONS_SHOWN = 10
_CHANGES_SHOWN = 50
_FILES_SHOWN = 50
# A file or folder with one of these words in its name is probably an official split.
_OFFICIAL = {"dev", "val", "valid", "test"}


def _posts(reading: Reading, digest: str) -> tuple[pa.Table, list[dict[str, Any]]]:
    """A file's posts and rejected rows. Only the start of each labelled text is kept, to show."""
    tables = []
    rejected = []
    for batch in ingest(reading, "", digest):
        posts = batch["posts"]
        openings = pc.utf8_slice_codeunits(posts["text"], 0, 60)
        shown = pc.if_else(posts["label"].is_valid(), openings, None)
        tables.append(posts.select(["row_key", "text_key", "label"]).append_column("text", shown))
        rejected += batch["rejected"].select(["line", "reason", "dropped"]).to_pylist()
    return pa.concat_tables(tables) if tables else pa.table({}), rejected


def _rejection_lines(rejected: list[dict[str, Any]]) -> list[str]:
    reasons = Counter(row["reason"] for row in rejected)
    first_line = {row["reason"]: row["line"] for row in reversed(rejected)}
    return [
        f"  {count:,} rejected: {reason} (first on line {first_line[reason]})"
        for reason, count in reasons.most_common(_REASONS_SHOWN)
    ]


def understand(
    source: Source, reading: Reading, options: ReadOptions, corpus: CorpusConfig
) -> tuple[pa.Table, list[str]]:
    """Read the whole file, and give its posts and the lines that describe it. It may be refused."""
    posts, rejected = _posts(reading, str(source.path))
    listed = _rejection_lines(rejected)
    if not len(posts):
        raise SnasaError("\n".join([f"{source.path} has no usable rows. Check the file.", *listed]))
    if source.split != "train" and posts["label"].null_count == len(posts):
        raise SnasaError(
            f"{source.path} has no labels, so it cannot be a {source.split} set. Name their column "
            f"with --label-column, or their file with --{source.split}-labels."
        )
    counts = class_counts(posts["label"]) | {"unlabelled": posts["label"].null_count}
    columns = ", ".join(f"{role} = {column}" for role, column in reading.columns.items())
    classes = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
    lines = [
        f"{source.path.name}: {reading.format}; {columns}",
        f"  {len(posts):,} rows: {classes}",
        *listed,
        *(f"  {note}" for note in reading.notes),
    ]
    label_map = ", ".join(f"{label}={name}" for label, name in options.label_map.items())
    meaning = options.stars or label_map
    if meaning and "label" in reading.columns:
        whose = "" if source.options.stars or source.options.label_map else ", as in earlier files"
        lines.append(f"  Labels are read by {meaning}{whose}.")
    faults = [row for row in rejected if not row["dropped"]]
    if RowCounts(len(faults), len(faults) + len(posts)).exceeds(corpus.max_rejected):
        lines.append(f"  A run stops if over {corpus.max_rejected:.0%} of a corpus is unusable.")
    return posts, lines


def placing(name: str, source: Source, file: str, current: set[str]) -> list[str]:
    """Notes on where a file goes, given the files that are `current` in corpus `name`."""
    if file in current:
        return [f"  It is already in the inbox, as {file}."]
    lines = []
    namesakes = [other for other in current if Path(other).name == source.path.name]
    if namesakes:
        flag = [] if source.split == "train" else [f"--{source.split}"]
        arguments = [*flag, str(source.path), "--replace", inbox_path(name, max(namesakes))]
        lines.append(
            "  Added beside an earlier file of that name. To supersede that one: "
            f"snasa add {name} {shlex.join(arguments)}"
        )
    words = [source.path.parent.name, *re.split(r"[\W_]", source.path.name)]
    if source.split == "train" and _OFFICIAL.intersection(words):
        lines.append(
            "  Its rows are split like any others. For an official set, use --dev or --test."
        )
    return lines


def abridged(descriptions: list[list[str]]) -> list[str]:
    """The lines about the first files. A folder may have a file for each of thousands of posts."""
    shown = descriptions[:_FILES_SHOWN]
    # Rejections and notes come after the two lines that every file has, and are never left out.
    shown += [lines for lines in descriptions[_FILES_SHOWN:] if len(lines) > 2]
    others = len(descriptions) - len(shown)
    return [line for lines in shown for line in lines] + (
        [f"And {others:,} more files."] if others else []
    )


def summary(posts: pa.Table) -> str:
    distinct = len(pc.unique(posts["text_key"]))
    conflicting = count_conflicting_texts(posts)
    return (
        f"In what was added: {distinct:,} distinct texts, {len(posts) - distinct:,} duplicates, "
        f"{conflicting:,} texts with conflicting labels."
    )


def changed_labels(
    project: Project, name: str, old: str, posts: pa.Table, replaced: bool
) -> list[str]:
    """How the posts differ from those of the inbox's file `old`.

    Unless that file is `replaced`, nothing is said if no label differs.
    """
    try:
        with open_file(project, name, old) as reading:
            old_posts, _ = _posts(reading, old)
    except SnasaError:
        return [f"Replaces {old}, which could not be read."] if replaced else []
    was = _by_text(old_posts)
    now = _by_text(posts)
    changed = [
        f"  {was[key]['label'] or 'unlabelled'} -> {row['label'] or 'unlabelled'}: "
        f"{row['text'] or was[key]['text']!r}"
        for key, row in now.items()
        if key in was and was[key]["label"] != row["label"]
    ]
    if not changed and not replaced:
        return []
    lines = [
        f"Replaces {old}: {len(changed):,} labels changed, {len(now.keys() - was.keys()):,} texts "
        f"added, {len(was.keys() - now.keys()):,} removed.",
        *changed[:_CHANGES_SHOWN],
    ]
    if len(changed) > _CHANGES_SHOWN:
        lines.append(f"  and {len(changed) - _CHANGES_SHOWN:,} more")
    return lines


def _by_text(posts: pa.Table) -> dict[int, dict[str, Any]]:
    """For each `text_key`, a post with the label that most of its copies have."""
    if not len(posts):
        return {}
    winners, _ = vote(posts)
    return {row["text_key"]: row for row in winners.to_pylist()}
