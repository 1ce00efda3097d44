"""Find the posts to forget and all that has them, and see that it can be done. Nothing changes."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.base.errors import SnasaError, choices
from snasa_core.base.progress import progress
from snasa_core.data.cutting.rows import FileRows, Target
from snasa_core.data.keys import text_keys
from snasa_core.data.marks import (
    Marks,
    Passage,
    cells_of,
    column_key,
    column_of,
    passages_of,
)
from snasa_core.data.posts import with_column
from snasa_core.project import Project
from snasa_core.project.forgotten import Request, forgotten_marks
from snasa_core.project.lake import FORMAT
from snasa_core.readers.options import Source
from snasa_core.readers.reading import read
from snasa_core.stages.corpus.inbox import inbox_path
from snasa_core.workflows.forgetting import tables
from snasa_core.workflows.forgetting.files import cut_all, search_project_folder, user_files

# The same value in one of these columns will turn up again in other people's posts.
_REUSED_ROLES = ("id", "label", "time")
_MADE_UP_ID = r"^[0-9a-f]{12}:\d+$"
_ID_AND_TEXT = pa.schema({"id": pa.string(), "text": pa.string()})


class Rewrite(BaseModel):
    """A new version of a user's file, which waits in the lake until all of them are there."""

    path: str
    old: str  # the SHA-256 of its content
    new: str | None  # None if the file is to be deleted


class Journal(BaseModel):
    """All that is needed to finish an erasure. It has no text, and no value."""

    format: int = FORMAT
    request: Request | None  # what stays in the record; None if the posts are there already
    marks: Marks
    text_keys: set[int] = set()
    files: set[str] = set()  # the paths of those that had the posts, also if they are gone
    untouched: set[str] = set()  # the states of the files that were found not to have the posts
    rewrites: list[Rewrite] = []
    corpora: set[str] = set()  # those that had the posts
    models: set[str] = set()  # those that must learn again

    @property
    def target(self) -> Target:
        return Target(self.marks, frozenset(self.text_keys))

    def note_texts(self, rows: pa.Table) -> None:
        texts = rows["text"].filter(pc.not_equal(rows["text"], "")).combine_chunks()
        text_key, _ = text_keys(texts)
        self.text_keys.update(text_key.tolist())


@dataclass(frozen=True)
class Plan:
    journal: Journal
    files: dict[str, int]  # the rows that each of the user's files loses, by where it is
    repeats: int  # how many of those rows only repeat a text
    deleted: set[str]  # those of the files that have nothing else
    traces: tables.Traces
    elsewhere: list[Path]  # files that have the posts too, and are not snasa's to change
    other_spellings: list[str]  # values that differ only in case, and stay


@dataclass
class _Search:
    """The rows that have the value, and what was seen on the way to them."""

    column: str
    value: str
    own: Marks
    rows: list[pa.Table] = field(default_factory=list)  # their ids and texts
    posts: Marks = field(default_factory=Marks)
    columns: set[str] = field(default_factory=lambda: {"id", "text"})
    spellings: set[str] = field(default_factory=set)
    is_reused: bool = False

    def add(self, rows: pa.Table, mask: np.ndarray) -> None:
        self.rows.append(rows.filter(mask).select(["id", "text"]).cast(_ID_AND_TEXT))
        self.columns.update(cells_of(rows)[1].unique().to_pylist())
        values = pc.utf8_trim_whitespace(column_of(rows, column_key(self.column))[1])
        alike = pc.equal(pc.utf8_lower(values), self.value.lower())
        self.spellings.update(values.filter(alike).unique().to_pylist())


def plan(project: Project, where: tuple[str, str] | None) -> Plan | None:
    """Without a column and a value, the plan is for forgotten posts that have arrived again.

    Gives None if the posts are already forgotten, and nothing is left of them. If a file cannot be
    rewritten, or no post ever had the value, it raises SnasaError.
    """
    lake = project.lake
    search = _search(project, *where) if where else None
    forgotten = forgotten_marks(lake)
    journal = _journal(search) if search else Journal(request=None, marks=forgotten)
    if not journal.marks:
        raise SnasaError("Say which posts to forget, like --where author=ravi.")
    for path, rows in tables.tables_with_texts(lake):
        if rows is not None and tables.has_columns_of_posts(rows):
            doomed = rows.filter(journal.marks.found_in(rows))
            journal.note_texts(doomed)
            area, corpus, *_ = path.split("/")
            if area == "corpora" and "file" in doomed.column_names:
                journal.files.update(inbox_path(corpus, one) for one in doomed["file"].to_pylist())

    files = user_files(project)
    with tempfile.TemporaryDirectory() as scratch:
        cuts, faults = cut_all(project, files, journal.target, Path(scratch))
        for file, found in cuts.items():
            journal.note_texts(found.removed)
            journal.files.add(file.path)
        sheets, elsewhere, more = search_project_folder(project, journal.target, Path(scratch))
    require_no_faults(faults + more, "Nothing was changed.")
    journal.untouched = {file.state for file in files if file not in cuts}

    traces = tables.find_traces(lake, journal.target, journal.files)
    if not (cuts or sheets or traces.files or traces.versions):
        if search and not search.own.cells <= forgotten.cells:
            raise SnasaError(_nothing_found(search))
        return None
    places = {lake.locate(file.path): found for file, found in cuts.items()}
    deleted = {place for place, found in places.items() if found.is_spent}
    places |= {str(path): found for path, found in sheets.items()}
    own = search.own if search else journal.marks
    return Plan(
        journal=journal,
        files={place: len(found.removed) for place, found in places.items()},
        repeats=sum(len(found.removed) - found.count_own(own) for found in cuts.values()),
        deleted=deleted,
        traces=traces,
        elsewhere=elsewhere,
        other_spellings=sorted(search.spellings - {search.value}) if search else [],
    )


def require_no_faults(faults: list[str], state: str) -> None:
    if faults:
        raise SnasaError(
            "These files cannot be rewritten without the posts:"
            + "".join(f"\n  {fault}." for fault in faults)
            + f"\n{state} Correct or delete each of them, then use this command again."
        )


def _search(project: Project, column: str, value: str) -> _Search:
    """Look in the stored tables too, since a file may have left the inbox."""
    search = _Search(column, value, Marks.of_value(column, value))
    by_text = Marks()
    search.is_reused = column_key(column) == "id"
    for source, rows in _readable_files(project, search.own):
        mask = rows.own(search.own)
        search.add(rows.table, mask)
        search.columns.update(rows.reading.columns.values())
        if mask.any() and column_key(column) in _reused_columns(source):
            search.is_reused = True
    for _, posts in tables.tables_with_texts(project.lake):
        if posts is None or not tables.has_columns_of_posts(posts):
            continue
        mask = search.own.own(posts)
        search.add(posts, mask)
        if column_key(column) == "id":
            # The files do not have the ids that snasa made up, so there it goes by the text.
            named = posts.filter(mask)
            named = named.filter(pc.match_substring_regex(named["id"], _MADE_UP_ID))
            by_text |= Marks.of_posts(with_column(named, "id", pa.repeat("", len(named))))
    if by_text and not by_text.quotes:
        _require_one_post(project, Marks(posts=by_text.posts), value)
    search.own |= Marks(posts=by_text.posts)

    if column_key(column) == "text":
        search.rows.append(pa.table({"id": [None], "text": [value]}, _ID_AND_TEXT))
    theirs = pa.concat_tables([_ID_AND_TEXT.empty_table(), *search.rows])
    search.posts = Marks.of_posts(theirs)
    if column_key(column) != "text":
        wording = Marks.of_posts(theirs.filter(~_only_repeat(project, search, theirs)))
        search.posts = wording | Marks(posts=search.posts.posts)
    return search


def _only_repeat(project: Project, search: _Search, theirs: pa.Table) -> np.ndarray:
    """A mask of those of their posts whose words are not their own, and so erase nobody else's.

    Those are retweets, texts that another person posted earlier, and short ones that another has.
    """
    their_times: dict[Passage, list] = defaultdict(list)
    other_times: dict[Passage, list] = defaultdict(list)
    for _, rows in _readable_files(project, search.own):
        table = rows.with_roles_as_cells(rows.table)
        alike = search.posts.repeated_in(table["text"])
        for times, mask in (
            (their_times, alike & search.own.own(table)),
            (other_times, alike & search.own.of_others(table)),
        ):
            passages = passages_of(table["text"].filter(mask))
            for passage, row in zip(passages, np.flatnonzero(mask), strict=True):
                times[passage].append(rows.times[row])

    def was_posted_earlier(passage: Passage) -> bool:
        own = their_times[passage]
        if not own or None in own:
            return False
        return any(time < min(own) for time in other_times[passage] if time)

    shared = other_times.keys() - search.posts.quotes
    shared.update(filter(was_posted_earlier, other_times))
    is_shared = np.array([passage in shared for passage in passages_of(theirs["text"])], bool)
    return is_shared | search.own.retweets_others(theirs["text"])


def _require_one_post(project: Project, marks: Marks, id: str) -> None:
    """Different people's short posts can have the same text, and must not go together."""
    cells = {
        tuple(extra)
        for _, rows in _readable_files(project, marks)
        for extra in rows.table.filter(rows.own(marks))["extra"].to_pylist()
    }
    if len(cells) > 1:
        raise SnasaError(
            f"The file of {id} has no ids, and other posts have the same text. Name it by another "
            "column, or erase them all with --where text=TEXT. Nothing was changed."
        )


def _readable_files(project: Project, marks: Marks) -> Iterator[tuple[Source, FileRows]]:
    """The others are dealt with when the files are cut."""
    for file in progress([file for file in user_files(project) if file.is_read], "searching"):
        with suppress(SnasaError), file.source(project) as source:
            rows = FileRows.open(replace(source, fields=marks.nested_fields))
            if len(rows.table):
                yield source, rows


def _reused_columns(source: Source) -> set[str]:
    try:
        columns = read(source, strict_columns=False).columns
    except SnasaError:
        return set()
    return {column_key(columns[role]) for role in _REUSED_ROLES if role in columns}


def _journal(search: _Search) -> Journal:
    lasting = search.posts if search.is_reused else search.posts | search.own
    return Journal(
        request=Request(column=search.column, marks=lasting), marks=search.posts | search.own
    )


def _nothing_found(search: _Search) -> str:
    if column_key(search.column) not in map(column_key, search.columns):
        known = choices(search.column, sorted(search.columns))
        return f"No file has a column {search.column!r}. {known}."
    message = f"No post has {search.column}={search.value}, so nothing was changed."
    if search.spellings:
        message += f" Some have {', '.join(sorted(search.spellings))}."
    return message
