"""The user's own files: those in the lake, those on their way in, and sheets in the project."""

import logging
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.base.files import is_temporary
from snasa_core.data.cutting import cut, may_hold
from snasa_core.data.cutting.rows import CannotCut, Cut, FileRows, Target
from snasa_core.project import Project
from snasa_core.project.config import CorpusConfig
from snasa_core.project.forgotten import forgotten_marks
from snasa_core.project.lake import fingerprint
from snasa_core.readers.folders import is_litter
from snasa_core.readers.names import Neighbours, surroundings_on_disk
from snasa_core.readers.options import ReadOptions, Source, Surroundings
from snasa_core.workflows.forgetting.tables import drawn_pages
from snasa_core.workflows.removed import REMOVED, SETTINGS, removed_corpora

FOLDERS = ("inbox", REMOVED)
_DATA = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl", ".parquet", ".gz")
_LARGEST_SEARCHED = 100_000_000  # bytes of a file in the project's folder
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class UserFile:
    """A file in an inbox, or one that was there until its corpus was removed."""

    path: str  # in the lake
    state: str  # a hash that changes when the file does
    options: ReadOptions
    labels: str | None  # the path of its file of labels
    label: str | None  # the one that its name or folder gives to all its posts
    long_posts: list[str]  # the paths of the files that have the whole of its longer texts

    @property
    def is_read(self) -> bool:
        return not is_litter(self.path.split("/"))

    @contextmanager
    def source(self, project: Project) -> Iterator[Source]:
        with ExitStack() as stack:

            def local(path: str) -> Path:
                return stack.enter_context(project.lake.local(path))

            labels = local(self.labels) if self.labels else None
            surroundings = Surroundings(self.label, tuple(map(local, self.long_posts)))
            yield Source(local(self.path), self.options, labels, surroundings=surroundings)

    def cut(self, project: Project, target: Target, scratch: Path) -> Cut | None:
        with self.source(project) as source:
            if self.is_read:
                found = cut(source, target, Path(tempfile.mkdtemp(dir=scratch)))
            elif may_hold(source.path, target.marks):
                raise CannotCut("it is a hidden or temporary file that may have the posts")
            else:
                found = None
            if found and source.path.is_symlink():
                raise CannotCut(f"it is a link, and {source.path.resolve()} would keep the posts")
        return found


def user_files(project: Project) -> list[UserFile]:
    """All of them, in use or not. A file of labels is given only with its file of texts."""
    corpora = {f"inbox/{name}": corpus for name, corpus in project.config.corpora.items()}
    corpora |= removed_corpora(project.lake)
    states = {
        f"{folder}/{name}": state
        for folder in FOLDERS
        for name, state in project.lake.files(folder).items()
        if not is_temporary(name.rpartition("/")[2]) and not name.endswith(f"/{SETTINGS}")
    }
    by_folder = defaultdict(list)
    for path in states:
        area, top, *rest = path.split("/")
        if rest:
            by_folder[f"{area}/{top}"].append("/".join(rest))
        else:
            by_folder[area].append(top)
    files = []
    for folder, names in by_folder.items():
        corpus = corpora.get(folder, CorpusConfig(language="en"))
        neighbours = Neighbours(names)
        for name in names:
            path = f"{folder}/{name}"
            own = corpus.file(name)
            options = own.read or corpus.read
            file = UserFile(
                path=path,
                state=fingerprint([path, states[path]]),
                options=options,
                labels=f"{folder}/{own.labels}" if f"{folder}/{own.labels}" in states else None,
                label=neighbours.label(name, options),
                long_posts=[f"{folder}/{one}" for one in neighbours.long_posts(name)],
            )
            files.append(file)
    label_files = {file.labels for file in files}
    return [file for file in files if file.path not in label_files]


def cut_all(
    project: Project, files: list[UserFile], target: Target, scratch: Path
) -> tuple[dict[UserFile, Cut], list[str]]:
    """The files that must change, as they would be. And for each that cannot, a line on why."""
    cuts = {}
    faults = []
    for file in files:
        try:
            if found := file.cut(project, target, scratch):
                cuts[file] = found
        except (CannotCut, OSError) as error:
            faults.append(f"{project.lake.locate(file.path)}: {error}")
    for file, found in cuts.items():
        sharing = [other for other in files if other.labels == file.labels and other != file]
        if found.labels and any(_labels(cuts.get(one)) != _labels(found) for one in sharing):
            faults.append(
                f"{project.lake.locate(file.path)}: another file has other rows, and the same "
                f"file of labels, {file.labels}"
            )
    return cuts, faults


def _labels(found: Cut | None) -> bytes | None:
    return found.labels.read_bytes() if found and found.labels else None


def search_project_folder(
    project: Project, target: Target, scratch: Path
) -> tuple[dict[Path, Cut], list[Path], list[str]]:
    """The sheets that must change, the other files that have the posts, and the faults."""
    sheets = {}
    others = []
    faults = []
    for path in _files_beside_lake(project):
        source = Source(path)
        try:
            if path.suffix == ".html":
                lines = path.read_text("utf-8", "replace").splitlines()
                if target.marks.traced_in(pa.array(lines, pa.string())).any():
                    others.append(path)
            elif not FileRows.open_sheet(source):
                if FileRows.open(source).doomed(target).any():
                    others.append(path)
            elif found := cut(source, target, Path(tempfile.mkdtemp(dir=scratch))):
                sheets[path] = found
        except CannotCut as error:
            faults.append(f"{path}: {error}")
        except (SnasaError, OSError):
            continue  # It is no file of posts.
    return sheets, others, faults


def _files_beside_lake(project: Project) -> Iterator[Path]:
    """Those in the project's folder, and any that a user saved beside the reports."""
    lake = Path(project.lake.locate(""))
    pages = {lake / page for page in drawn_pages(project.lake).values()}
    steps = {lake / step for step in drawn_pages(project.lake)}
    for name, folders, files in chain(os.walk(project.root), os.walk(lake / "reports")):
        folder = Path(name)
        if folder == lake or folder in steps or "pyvenv.cfg" in files:
            folders.clear()
            continue
        folders[:] = sorted(one for one in folders if not is_litter([one]))
        for path in (folder / file for file in sorted(files) if not is_litter([file])):
            is_data = path.suffix.lower() in (*_DATA, ".html") and path.is_file()
            if is_data and path not in pages and path.stat().st_size <= _LARGEST_SEARCHED:
                yield path


@contextmanager
def without_forgotten(project: Project, name: str, sources: list[Source]) -> Iterator[list[Source]]:
    """The files that are being added, or copies of them without the posts that were forgotten."""
    target = Target(forgotten_marks(project.lake))
    if not target.marks:
        yield sources
        return
    corpus = project.config.corpora.get(name)
    inherited = corpus.read if corpus else ReadOptions()
    with tempfile.TemporaryDirectory() as scratch:
        left = [_without(source, inherited, target, scratch) for source in sources]
        if sources and not any(left):
            raise SnasaError("All these posts were forgotten, so there is nothing to add.")
        yield [source for source in left if source]


def _without(source: Source, inherited: ReadOptions, target: Target, scratch: str) -> Source | None:
    options = inherited.model_copy(update=source.options.model_dump(exclude_defaults=True))
    found = _cut_copy(replace(source, options=options), target, scratch)
    if found:
        log.info("%s: %d forgotten posts are left out.", source.path.name, len(found.removed))
        if found.is_spent:
            return None
    surroundings = surroundings_on_disk(source.path, options)
    long_posts = {one: _cut_copy(Source(one), target, scratch) for one in surroundings.long_posts}
    left = [
        new.path if new else old for old, new in long_posts.items() if not (new and new.is_spent)
    ]
    source = replace(source, surroundings=replace(surroundings, long_posts=tuple(left)))
    return (
        replace(source, path=found.path, labels=found.labels or source.labels) if found else source
    )


def _cut_copy(source: Source, target: Target, scratch: str) -> Cut | None:
    """The copy lies in folders with the names of the file's own, which may say its split."""
    folder = Path(tempfile.mkdtemp(dir=scratch), *source.path.absolute().parent.parts[1:][-2:])
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return cut(source, target, folder)
    except CannotCut as error:
        raise SnasaError(
            f"{source.path} cannot be copied without the posts that were forgotten: {error}."
        ) from None
