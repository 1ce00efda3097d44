"""raw: a corpus's posts as they were written, and an account of every row and file.

A file that cannot be read is set aside. One whose labels look wrong is quarantined, which users see
as the status "held": its posts are scored, but its labels are not used. In both cases the file's
last good version, if it has one, stays in use.
"""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import DamagedError, SnasaError, WriteError
from snasa_core.base.progress import progress
from snasa_core.data.ingestion import (
    COLUMNS,
    FORGOTTEN,
    POSTS,
    REJECTED,
    WEAK_LABELS,
    supplied_split,
)
from snasa_core.data.posts import class_counts, count_conflicting_texts, first_of_each
from snasa_core.data.sheets import ANSWERS
from snasa_core.engine.needs import tables_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Jobs, Output, Parts, Work
from snasa_core.project import Project
from snasa_core.project.forgotten import RECORD
from snasa_core.project.lake import Lake, Manifest
from snasa_core.readers.names import Neighbours
from snasa_core.settings import libraries
from snasa_core.stages.corpus import arrivals, superseded
from snasa_core.stages.corpus.inbox import INBOX, inbox_path
from snasa_core.stages.corpus.intake import (
    FileChanged,
    Parsed,
    RawFacts,
    earlier_posts,
    last_versions,
    parse,
    require_mostly_usable,
    source_of,
)
from snasa_core.stages.corpus.outdated import reading_settings, require_current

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
UNUSED = ("set aside", "held")  # the statuses that a user must do something about
_SHOWN = 20  # quarantined files in a message
_NAMED = 3  # unused files in a note of one line


class _Intake:
    """The inbox's files, and what became of them the last time."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.corpus = work.project.corpus(work.name)
        self.hashes = {row["file"]: row["sha256"] for row in work.read("files").to_pylist()}
        label_files = {file.labels for file in self.corpus.files.values()}
        self.neighbours = Neighbours(self.hashes)
        not_read = label_files | self.neighbours.companions
        self.names = [file for file in self.hashes if file not in not_read]
        self.flagged = superseded.flagged_contents(work.lake, self.corpus, work.last, self.hashes)
        retired = superseded.superseded_files(self.corpus, self.flagged, self.hashes)
        self.sources = {
            file: source_of(work, file, self.hashes, self.neighbours)
            for file in self.names
            if file not in retired
        }
        self.last = last_versions(work)
        # These are the facts of the last run, unless it was stopped for too many unusable rows.
        self.before = RAW.facts_in(work.last.facts) if work.last and not work.last.blocked else None
        self.in_use = {file: one for file, one in self.last.items() if self.trusts(file, one)}

    def parse(self, file: str) -> Parts:
        digest = self.hashes[file]
        earlier = earlier_posts(file, digest, self.last, self.sources)
        return parse(self.work, file, digest, self.sources[file], earlier, self.neighbours)

    def trusts(self, file: str, version: Parsed) -> bool:
        accepted = self.corpus.file(file).accepted == version.sha256
        return bool(version.parts) and (not version.doubt or accepted)

    def read(self) -> tuple[dict[str, Parsed], dict[str, str]]:
        """The present version of each file that can be read, and why the others cannot."""
        versions = {}
        faults = {}
        for file, source in progress(self.sources.items(), "reading"):
            last = self.last.get(file, Parsed())
            if last.parts and last.source == source:
                versions[file] = last
                continue
            try:
                parts = self.work.kept(source) or self.parse(file)
                version = Parsed(source, self.hashes[file], None, parts)
                gave_the_same_rows = _paths(parts) and _paths(parts) == _paths(last.parts)
                if gave_the_same_rows:
                    version = replace(version, doubt=last.doubt)
                else:
                    require_mostly_usable(self.work, version, self.before)
                versions[file] = version
            except (WriteError, DamagedError, FileChanged):
                raise
            except SnasaError as error:
                faults[file] = str(error)
        return versions, faults

    def screened(self, versions: dict[str, Parsed]) -> dict[str, Parsed]:
        """The versions, each with a `doubt` if its labels look wrong."""
        arrived = {
            file: one.parts.get("posts", [])
            for file, one in versions.items()
            if _paths(one.parts) != _paths(self.in_use.get(file, Parsed()).parts)
        }
        in_use = [part for one in self.in_use.values() for part in one.parts.get("posts", [])]
        found = arrivals.doubts(self.work, arrived, in_use)
        sheets = {
            file: versions[file].parts["answers"]
            for file in arrived
            if "answers" in versions[file].parts
        }
        found |= arrivals.doubted_audits(self.work, sheets, in_use)
        return {
            file: replace(one, doubt=found.get(file, one.doubt)) for file, one in versions.items()
        }

    def awaits_successor(self, file: str, quarantined_texts: np.ndarray) -> bool:
        """Whether most texts of a file that was in use are now in quarantined files."""
        if file not in self.in_use or not len(quarantined_texts):
            return False
        texts = self.text_keys([self.in_use[file]])
        return bool(np.isin(texts, quarantined_texts).sum() > len(texts) / 2)

    def text_keys(self, versions: list[Parsed]) -> np.ndarray:
        parts = [part for one in versions for part in one.parts.get("posts", [])]
        keys = [self.work.lake.read_part(part, ["text_key"])["text_key"] for part in parts]
        return np.concatenate([np.array([], np.int64), *keys])


def _paths(parts: Parts) -> list[str]:
    """Those that hold rows. The types of a file's columns are no reason to screen it again."""
    return sorted(part.path for name in parts.keys() - {"columns"} for part in parts[name])


def jobs(work: Work) -> Jobs:
    intake = _Intake(work)
    return {source: partial(intake.parse, file) for file, source in intake.sources.items()}


def _take_in(work: Work) -> list[str]:
    """Add each file's parts to the output, and write the table `files`.

    Gives the files whose posts are in the output, but whose labels must not be used.
    """
    intake = _Intake(work)
    versions, faults = intake.read()
    versions = intake.screened(versions)
    quarantined = {file: one for file, one in versions.items() if not intake.trusts(file, one)}
    quarantined_texts = intake.text_keys(list(quarantined.values()))
    work.memo[superseded.MEMO] = intake.flagged
    files = []
    untrusted = []
    for file in intake.names:
        used = versions.get(file, Parsed())
        status = "used"
        reason = None
        if file in faults:
            status = "set aside"
            reason = faults[file]
        elif file in quarantined:
            status = "held"
            reason = used.doubt
        elif file not in versions and intake.awaits_successor(file, quarantined_texts):
            used = intake.in_use[file]
            reason = "it is superseded by a file that is held"
        elif file not in versions:
            status = "superseded"
        if reason and status != "used" and file in intake.in_use:
            # A file that went bad must not shrink the training set.
            used = intake.in_use[file]
            reason = f"{reason.rstrip('.')}. Its last good version is still in use"
        if used.parts:
            work.append(used.parts)
            work.memo[file] = {"source": used.source, "sha256": used.sha256, "doubt": used.doubt}
            if not intake.trusts(file, used):
                untrusted.append(file)
        files.append(
            {
                "file": file,
                "status": status,
                "reason": reason,
                "sha256": used.sha256 if used.parts else intake.hashes[file],
                "split": supplied_split(file),
                "rows": sum(used.rows(table) for table in ("posts", "rejected", "answers")),
                "rejected": used.rows("rejected"),
            }
        )
    work.write("files", files)
    return untrusted


def build(work: Work) -> RawFacts:
    require_current(work.project, work.name)
    quarantined = _take_in(work)
    work.ensure("posts", "rejected", "answers", "weak", "columns")
    posts = work.read_own("posts", ["row_key", "text_key", "label"])
    kept = int(first_of_each(posts["text_key"].to_numpy()).sum())
    dropped = work.read_own("rejected", ["dropped"])["dropped"]
    return RawFacts(
        rows=len(posts) + len(dropped),
        kept=kept,
        duplicates=len(posts) - kept,
        rejected=len(dropped),
        faulty=len(dropped) - pc.sum(dropped, min_count=0).as_py(),
        conflicting_texts=count_conflicting_texts(posts),
        answers=sum(part.rows for part in work.tables["answers"]),
        weak_labels=sum(part.rows for part in work.tables["weak"]),
        unlabelled=posts["label"].null_count,
        classes=class_counts(posts["label"]),
        held=quarantined,
    )


def few_rows_are_rejected(raw: Output) -> str | None:
    """No more than `max_rejected` of the corpus's rows are unusable."""
    name = raw.name
    counts = RAW.facts_in(raw.manifest.facts).counts
    limit = raw.project.corpus(name).max_rejected
    if not counts.exceeds(limit):
        return None
    table = raw.read("rejected", ["file", "line", "reason", "dropped"])
    examples = table.filter(pc.invert(table["dropped"]))[:5].to_pylist()
    return (
        f"Corpus {name}: {counts.unusable:,} of {counts.rows:,} rows are unusable, over the limit "
        f"of {limit:.0%}:"
        + "".join(f"\n  {row['file']}, line {row['line']}: {row['reason']}" for row in examples)
        + f"\nFix the files, or raise max_rejected under [corpora.{name}] in snasa.toml."
    )


def stored_answers(lake: Lake, manifest: Manifest) -> pa.Table:
    """The answers of the trusted sheets. Those that release 0.1.0 stored have no `text_key`."""
    tables = [lake.read_part(part) for part in manifest.tables["answers"]]
    answers = pa.concat_tables([ANSWERS.empty_table(), *tables], promote_options="default")
    return answers.filter(~pc.field("file").isin(quarantined_files(manifest)))


def stored_types(lake: Lake, raw: Manifest) -> Iterator[tuple[str, str, pa.DataType]]:
    """Each file, column and type that the files have declared. Release 0.1.0 stored none."""
    for row in lake.read(raw, "columns").to_pylist() if "columns" in raw.tables else ():
        for column in pa.ipc.read_schema(pa.py_buffer(row["schema"])):
            yield row["file"], column.name, column.type


def quarantined_files(manifest: Manifest) -> pa.Array:
    """The files whose posts are scored, but whose labels are not trusted."""
    return pa.array(RAW.facts_in(manifest.facts).held, pa.string())


def unused_files(project: Project, name: str, raw: Manifest) -> list[str]:
    """A message for each file that is set aside, and one for all that are quarantined."""
    rows = project.lake.read(raw, "files").to_pylist()

    def line(row: dict[str, Any]) -> str:
        return f"{inbox_path(name, row['file'])} is {row['status']}: {row['reason'].rstrip('.')}.\n"

    fix = f"Fix or remove it; or add it with options, using `snasa add {name}`."
    messages = [line(row) + fix for row in rows if row["status"] == "set aside"]
    quarantined = [row for row in rows if row["status"] == "held"]
    if quarantined:
        message = "".join(map(line, quarantined[:_SHOWN]))
        more = len(quarantined) - _SHOWN
        if more > 0:
            message += f"{more:,} more files are held, and listed in the raw asset.\n"
        which = shlex.quote(quarantined[0]["file"]) if len(quarantined) == 1 else "--all"
        fix = f"If the labels are right, use them with: snasa accept {name} {which}"
        messages.append(message + fix)
    return messages


def unused_files_note(lake: Lake, raw: Manifest) -> str | None:
    """One line on a corpus's unused files. It leaves out the reasons, which can quote posts."""
    files = lake.read(raw, "files", ["file", "status"]).filter(pc.field("status").isin(UNUSED))
    if not len(files):
        return None
    named = [f"{row['file']} is {row['status']}" for row in files[:_NAMED].to_pylist()]
    if len(files) > _NAMED:
        named.append(f"and {len(files) - _NAMED:,} more are set aside or held")
    return f"{raw.owner}: {', '.join(named)}; the asset {raw.owner}/raw says why"


def files_with_forgotten_posts(project: Project, raw: Manifest) -> list[str]:
    """The files of a corpus's inbox in which forgotten posts have arrived again."""
    if not project.lake.exists(RECORD):
        return []
    rejected = project.lake.read(raw, "rejected", ["file", "reason"])
    return pc.unique(rejected.filter(pc.field("reason") == FORGOTTEN)["file"]).to_pylist()


def forgotten_notices(project: Project, name: str, raw: Manifest) -> list[str]:
    return [
        f"Warning: {inbox_path(name, file)} has posts that were forgotten. They are not used, and "
        "`snasa forget` erases them from it."
        for file in files_with_forgotten_posts(project, raw)
    ]


RAW: Stage[RawFacts] = Stage(
    name="raw",
    area="corpora",
    version=5,
    description="One row per post, as it was written. Unusable rows are in a table beside it.",
    build=build,
    needs=[tables_of(INBOX, "files")],
    settings=reading_settings,
    libraries=lambda project, name: libraries.for_reading(),
    tables={
        "posts": POSTS,
        "rejected": REJECTED,
        "files": FILES,
        "answers": ANSWERS,
        "weak": WEAK_LABELS,
        "columns": COLUMNS,
    },
    facts=RawFacts,
    blocking=[few_rows_are_rejected],
    on_arrival=True,
    jobs=jobs,
)
