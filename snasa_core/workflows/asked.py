"""What people have been asked about a corpus's posts, and what they have answered since its run.

A sheet is away for days while somebody fills it in, so the lake keeps the keys of its rows.
"""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import DamagedError, SnasaError
from snasa_core.data.ingestion import KEYS, ingest
from snasa_core.data.sheets import read_sheet
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Manifest, Part
from snasa_core.stages.corpus.inbox import hashes, inbox_path
from snasa_core.stages.corpus.intake import is_weak, open_file

_DRAWN = pa.schema(dict.fromkeys(KEYS, pa.int64()))


def drawn_folder(corpus: str, purpose: str) -> str:
    return f"corpora/{corpus}/sheets/{purpose}"


def record_drawn(lake: Lake, corpus: str, purpose: str, posts: pa.Table) -> None:
    lake.write_part(f"{drawn_folder(corpus, purpose)}/rows", posts.select(KEYS))


def drawn(lake: Lake, corpus: str, purpose: str) -> pa.Table:
    """The keys of the posts on all the sheets of one purpose, whether they came back or not."""
    folder = drawn_folder(corpus, purpose)
    tables = [_DRAWN.empty_table()]
    for path in (f"{folder}/{file}" for file in lake.files(folder) if file.endswith(".parquet")):
        try:
            tables.append(lake.read_part(Part(path=path, rows=0)))
        except DamagedError:
            raise DamagedError(
                f"{lake.locate(path)} is damaged. Restore it, or delete it: it only keeps the "
                "posts of one sheet from being drawn again."
            ) from None
    return pa.concat_tables(tables)


def labelled_since_run(project: Project, corpus: str, clean: Manifest) -> np.ndarray:
    """The keys of the texts that are labelled in files which no run has read yet."""
    known = set(project.lake.read(clean, "files", ["sha256"])["sha256"].to_pylist())
    keys = [np.empty(0, np.int64)]
    for file, digest in hashes(project, corpus).items():
        if digest and digest not in known:
            # A file that cannot be read has no labels to use. The next run will say why.
            with suppress(SnasaError):
                keys += _labelled_texts(project, corpus, file, digest)
    return np.concatenate(keys)


def _labelled_texts(project: Project, corpus: str, file: str, digest: str) -> list[np.ndarray]:
    settings = project.corpus(corpus)
    if is_weak(settings, file):
        return []
    with project.lake.local(inbox_path(corpus, file)) as path:
        answers = read_sheet(path, corpus, settings.read, file, settings.formerly)
        if answers is not None:
            return [answers["text_key"].drop_null().to_numpy()]
        with open_file(project, corpus, file, path) as reading:
            batches = (batch["posts"] for batch in ingest(reading, file, digest))
            labelled = (posts.filter(pc.field("label").is_valid()) for posts in batches)
            return [posts["text_key"].to_numpy() for posts in labelled]
