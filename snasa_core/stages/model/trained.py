"""trained: a candidate version of a model."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.engine.needs import training_facts, training_tables
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.fitting.preparation import Tables
from snasa_core.fitting.prior.tables import rows_learned_from
from snasa_core.models.explaining import examples_file
from snasa_core.models.inputs import BY_PEOPLE
from snasa_core.models.storage import EXAMPLES
from snasa_core.project import Project
from snasa_core.project.judging import Seen
from snasa_core.project.registry import STARTING, Registry, Version
from snasa_core.stages.dataset.rows import DATASET, with_counts
from snasa_core.stages.model.fit import STORED, fit, store, version_id
from snasa_core.stages.model.teaching import teacher_in
from snasa_core.stages.prepare import (
    TRAINING_LOCK,
    file_hashes,
    model_libraries,
    read_tables,
    setup_of,
)

HISTORY = pa.schema(
    {"epoch": pa.int64()}
    | dict.fromkeys(["loss", "pair_accuracy", "accuracy", "macro_f1", "log_loss"], pa.float64())
    | {"chosen": pa.bool_()}
)


class TrainedFacts(BaseModel):
    version: str
    kind: str
    epochs: int
    tried: list[dict[str, Any]]  # the points of a baseline's grid


def settings(project: Project, name: str) -> object:
    setup = setup_of(project, name)
    return [setup.fitting_settings(), file_hashes(project, setup.encoder_files())]


def build(work: Work) -> TrainedFacts:
    registry = Registry(work.project, work.name)
    kind = work.project.model(work.name).kind
    tables = read_tables(work.lake, work.inputs)
    # A student's version depends on its teacher's, whose rows it counts as seen.
    taught = teacher_in(work.facts)
    teacher = taught.teacher_version if taught else None
    version = version_id(work, tables, [settings(work.project, work.name), teacher])
    folder = registry.folder(version)
    work.files = [f"{folder}/{name}" for name in (EXAMPLES, *STORED)]
    if not (work.lake.has_all(work.files) and work.lake.has_all(registry.shared_files(version))):
        _train(work, tables, version, folder)
    work.files += registry.shared_files(version)

    about = registry.about(version)
    if not about.measured:
        kind = STARTING
    with registry.editing() as state:
        if not state.get(version):
            created = datetime.now(UTC).isoformat(timespec="seconds")
            inputs = [file.model_dump() for file in about.inputs]
            state.versions.append(Version(id=version, created=created, kind=kind, inputs=inputs))
        elif listed := state.get(version):
            # Today's rows give this very version, so it learned nothing that has been erased.
            listed.retiring = False
    work.write("history", about.history)
    return TrainedFacts(version=version, kind=kind, epochs=len(about.history), tried=about.tried)


def _train(work: Work, tables: Tables, version: str, folder: str) -> None:
    with work.project.lock(TRAINING_LOCK):
        model, held_out = fit(work, tables, setup_of(work.project, work.name), version)
    train = tables["train"]
    learned = rows_learned_from(tables)
    lineage = {
        "stages": work.facts,
        # The dataset counts rows that a later stage may have left out.
        "inputs": with_counts(DATASET.facts_in(work.facts).inputs, {"train": learned}),
        "preparation_seconds": sum({one.step: one.seconds for one in work.inputs}.values()),
    }
    model = replace(model, about=model.about.model_copy(update=lineage))
    by_people = train.filter(pc.field("label_source").isin(BY_PEOPLE))
    work.lake.write(f"{folder}/{EXAMPLES}", examples_file(model, by_people))
    store(work, folder, model, Seen.of(learned, _seen_by_teacher(work)), held_out)


def _seen_by_teacher(work: Work) -> Seen | None:
    taught = teacher_in(work.facts)
    if taught is None:
        return None
    return Registry(work.project, taught.teacher).seen(taught.teacher_version)


TRAINED = Stage(
    name="trained",
    area="models",
    version=6,
    description="A candidate version of the model. Its table has one row per epoch.",
    build=build,
    needs=[training_tables, training_facts],
    settings=settings,
    libraries=model_libraries,
    tables={"history": HISTORY},
    facts=TrainedFacts,
    local=True,
    queue="gpu",
)
