"""raw: a corpus's posts as they were written, and an account of every row and file."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.corpus.ingestion import POSTS, REJECTED, supplied_split
from snasa_core.corpus.posts import class_counts, first_of_each, vote
from snasa_core.labelling.sheets import ANSWERS
from snasa_core.lake import Manifest
from snasa_core.progress import progress
from snasa_core.project import Project
from snasa_core.stages.intake import parse, source_of, take_in
from snasa_core.stages.work import Jobs, Stage, Work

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


def settings(project: Project, name: str) -> object:
    return project.corpus(name).model_dump(include={"read", "files", "max_rejected"})


def _files(work: Work) -> tuple[list[str], dict[str, str]]:
    """Those that are not just another's labels, and the hashes of all."""
    hashes = {row["file"]: row["sha256"] for row in work.read("files").to_pylist()}
    label_files = {file.labels for file in work.project.corpus(work.name).files.values()}
    return [file for file in hashes if file not in label_files], hashes


def jobs(work: Work) -> Jobs:
    corpus, (names, hashes) = work.project.corpus(work.name), _files(work)
    sources = {source_of(work, f, hashes): f for f in names if not corpus.file(f).superseded}
    return {source: partial(parse, work, f, hashes[f], source) for source, f in sources.items()}


def build(work: Work) -> None:
    corpus, (names, hashes), files = work.project.corpus(work.name), _files(work), []
    for file in progress(names, "reading"):
        entry = {"file": file, "sha256": hashes[file], "split": supplied_split(file)}
        if corpus.file(file).superseded:
            files.append(entry | {"status": "superseded", "rows": 0, "rejected": 0})
        else:
            files.append(entry | take_in(work, file, hashes))
    work.declare("posts", POSTS)
    work.declare("rejected", REJECTED)
    work.declare("answers", ANSWERS)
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
        "faulty": len(rejected) - pc.sum(rejected, min_count=0).as_py(),  # not dropped on purpose
        "conflicting_texts": len(pc.unique(vote(posts.drop_null())[1]["text_key"])),
        "answers": sum(part.rows for part in work.tables["answers"]),
        "unlabelled": posts["label"].null_count,
        "classes": class_counts(posts["label"]),
    }


def too_many_rejected(project: Project, name: str, raw: Manifest) -> str | None:
    facts, limit = raw.facts["raw"], project.corpus(name).max_rejected
    faulty, rows = facts["faulty"], facts["rows"] - facts["rejected"] + facts["faulty"]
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


RAW = Stage("raw", 1, build, settings, jobs=jobs)
