"""One inbox file on its way into `raw`: parsed if it is new, and refused if it is unusable."""

import logging
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.base.errors import DamagedError, SnasaError, WriteError
from snasa_core.base.files import sha256
from snasa_core.data import identity
from snasa_core.data.identity import EarlierIds
from snasa_core.data.ingestion import (
    FORGOTTEN,
    column_types,
    ingest,
    supplied_split,
    with_labels_apart,
)
from snasa_core.data.rejections import RowCounts, must_set_aside
from snasa_core.data.sheets import read_sheet, refuse_damaged_sheet
from snasa_core.engine.work import Parts, Work
from snasa_core.project import Project
from snasa_core.project.config import CorpusConfig
from snasa_core.project.forgotten import forgotten_marks
from snasa_core.project.lake import Part, fingerprint
from snasa_core.readers.names import Neighbours
from snasa_core.readers.options import Source, Surroundings
from snasa_core.readers.reading import Reading, read
from snasa_core.readers.texts import BYTES_LITERAL
from snasa_core.stages.corpus.inbox import inbox_path, listing

_NOTES_SHOWN = 10
log = logging.getLogger(__name__)


class RawFacts(BaseModel):
    rows: int
    kept: int  # distinct texts
    duplicates: int
    rejected: int
    faulty: int  # of the rejected rows, those that were not dropped on purpose
    conflicting_texts: int
    answers: int
    weak_labels: int = 0
    unlabelled: int
    classes: dict[str, int]
    held: list[str] = []  # files whose posts are scored, but whose labels are not used

    @property
    def counts(self) -> RowCounts:
        """Rows that were dropped on purpose count neither way."""
        return RowCounts(unusable=self.faulty, rows=self.rows - self.rejected + self.faulty)


class FileChanged(SnasaError):
    """A file changed while it was read. It is not set aside, and the next run will read it."""


@dataclass(frozen=True)
class Parsed:
    """One version of a file."""

    source: str = ""  # the key of its content, its options and the libraries that read it
    sha256: str = ""
    doubt: str | None = None  # why its labels are not trusted
    parts: Parts = field(default_factory=dict)

    def rows(self, table: str) -> int:
        return sum(part.rows for part in self.parts.get(table, []))


@contextmanager
def open_file(
    project: Project,
    name: str,
    file: str,
    path: Path | None = None,
    neighbours: Neighbours | None = None,
    decodes_bytes: bool = True,
    fields: tuple[str, ...] = (),
) -> Iterator[Reading]:
    """An inbox file, or its copy at `path`, read with its own options or else its corpus's."""
    corpus = project.corpus(name)
    own = corpus.file(file)
    options = own.read or corpus.read
    neighbours = neighbours or Neighbours(listing(project, name))
    with ExitStack() as stack:

        def local(one: str) -> Path:
            return stack.enter_context(project.lake.local(inbox_path(name, one)))

        path = path or local(file)
        labels = local(own.labels) if own.labels else None
        long_posts = tuple(map(local, neighbours.long_posts(file)))
        surroundings = Surroundings(neighbours.label(file, options), long_posts)
        source = Source(path, options, labels, surroundings=surroundings, fields=fields)
        try:
            yield read(source, strict_columns=False, decodes_bytes=decodes_bytes)
        except (WriteError, DamagedError, FileChanged):
            raise
        except SnasaError as error:
            # The path may be that of a temporary copy, which would mean nothing to the user.
            raise SnasaError(str(error).removeprefix(f"{path}: ")) from None


def is_weak(corpus: CorpusConfig, file: str) -> bool:
    """Whether a file's labels only teach: it was added with --weak, or lies in `weak/`."""
    return corpus.file(file).weak or file.startswith("weak/")


def source_of(work: Work, file: str, hashes: dict[str, str], neighbours: Neighbours) -> str:
    """A hash of all that a file's rows depend on. While it stays, the file is not read again."""
    corpus = work.project.corpus(work.name)
    own = corpus.file(file)
    options = own.read or corpus.read
    long_posts = [hashes[one] for one in neighbours.long_posts(file)]
    given = [
        file,
        hashes[file],
        hashes.get(own.labels or ""),
        options.model_dump(exclude_defaults=True),
        is_weak(corpus, file),
    ]
    return fingerprint([work.rules, given, neighbours.label(file, options), long_posts])


def last_versions(work: Work) -> dict[str, Parsed]:
    """The files that gave rows to the last output, as they were then."""
    if not work.last:
        return {}
    return {
        file: Parsed(**memo, parts=work.kept(memo["source"]))
        for file, memo in work.last.memo.items()
        if not file.startswith("/")  # Such keys are the memo's other entries.
    }


def parse(
    work: Work, file: str, digest: str, source: str, earlier: list[Part], neighbours: Neighbours
) -> Parts:
    """Read a file into stored parts. Rows without an id take one from the `earlier` posts."""
    if not digest:
        raise SnasaError("it cannot be opened. Check its permissions, its name, or where it links")

    with work.lake.local(inbox_path(work.name, file)) as path:
        try:
            batches = _batches(work, file, path, digest, earlier, neighbours)
            return work.write_parts(source, batches)
        finally:
            if not path.is_file() or sha256(path) != digest:
                raise FileChanged(f"inbox/{work.name}/{file} changed while in use. Run again.")


def earlier_posts(
    file: str, digest: str, last: dict[str, Parsed], staying: Collection[str]
) -> list[Part]:
    """The posts of the files that this one may be a new version of.

    That is its own last version, or else a file with the same content. Failing both, it is those
    that have just left or been superseded, and those that `add` put it beside for having its name.
    """
    before = [file] if file in last else [one for one in last if last[one].sha256 == digest]
    if not before:
        name = _as_added(file, digest)
        namesakes = {one for one in last if _as_added(one, last[one].sha256) == name}
        before = [one for one in last if one not in staying or one in namesakes]
    return [part for one in before for part in last[one].parts.get("posts", [])]


def _as_added(file: str, digest: str) -> str:
    """The file's path without the folder in which `add` puts a second file of one name."""
    return file.replace(f"{digest[:8]}/", "")


def _batches(
    work: Work, file: str, path: Path, digest: str, earlier: list[Part], neighbours: Neighbours
) -> Iterator[dict[str, pa.Table]]:
    @cache
    def ids() -> EarlierIds:
        tables = (work.lake.read_part(part, identity.COLUMNS) for part in earlier)
        return EarlierIds(pa.concat_tables(tables))

    project = work.project
    name = work.name
    corpus = project.corpus(name)
    answers = read_sheet(path, name, corpus.read, file, corpus.formerly)
    if answers is None:
        decodes_bytes = not _were_bytes_literals(work, earlier)
        forgotten = forgotten_marks(project.lake)
        fields = forgotten.nested_fields
        with open_file(project, name, file, path, neighbours, decodes_bytes, fields) as reading:
            refuse_damaged_sheet(reading)
            notes = reading.notes[:_NOTES_SHOWN]
            for batch in ingest(reading, file, digest, ids if earlier else None, forgotten):
                if forgotten and FORGOTTEN in batch["rejected"]["reason"].to_pylist():
                    notes = []  # They quote cells, and Dagster would keep them.
                yield with_labels_apart(batch) if is_weak(corpus, file) else batch
            yield {"columns": column_types(reading, file)}
            for note in notes:
                log.info("%s: %s", inbox_path(name, file), note)
    elif supplied_split(file) == "train":
        yield {"answers": answers}
    else:
        raise SnasaError("a review sheet is no dev or test set. Move it up, out of that folder")


def _were_bytes_literals(work: Work, earlier: list[Part]) -> bool:
    """Whether release 0.1.0 stored these posts as b'...'. Decoding would change their splits."""
    if not earlier:
        return False
    texts = work.lake.read_part(earlier[0], ["text"])["text"]
    return 2 * pc.match_substring_regex(texts, BYTES_LITERAL).combine_chunks().true_count > len(
        texts
    )


def require_mostly_usable(work: Work, file: Parsed, before: RawFacts | None) -> None:
    """Refuse a file that is mostly faults, or would stop a corpus that was running `before`."""
    if set(file.parts) <= {"columns"}:
        raise SnasaError("it has no rows")
    faults = [
        row
        for part in file.parts.get("rejected", [])
        for row in work.lake.read_part(part, ["line", "reason", "dropped"]).to_pylist()
        if not row["dropped"]
    ]
    own = RowCounts(unusable=len(faults), rows=len(faults) + file.rows("posts"))
    corpus = before.counts if before else None
    if must_set_aside(own, corpus, work.project.corpus(work.name).max_rejected):
        raise SnasaError(
            f"{own.unusable:,} of its {own.rows:,} rows are unusable, which is more than "
            f"max_rejected allows; line {faults[0]['line']}, for one: {faults[0]['reason']}"
        )
