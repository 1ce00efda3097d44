"""raw: a corpus's posts as they were written, and an account of every row and file."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.corpus import screening
from snasa_core.corpus.ingestion import (
    POSTS,
    REJECTED,
    class_counts,
    first_of_each,
    ingest,
    supplied_split,
    vote,
)
from snasa_core.corpus.options import Source
from snasa_core.corpus.reading import Reading, read
from snasa_core.errors import SnasaError, WriteError
from snasa_core.evaluation.metrics import confusion, positions
from snasa_core.lake import Manifest, Part, fingerprint, sha256
from snasa_core.project import Project
from snasa_core.registry import Registry
from snasa_core.stages.step import Stage, Work

FILES = pa.schema(
    {
        "file": pa.string(),
        "status": pa.string(),  # used, held, set aside or superseded
        "reason": pa.string(),
        "sha256": pa.string(),
        "split": pa.string(),
        "rows": pa.int64(),
        "rejected": pa.int64(),
    }
)
VERSION = 1
_SCREENED_ROWS = 5000


class FileChanged(SnasaError):
    """Not the file's fault: the next run will see it as it is now."""


def settings(project: Project, name: str) -> object:
    return project.corpus(name).model_dump(include={"read", "files", "max_rejected"})


def build(work: Work) -> None:
    corpus = work.project.corpus(work.name)
    hashes = {row["file"]: row["sha256"] for row in work.read("files").to_pylist()}
    label_files = {file.labels for file in corpus.files.values()}
    files = []
    for file in (file for file in hashes if file not in label_files):
        entry = {"file": file, "sha256": hashes[file], "split": supplied_split(file)}
        if corpus.file(file).superseded:
            files.append(entry | {"status": "superseded", "rows": 0, "rejected": 0})
        else:
            files.append(entry | _take_in(work, file, hashes))
    work.declare("posts", POSTS)
    work.declare("rejected", REJECTED)
    work.write("files", pa.Table.from_pylist(files, FILES))

    so_far = work.manifest()
    posts = work.lake.read(so_far, "posts", ["row_key", "text_key", "label"])
    kept = int(first_of_each(posts["text_key"].to_numpy()).sum())
    rejected = work.lake.read(so_far, "rejected", ["dropped"])["dropped"]
    work.facts |= {
        "rows": len(posts) + len(rejected),
        "kept": kept,
        "duplicates": len(posts) - kept,
        "rejected": len(rejected),
        "rejected_on_purpose": pc.sum(rejected, min_count=0).as_py(),
        "conflicting_texts": len(pc.unique(vote(posts.drop_null())[1]["text_key"])),
        "unlabelled": posts["label"].null_count,
        "classes": class_counts(posts["label"]),
    }


def too_many_rejected(project: Project, name: str, raw: Manifest) -> str | None:
    facts, limit = raw.facts["raw"], project.corpus(name).max_rejected
    faulty = facts["rejected"] - facts["rejected_on_purpose"]
    rows = facts["rows"] - facts["rejected_on_purpose"]
    if faulty <= limit * rows:
        return None
    table = project.lake.read(raw, "rejected", ["file", "line", "reason", "dropped"])
    examples = table.filter(pc.invert(table["dropped"]))[:5].to_pylist()
    return (
        f"Corpus {name}: {faulty:,} of {rows:,} rows are unusable, over the limit of {limit:.0%}:"
        + "".join(f"\n  {row['file']}, line {row['line']}: {row['reason']}" for row in examples)
        + f"\nFix the files, or raise max_rejected under [corpora.{name}] in snasa.toml."
    )


def unused_files(project: Project, name: str, raw: Manifest) -> list[str]:
    """A message for each file that is held or set aside."""
    fixes = {
        "held": "If the labels are right, use them with: snasa accept {name} '{file}'",
        "set aside": "Fix or remove it; or add it with options, using `snasa add {name}`.",
    }
    return [
        f"inbox/{name}/{row['file']} is {row['status']}: {row['reason'].rstrip('.')}.\n"
        + fixes[row["status"]].format(name=name, file=row["file"])
        for row in project.lake.read(raw, "files").to_pylist()
        if row["status"] in fixes
    ]


@contextmanager
def open_file(project: Project, name: str, file: str) -> Iterator[Reading]:
    """An inbox file, read with its own options or else its corpus's."""
    corpus = project.corpus(name)
    own = corpus.file(file)
    with ExitStack() as stack:
        path, labels = (
            stack.enter_context(project.lake.local(f"inbox/{name}/{one}")) if one else None
            for one in (file, own.labels)
        )
        assert path is not None
        source = Source(path, own.read or corpus.read, labels)
        yield read(source, strict_columns=False)


def _take_in(work: Work, file: str, hashes: dict[str, str]) -> dict[str, Any]:
    """Add a file's parts to the output, parsing it only if it is new, and give its status."""
    corpus = work.project.corpus(work.name)
    own = corpus.file(file)
    options = (own.read or corpus.read).model_dump(exclude_defaults=True)
    source = fingerprint([VERSION, file, hashes[file], hashes.get(own.labels or ""), options])
    last = work.last.memo.get(file, {}) if work.last else {}
    parts = work.kept(last.get("source", "none"))
    memo, problem = last, None
    if not parts or last["source"] != source:
        try:
            parts = _parse(work, file, hashes[file], source)
            memo = {"source": source, "sha256": hashes[file], "doubt": _screen(work, parts)}
        except (WriteError, FileChanged):
            raise
        except SnasaError as error:
            problem = str(error).removeprefix(work.lake.locate(f"inbox/{work.name}/{file}: "))
            if parts:  # a file that went bad must not shrink the training set
                problem = f"{problem.rstrip('.')}. Its last readable version is still in use"
    work.append(parts)
    work.memo[file] = memo
    status = {"status": "used"}
    if parts and memo["doubt"] and own.accepted != memo["sha256"]:
        status = {"status": "held", "reason": memo["doubt"]}
        work.facts.setdefault("held", []).append(file)
    if problem:
        status = {"status": "set aside", "reason": problem}
    rejected = _rows(parts, "rejected")
    counts = {"rows": _rows(parts, "posts") + rejected, "rejected": rejected}
    return status | counts | ({"sha256": memo["sha256"]} if parts else {})


def _parse(work: Work, file: str, digest: str, source: str) -> dict[str, list[Part]]:
    try:
        with open_file(work.project, work.name, file) as reading:
            parts = work.parts(source, ingest(reading, file, digest))
    finally:
        with work.lake.open(f"inbox/{work.name}/{file}") as content:
            if sha256(content) != digest:
                raise FileChanged(f"inbox/{work.name}/{file} changed while in use. Run again.")
    faults = [
        row
        for part in parts.get("rejected", [])
        for row in work.lake.read_part(part, ["line", "reason", "dropped"]).to_pylist()
        if not row["dropped"]
    ]
    limit = max(0.5, work.project.corpus(work.name).max_rejected)
    if len(faults) > limit * (len(faults) + _rows(parts, "posts")):
        raise SnasaError(
            f"most of its rows are unusable, like line {faults[0]['line']}: {faults[0]['reason']}"
        )
    if not parts:
        raise SnasaError("it has no rows")
    return parts


def _screen(work: Work, parts: dict[str, list[Part]]) -> str | None:
    """Compare a new file's labels with those of the first promoted model for this corpus."""
    models = work.project.config.models
    registries = [Registry(work.project, n) for n, m in models.items() if work.name in m.corpora]
    registry = next((registry for registry in registries if registry.read().promoted), None)
    if registry is None or "posts" not in parts:
        return None
    columns = ["text", "label"]
    rows = pa.concat_tables(work.lake.read_part(p, columns).drop_null() for p in parts["posts"])
    if len(rows) < screening.SIZEABLE:
        return None
    rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:_SCREENED_ROWS])
    model = registry.load()
    classes = list(dict.fromkeys([*model.classes_, *class_counts(rows["label"])]))
    guesses = model.predict_proba(rows["text"]).argmax(axis=1)
    matrix = confusion(positions(rows["label"], classes), guesses, len(classes))
    return screening.suspicion(matrix, classes)


def _rows(parts: dict[str, list[Part]], table: str) -> int:
    return sum(part.rows for part in parts.get(table, []))


RAW = Stage("raw", VERSION, build, settings)
