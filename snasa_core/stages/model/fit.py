"""Fitting a model on a step's tables, and storing it with what is needed to judge it."""

import hashlib
import json
import logging
import time
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import pyarrow as pa

from snasa_core.engine.work import Work
from snasa_core.fitting.preparation import Setup, Tables, never_trained, training_data
from snasa_core.fitting.recipe import fit_prepared
from snasa_core.models.model import Model
from snasa_core.models.portable.conversion import made_portable
from snasa_core.models.storage import FILES, version_files
from snasa_core.project import shared_weights
from snasa_core.project.judging import HELD_OUT, SEEN, Seen, held_out_content
from snasa_core.project.lake import fingerprint
from snasa_core.settings import libraries

STORED = (SEEN, HELD_OUT, *FILES)
_ROWS = ("train", "dev", "dropped", "weak", "intended")
# These columns say where a row came from. No model learns from them.
_PROVENANCE = ["id", "text", "file", "line", "mixing", "translation", "row_key"]
log = logging.getLogger(__name__)


def version_id(work: Work, tables: Tables, settings: object) -> str:
    """The same tables and settings give the same version, which is then not trained twice."""
    ignored = set(_PROVENANCE)
    if work.project.model(work.name).encoder_name:
        ignored.remove("text")  # Only a transformer reads a text as it was written.
    content = {name: _content_hash(tables[name], ignored) for name in _ROWS if name in tables}
    for name in tables.keys() - content.keys():
        content[name] = fingerprint([part.path for part in work.source_of(name).tables[name]])
    return fingerprint([work.rules, settings, content])[:10]


def _content_hash(rows: pa.Table, ignored: set[str]) -> str:
    """Renaming a file, or moving a row to another, leaves it as it is."""
    found = hashlib.sha256()
    for name in rows.column_names:
        if name in ignored:
            continue
        found.update(json.dumps([name, rows[name].to_pylist()]).encode())
    return found.hexdigest()


def fit(work: Work, tables: Tables, setup: Setup, version: str) -> tuple[Model, bytes]:
    """The model, and the content of its HELD_OUT file."""
    settings = setup.settings
    log.info("%s: training %s on %s rows", work.name, settings.kind, f"{len(tables['train']):,}")
    start = time.process_time()
    data = training_data(tables, setup)
    model = fit_prepared(tables, data, setup)
    lineage = {
        "name": work.name,
        "version": version,
        "config": settings.model_dump(),
        "seed": settings.seed,
        "seconds": round(time.process_time() - start, 2),
        "code": _code_version(),
        "libraries": libraries.for_model(settings),
    }
    rows = pa.concat_tables([tables["train"], never_trained(tables)], promote_options="default")
    held_out = held_out_content(model, data, rows)
    return replace(model, about=model.about.model_copy(update=lineage)), held_out


def store(work: Work, folder: str, model: Model, seen: Seen, held_out: bytes) -> None:
    """The model's own files come last, since the last of them marks the folder as whole."""
    files, shared = version_files(made_portable(model))
    with shared_weights.storing(work.project, shared):
        for name, content in ({SEEN: seen.content(), HELD_OUT: held_out} | files).items():
            work.lake.write(f"{folder}/{name}", content)


def _code_version() -> str:
    """The release, and a hash of the library's source in case it was edited."""
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in sources))
    return f"{metadata.version('snasa')}+{source.hexdigest()[:10]}"
