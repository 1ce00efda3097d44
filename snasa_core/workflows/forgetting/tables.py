"""What the pipeline has stored of forgotten posts: tables, versions and pages.

Tables are found by their columns and not by their stage, so those of any stage are covered, and so
are the ones that no manifest names any more.
"""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from snasa_core.base.errors import SnasaError
from snasa_core.base.files import is_temporary
from snasa_core.data.cutting.rows import Target
from snasa_core.data.keys import text_keys
from snasa_core.models.about import About
from snasa_core.models.storage import SUMMARY
from snasa_core.project import Project
from snasa_core.project.judging import Seen
from snasa_core.project.lake import Lake, Manifest, Part
from snasa_core.stages.corpus.inbox import inbox_path
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.monitor.change_tables import EVIDENCE, EVIDENCE_TABLE
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.stages.publish.report import OVERVIEW, OVERVIEW_PAGE, REPORT, page_path

AREAS = ("corpora", "models", "reports", "papers")
# What a model keeps when it must learn again. Its dataset holds each row in its split.
_KEPT = {DATASET.name, PREDICTIONS.name, "versions"}

type Mask = Callable[[pa.Table], np.ndarray]


@dataclass
class Traces:
    """Where the lake has the posts."""

    files: set[str] = field(default_factory=set)  # Parquet files
    versions: set[str] = field(default_factory=set)  # the folders of those that learned from them

    @property
    def corpora(self) -> set[str]:
        return {path.split("/")[1] for path in self.files if path.startswith("corpora/")}

    @property
    def models(self) -> set[str]:
        """The models that did more with the posts than score them."""
        places = (path.split("/") for path in self.files | self.versions)
        return {
            name
            for area, name, stage, *_ in places
            if area == "models" and stage != PREDICTIONS.name
        }


def stored_files(lake: Lake, *folders: str) -> list[str]:
    """The files below these folders, or by default all that the pipeline has written."""
    # Users save files of their own beside the reports.
    folders = folders or (*(area for area in AREAS if area != "reports"), *drawn_pages(lake))
    return [f"{folder}/{name}" for folder in folders for name in lake.files(folder)]


def tables_with_texts(lake: Lake, *folders: str) -> Iterator[tuple[str, pa.Table | None]]:
    """Each Parquet file that has texts. One that is damaged gives None, since it may have some."""
    for path in stored_files(lake, *folders):
        if path.endswith(".parquet"):
            try:
                file = _open(lake, path)
                names = {"id", "text", "extra", "file"}.intersection(file.schema_arrow.names)
                if "text" in names:
                    yield path, file.read(sorted(names))
            except (pa.ArrowException, OSError):
                yield path, None
            except SnasaError:
                continue  # A run has just replaced it.


def has_columns_of_posts(rows: pa.Table) -> bool:
    return {"id", "text", "extra"}.issubset(rows.column_names)


def doomed_rows(rows: pa.Table, target: Target) -> np.ndarray:
    """A table without the user's columns cannot tell whose a short text is, so it loses it."""
    if rows.column_names == EVIDENCE.names:
        return np.ones(len(rows), bool)
    if has_columns_of_posts(rows):
        return target.marks.found_in(rows)
    text_key, _ = text_keys(rows["text"].combine_chunks().cast(pa.string()).fill_null(""))
    return np.isin(text_key, list(target.text_keys)) | target.marks.repeated_in(rows["text"])


def find_traces(lake: Lake, target: Target, files: set[str]) -> Traces:
    """`files` are the inbox's files that have had the posts, by their paths in the lake."""
    traces = Traces()
    for path, rows in tables_with_texts(lake):
        if rows is None or doomed_rows(rows, target).any():
            traces.files.add(path)
    steps = {path.rpartition("/")[0] for path in traces.files}
    for path in stored_files(lake):
        folder, _, name = path.rpartition("/")
        # The words behind a trend's changes come from many posts, and cannot be traced to them.
        if folder in steps and name.startswith(EVIDENCE_TABLE):
            traces.files.add(path)
        if not is_version(folder):
            continue
        if path in traces.files or (name == SUMMARY and _has_learned(lake, folder, target, files)):
            traces.versions.add(folder)
    return traces


def is_version(folder: str) -> bool:
    return folder.split("/")[2:3] == ["versions"]


def _has_learned(lake: Lake, folder: str, target: Target, files: set[str]) -> bool:
    """Whether a version learned from the posts, or may have. `files` are those that had them."""
    try:
        seen = Seen.read(lake, folder)
        about = About.model_validate(json.loads(lake.content(f"{folder}/{SUMMARY}"))["about"])
        offered = DATASET.facts_in(about.stages).inputs
    except (SnasaError, ValueError, LookupError, EOFError, BadZipFile):
        return True  # It is damaged, so nothing shows that it did not.
    if np.isin(seen.texts, list(target.text_keys)).any():
        return True
    # Rows that it was not trained on may still have given it morphs or a vocabulary. No keys are
    # kept of those, and release 0.1.0 kept none of any text.
    accounted = {(one.corpus, one.file): one.train for one in about.inputs if len(seen.texts)}
    return any(
        inbox_path(one.corpus, one.file) in files
        and one.train > accounted.get((one.corpus, one.file), 0)
        for one in offered
    )


def drop_what_was_fitted(lake: Lake, model: str) -> None:
    """Words, morphs and vectors come from texts too, but cannot be traced to them."""
    for entry in set(lake.folders(f"models/{model}")) - _KEPT:
        lake.remove_folder(f"models/{model}/{entry}")


def scrub(lake: Lake, paths: set[str], doomed: Mask) -> None:
    """Take the doomed rows out of these Parquet files. Their steps are then out of date."""
    present = stored_files(lake)
    paths = paths.intersection(present)
    in_use = set()
    for path in present:
        if path.endswith("/manifest.json"):
            in_use |= _scrub_step(lake, path.removesuffix("/manifest.json"), paths, doomed)
    for path in paths - in_use:
        rows = _without(lake, path, doomed)
        if rows is not None and is_version(path):
            content = BytesIO()
            pq.write_table(rows, content, compression="zstd")
            lake.write(path, content.getvalue())
        else:
            lake.remove(path)


def _scrub_step(lake: Lake, step: str, paths: set[str], doomed: Mask) -> set[str]:
    """A part is named by its content, so the manifest gets new parts. Gives the sound ones."""
    manifest = _manifest(lake, step)
    if manifest is None or paths.isdisjoint(manifest.paths()):
        return set()
    written = set()

    def scrubbed(part: Part) -> Part:
        rows = _without(lake, part.path, doomed) if part.path in paths else None
        if rows is not None:
            part = lake.write_part(part.path.rpartition("-")[0], rows, part.source)
            written.add(part.path)
        return part

    tables = {name: list(map(scrubbed, parts)) for name, parts in manifest.tables.items()}
    lake.commit(manifest.model_copy(update={"tables": tables, "key": ""}))
    return written


def _without(lake: Lake, path: str, doomed: Mask) -> pa.Table | None:
    """None if the file is damaged."""
    try:
        rows = _open(lake, path).read()
    except (pa.ArrowException, OSError):
        return None
    return rows.filter(~doomed(rows))


def drawn_pages(lake: Lake) -> dict[str, str]:
    """The page of each report's step. Any other file beside them was saved there by a user."""
    pages = {}
    for owner in lake.folders("reports"):
        stages = lake.folders(f"reports/{owner}")
        if REPORT.name in stages:
            pages[REPORT.path(owner)] = page_path(owner)
        if OVERVIEW.name in stages:
            pages[OVERVIEW.path(owner)] = OVERVIEW_PAGE
    return pages


def drop_pages(lake: Lake, spare: Collection[str] = ()) -> None:
    """A report quotes texts. The next run draws it again. The steps in `spare` keep theirs."""
    for step, page in drawn_pages(lake).items():
        if step not in spare:
            lake.remove(page)
            lake.remove_folder(step)


def drop_half_written(lake: Lake, folder: str) -> None:
    """Remove what killed processes left below a folder. Nothing may be writing there."""
    for name in lake.files(folder):
        if is_temporary(name.rpartition("/")[2]):
            lake.remove(f"{folder}/{name}")


def drop_earlier_parts(project: Project, steps: list[str]) -> None:
    """A step keeps the parts of its last build too. Those may name a file that was erased."""
    lake = project.lake
    for step in steps:
        with project.lock(step, quiet=True):
            manifest = _manifest(lake, step)
            paths = {f"{step}/{name}" for name in lake.files(step) if name.endswith(".parquet")}
            for path in paths.difference(manifest.paths()) if manifest else ():
                lake.remove(path)


def _manifest(lake: Lake, step: str) -> Manifest | None:
    try:
        return lake.manifest(step)
    except SnasaError:
        return None  # It is damaged, so its step will be built afresh.


def _open(lake: Lake, path: str) -> pq.ParquetFile:
    return pq.ParquetFile(pa.py_buffer(lake.content(path)))
