"""`snasa export`: write the promoted version to a folder that stands alone, with its model card."""

import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow.parquet as pq

from snasa_core.base.files import export_files
from snasa_core.models.model import Model
from snasa_core.models.portable.conversion import made_portable
from snasa_core.models.storage import EXAMPLES, FILES, SUMMARY, model_files
from snasa_core.project.config import ModelConfig
from snasa_core.project.registry import Registry
from snasa_core.reports.pages import render
from snasa_core.reports.verdict import verdict_of
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.publish.results import caveats, guessing_warnings, results, unmeasured

_Files = Iterable[tuple[str, bytes | IO[bytes]]]


def export(registry: Registry, target: Path, with_examples: bool) -> str:
    """Give the version that was exported. Its examples are users' texts, so they are optional."""
    version = registry.resolve()
    model = registry.load(version)  # What does not load here would not load there either.
    optional = [EXAMPLES] if with_examples else []
    registry.require_sound(version, optional)
    card = [("README.md", _card(registry, version, with_examples).encode())]
    examples = _stored(registry, version, optional)
    export_files(target, chain(card, examples, _model(registry, version, model)))
    return version


def _model(registry: Registry, version: str, model: Model) -> _Files:
    """Format 1 spelled out its morphs, and some are whole texts, so it is never copied.

    Nor is a version that shares pretrained weights with others.
    """
    summary = json.loads(registry.lake.content(f"{registry.folder(version)}/{SUMMARY}"))
    if summary["format"] == 1 or summary["shared"]:
        return model_files(made_portable(model)).items()
    return _stored(registry, version, FILES)


def _stored(registry: Registry, version: str, names: Iterable[str]) -> _Files:
    for name in names:
        with registry.lake.open(f"{registry.folder(version)}/{name}") as file:
            yield name, file


def _card(registry: Registry, version: str, with_examples: bool) -> str:
    project = registry.project
    about = registry.about(version)
    config = ModelConfig(**about.config)
    record = registry.read().get(version)
    assert record is not None
    examples = 0
    if with_examples:
        with registry.lake.open(f"{registry.folder(version)}/{EXAMPLES}") as file:
            examples = pq.ParquetFile(file).metadata.num_rows
    own = [
        row
        for row in results(project)
        if row["model"] == registry.name and row["version"] == version
    ]
    unscored = [
        f"Its errors on {row['corpus']} are unmeasured: it had too few labels."
        for row in unmeasured(project)
        if row["model"] == registry.name
    ]
    corpora = project.config.corpora
    return render(
        "card.md",
        name=registry.name,
        kind=record.kind,
        created=record.created,
        languages=dict.fromkeys(
            corpora[name].language for name in config.corpora if name in corpora
        ),
        classes=DATASET.facts_in(about.stages).classes,
        about=about,
        examples=examples,
        results=own,
        verdict_of=verdict_of,
        corpora=corpora,
        encoder=config.encoder_name and Path(config.encoder_name).name,
        warnings=[*guessing_warnings(own), *unscored],
        caveats=caveats(project, own),
    )
