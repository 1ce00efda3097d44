"""trained: a candidate version of a model. baseline: the linear model that it is compared with."""

import hashlib
import logging
import time
from contextlib import nullcontext
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.keys import digest
from snasa_core.data.posts import label_keys
from snasa_core.engine.work import Stage, Work
from snasa_core.models.explaining import examples_file
from snasa_core.models.inputs import BY_PEOPLE
from snasa_core.models.model import Model
from snasa_core.models.storage import EXAMPLES, FILES, model_files
from snasa_core.project import Project
from snasa_core.project.judging import HELD_OUT, SEEN, Seen, held_out_content
from snasa_core.project.lake import fingerprint
from snasa_core.project.registry import Registry, Version
from snasa_core.settings import libraries
from snasa_core.stages.corpus.clean import cleaner_for
from snasa_core.stages.dataset.rows import with_counts
from snasa_core.stages.dataset.sufficiency import rare_classes
from snasa_core.stages.prepare.modelling import (
    fitting_settings,
    lexicon_hashes,
    located,
    training_data,
)

VERSION = 3
HISTORY = pa.schema(
    {"epoch": pa.int64()}
    | dict.fromkeys(["loss", "pair_accuracy", "accuracy", "macro_f1", "log_loss"], pa.float64())
    | {"chosen": pa.bool_()}
)
log = logging.getLogger(__name__)


def settings(project: Project, name: str) -> object:
    versions = libraries.for_model(project.model(name))
    return [fitting_settings(project, name), versions, baseline_settings(project, name)]


def baseline_settings(project: Project, name: str) -> object:
    """With the libraries: after an upgrade, the old version may refuse to load."""
    model = project.model(name)
    cleaner = cleaner_for(project, model.corpora).settings()
    return [model.seed, cleaner, lexicon_hashes(project, name), libraries.for_model()]


def build(work: Work) -> None:
    work.carry("dev")  # all that the gate may see
    kind, registry = work.project.model(work.name).kind, Registry(work.project, work.name)
    rows = work.read("train")
    version = _version_id(work, rows)
    _fit(work, kind, rows, registry.folder(version), version)
    with registry.editing() as state:
        if not state.get(version):
            created = datetime.now(UTC).isoformat(timespec="seconds")
            inputs = _inputs(work, rows)
            state.versions.append(Version(id=version, created=created, kind=kind, inputs=inputs))
    about = registry.about(version)
    history = about["history"]
    work.write("history", pa.Table.from_pylist(history, HISTORY))
    work.facts |= {
        "version": version,
        "kind": kind,
        "epochs": len(history),
        "tried": about["tried"],
    }


def build_baseline(work: Work) -> None:
    rows = work.read("train").filter(~pc.field("helper") & pc.field("label").is_valid())
    if rare_classes(rows, work.found("dataset")["classes"]):  # it learns from translations alone
        return
    version = _version_id(work, rows)
    work.facts |= {"folder": f"{work.step.path}/{version}", "training_rows": len(rows)}
    _fit(work, "linear", rows, work.facts["folder"], version)


def _version_id(work: Work, train: pa.Table) -> str:
    """The same rows and settings give the same version, which is then not trained twice."""
    rows = [
        [
            digest(table["clean"]),
            label_keys(table),
            digest(table["given_label"].fill_null("")),
            table["near_key"].to_numpy(),
            table["weight"].to_numpy(),
            table["helper"].to_numpy(),
        ]
        for table in (train, work.read("dev"))
    ]
    content = [hashlib.sha256(column.tobytes()).hexdigest() for table in rows for column in table]
    tables, made = work.inputs[0].tables, ("intended", "morphs", "vocabulary", "pairs", "vectors")
    content += [tables[name][0].path for name in made if name in tables]
    if "teacher_labeled" in work.inputs[0].facts:
        content.append(work.found("teacher_labeled")["teacher_version"])
    return fingerprint([VERSION, work.step.stage.settings(work.project, work.name), content])[:10]


def _fit(work: Work, kind: str, train: pa.Table, folder: str, version: str) -> None:
    project, config = work.project, work.project.model(work.name)
    plain = {"kind": kind, "strict_cleaning": False} if work.step.stage is BASELINE else {}
    settings = located(project, work.name).model_copy(update=plain)
    beside = (SEEN, HELD_OUT) if plain else (SEEN, HELD_OUT, EXAMPLES)
    work.files = [f"{folder}/{name}" for name in (*beside, *FILES)]
    if work.lake.has_all(work.files):
        return
    with nullcontext() if plain else project.lock("training"):  # a baseline is small
        log.info("%s: training %s on %s rows", work.name, kind, f"{len(train):,}")
        cleaner = cleaner_for(project, config.corpora)
        start = time.process_time()
        data = training_data(work, train)
        model = Model.fit(cleaner, data, settings)
    model.about.update(
        name=work.name,
        version=version,
        config=config.model_dump(),
        seed=config.seed,
        seconds=round(time.process_time() - start, 2),
        code=_code_version(),
        libraries=libraries.for_model(config),
        inputs=_inputs(work, train),
        stages=work.inputs[0].facts,
    )
    rows = pa.concat_tables([train, work.read("dev")], promote_options="default")
    files = {SEEN: _seen(work, train).content(), HELD_OUT: held_out_content(model, data, rows)}
    if not plain:
        by_people = train.filter(pc.field("label_source").isin(BY_PEOPLE))
        files[EXAMPLES] = examples_file(model, by_people)
    for name, content in (files | model_files(model)).items():
        work.lake.write(f"{folder}/{name}", content)


def _inputs(work: Work, train: pa.Table) -> list[dict]:
    """The dataset's files, without the rows that later stages left out."""
    return with_counts(work.found("dataset")["inputs"], {"train": train})


def _seen(work: Work, train: pa.Table) -> Seen:
    if not (taught := work.inputs[0].facts.get("teacher_labeled")):
        return Seen.of(train)
    teacher = Registry(work.project, taught["teacher"])
    return Seen.of(train, teacher.seen(taught["teacher_version"]))


def _code_version() -> str:
    """The release, and a hash of the library's source in case it was edited."""
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in sources))
    return f"{metadata.version('snasa')}+{source.hexdigest()[:10]}"


TRAINED = Stage("trained", VERSION, build, settings)
BASELINE = Stage("baseline", VERSION, build_baseline, baseline_settings)
