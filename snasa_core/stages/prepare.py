"""A stage for each preparation of the recipe. It keeps their tables in the lake."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial, wraps
from pathlib import Path

from pydantic import BaseModel

from snasa_core.engine.needs import latest, training_tables
from snasa_core.engine.stage import Check, Stage
from snasa_core.engine.work import Output, Work
from snasa_core.fitting.preparation import Preparation, Setup, Tables
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Manifest
from snasa_core.settings import libraries
from snasa_core.stages.corpus.clean import cleaner_for

TRAINING_LOCK = "training"  # one model trains at a time


@cache
def stage_of[Facts: BaseModel](preparation: Preparation[Facts]) -> Stage[Facts]:
    reads = preparation.reads
    return Stage(
        name=preparation.name,
        area="models",
        version=preparation.version,
        description=preparation.description,
        build=partial(_build, preparation),
        needs=[training_tables if reads is None else latest(*reads)],
        settings=partial(_settings, preparation),
        libraries=model_libraries,
        tables=preparation.tables,
        facts=preparation.facts,
        for_training=preparation.for_training,
        blocking=[_on_output(check) for check in preparation.blocking],
        applies=lambda config, name: preparation.name in config.models[name].stages,
        local=True,
        queue="gpu" if preparation.trains else "cpu",
    )


def setup_of(project: Project, name: str) -> Setup:
    model = project.model(name)
    languages = [project.corpus(corpus).language for corpus in model.corpora + model.helpers]
    return Setup(
        model, languages, cleaner_for(project, model.corpora), project.root, len(model.corpora)
    )


def model_libraries(project: Project, name: str) -> dict[str, str | None]:
    return libraries.for_model(project.model(name))


def file_hashes(project: Project, files: list[Path]) -> list[tuple[str, str]]:
    """Without their folders, so that a project can move."""
    return [(file.name, project.digest(file)) for file in files]


def read_tables(lake: Lake, manifests: list[Manifest]) -> Tables:
    """All their tables. Of two with one name, the later counts."""
    sources = {name: manifest for manifest in manifests for name in manifest.tables}
    return {name: lake.read(manifest, name) for name, manifest in sources.items()}


def _settings(preparation: Preparation, project: Project, name: str) -> object:
    setup = setup_of(project, name)
    return [preparation.settings(setup), file_hashes(project, preparation.files(setup))]


def _build[Facts: BaseModel](preparation: Preparation[Facts], work: Work) -> Facts:
    tables = read_tables(work.lake, work.inputs)
    with work.project.lock(TRAINING_LOCK) if preparation.trains else nullcontext():
        made, facts = preparation.run(tables, setup_of(work.project, work.name))
    for name, table in made.items():
        work.write(name, table)
    return facts


def _on_output(check: Callable[[Tables], str | None]) -> Check:
    @wraps(check)
    def checked(output: Output) -> str | None:
        return check(read_tables(output.project.lake, [*output.inputs, output.manifest]))

    return checked
