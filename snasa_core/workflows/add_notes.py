"""What `snasa add` tells the user about the files that it was given."""

import re
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.ingestion import ingest
from snasa_core.data.posts import class_counts, vote
from snasa_core.project import Project
from snasa_core.project.config import CorpusConfig
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.reading import Reading
from snasa_core.stages.corpus.intake import open_file

_SHOWN, _CHANGES_SHOWN = 10, 50
_OFFICIAL = {"dev", "val", "valid", "test"}


def _posts(reading: Reading, digest: str) -> tuple[pa.Table, list[dict[str, Any]]]:
    posts, rejected = [], []
    for batch in ingest(reading, "", digest):
        labelled = batch["posts"]["label"].is_valid()
        shown = pc.if_else(labelled, pc.utf8_slice_codeunits(batch["posts"]["text"], 0, 60), None)
        posts.append(
            batch["posts"].select(["row_key", "text_key", "label"]).append_column("text", shown)
        )
        rejected += batch["rejected"].select(["line", "reason", "dropped"]).to_pylist()
    return pa.concat_tables(posts) if posts else pa.table({}), rejected


def understand(
    source: Source, reading: Reading, options: ReadOptions, corpus: CorpusConfig
) -> tuple[pa.Table, list[str]]:
    posts, rejected = _posts(reading, str(source.path))
    reasons = Counter(row["reason"] for row in rejected)
    first = {row["reason"]: row["line"] for row in reversed(rejected)}
    listed = [
        f"  {count:,} rejected: {reason} (first on line {first[reason]})"
        for reason, count in reasons.most_common(_SHOWN)
    ]
    if not len(posts):
        raise SnasaError("\n".join([f"{source.path} has no usable rows. Check the file.", *listed]))
    if source.split != "train" and posts["label"].null_count == len(posts):
        raise SnasaError(
            f"{source.path} has no labels, so it cannot be a {source.split} set. Name their column "
            f"with --label-column, or their file with --{source.split}-labels."
        )
    counts = class_counts(posts["label"]) | {"unlabelled": posts["label"].null_count}
    columns = ", ".join(f"{role} = {column}" for role, column in reading.columns.items())
    lines = [
        f"{source.path.name}: {reading.format}; {columns}",
        f"  {len(posts):,} rows: " + ", ".join(f"{n:,} {c}" for c, n in counts.items() if n),
        *listed,
        *(f"  {note}" for note in reading.notes),
    ]
    meaning = options.stars or ", ".join(f"{k}={v}" for k, v in options.label_map.items())
    if meaning and "label" in reading.columns:
        whose = "" if source.options.stars or source.options.label_map else ", as in earlier files"
        lines.append(f"  Labels are read by {meaning}{whose}.")
    faulty = sum(not row["dropped"] for row in rejected)
    if faulty > corpus.max_rejected * (faulty + len(posts)):
        lines.append(f"  A run stops if over {corpus.max_rejected:.0%} of a corpus is unusable.")
    return posts, lines


def placing(name: str, source: Source, file: str, current: set[str]) -> list[str]:
    if file in current:
        return [f"  It is already in the inbox, as {file}."]
    flag = [] if source.split == "train" else [f"--{source.split}"]
    lines = [
        f"  Added beside an earlier file of that name. To supersede that one: snasa add {name} "
        + shlex.join([*flag, str(source.path), "--replace", f"inbox/{name}/{other}"])
        for other in sorted(current)
        if Path(other).name == source.path.name
    ][-1:]
    words = source.path.parent.name, *re.split(r"[\W_]", source.path.name)
    if source.split == "train" and _OFFICIAL.intersection(words):
        lines.append(
            "  Its rows are split like any others. For an official set, use --dev or --test."
        )
    return lines


def summary(posts: pa.Table) -> str:
    distinct = len(pc.unique(posts["text_key"]))
    conflicting = len(pc.unique(vote(posts.drop_null())[1]["text_key"]))
    return (
        f"In what was added: {distinct:,} distinct texts, {len(posts) - distinct:,} duplicates, "
        f"{conflicting:,} texts with conflicting labels."
    )


def changed_labels(
    project: Project, name: str, old: str, posts: pa.Table, replaced: bool
) -> list[str]:
    try:
        with open_file(project, name, old) as reading:
            before, _ = _posts(reading, old)
    except SnasaError:
        return [f"Replaces {old}, which could not be read."] if replaced else []
    was, now = (
        {row["text_key"]: row for row in vote(table)[0].to_pylist()} if len(table) else {}
        for table in (before, posts)
    )
    changed = [
        f"  {was[key]['label'] or 'unlabelled'} -> {row['label'] or 'unlabelled'}: "
        f"{row['text'] or was[key]['text']!r}"
        for key, row in now.items()
        if key in was and was[key]["label"] != row["label"]
    ]
    if not changed and not replaced:
        return []
    return [
        f"Replaces {old}: {len(changed):,} labels changed, {len(now.keys() - was.keys()):,} texts "
        f"added, {len(was.keys() - now.keys()):,} removed.",
        *changed[:_CHANGES_SHOWN],
        *[f"  and {len(changed) - _CHANGES_SHOWN:,} more"] * (len(changed) > _CHANGES_SHOWN),
    ]
