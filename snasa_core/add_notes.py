"""What `snasa add` tells the user about the files that it was given."""

from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.config import CorpusConfig
from snasa_core.corpus.ingestion import class_counts, ingest, vote
from snasa_core.corpus.options import Source
from snasa_core.corpus.reading import Reading
from snasa_core.errors import SnasaError
from snasa_core.project import Project
from snasa_core.stages.intake import open_file

_SHOWN = 10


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
    source: Source, reading: Reading, corpus: CorpusConfig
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
    counts = class_counts(posts["label"]) | {"unlabelled": posts["label"].null_count}
    columns = ", ".join(f"{role} = {column}" for role, column in reading.columns.items())
    lines = [
        f"{source.path.name}: {reading.format}; {columns}",
        f"  {len(posts):,} rows: " + ", ".join(f"{n:,} {c}" for c, n in counts.items() if n),
        *listed,
        *(f"  {note}" for note in reading.notes),
    ]
    faulty = sum(not row["dropped"] for row in rejected)
    if faulty > corpus.max_rejected * (faulty + len(posts)):
        lines.append(f"  A run stops if over {corpus.max_rejected:.0%} of a corpus is unusable.")
    return posts, lines


def summary(posts: pa.Table) -> str:
    distinct = len(pc.unique(posts["text_key"]))
    conflicting = len(pc.unique(vote(posts.drop_null())[1]["text_key"]))
    return (
        f"{distinct:,} distinct texts, {len(posts) - distinct:,} duplicates, "
        f"{conflicting:,} texts with conflicting labels."
    )


def changed_labels(project: Project, name: str, old: str, posts: pa.Table) -> list[str]:
    try:
        with open_file(project, name, old) as reading:
            before, _ = _posts(reading, old)
    except SnasaError:
        return [f"Replaces {old}, which could not be read."]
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
    return [
        f"Replaces {old}: {len(changed):,} labels changed, {len(now.keys() - was.keys()):,} texts "
        f"added, {len(was.keys() - now.keys()):,} removed.",
        *changed,
    ]
