"""baseline: the linear model that a model's report compares it with."""

import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.engine.needs import tables_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.fitting.preparation import Setup
from snasa_core.fitting.sufficiency import shortage
from snasa_core.project import Project
from snasa_core.project.config import Config
from snasa_core.project.judging import Seen
from snasa_core.settings import libraries
from snasa_core.settings.model import ModelSettings
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.model.fit import STORED, fit, store, version_id
from snasa_core.stages.prepare import read_tables, setup_of


class BaselineFacts(BaseModel):
    folder: str | None = None  # none for a model that learns from translations alone
    training_rows: int = 0


def applies(config: Config, name: str) -> bool:
    model = config.models[name]
    aided = model.helpers or model.teacher or model.strict_cleaning
    is_its_own_baseline = model.kind == "linear" and not aided
    return not model.experiment and not is_its_own_baseline


def settings(project: Project, name: str) -> object:
    return _setup(project, name).fitting_settings()


def build(work: Work) -> BaselineFacts:
    tables = dict(read_tables(work.lake, work.inputs))
    train = tables["train"].filter(~pc.field("helper") & pc.field("label").is_valid())
    tables["train"] = train
    if shortage(tables):
        return BaselineFacts()
    version = version_id(work, tables, settings(work.project, work.name))
    folder = f"{work.path}/{version}"
    work.files = [f"{folder}/{name}" for name in STORED]
    if not work.lake.has_all(work.files):
        model, held_out = fit(work, tables, _setup(work.project, work.name), version)
        store(work, folder, model, Seen.of(train), held_out)
    return BaselineFacts(folder=folder, training_rows=len(train))


def _setup(project: Project, name: str) -> Setup:
    model, setup = project.model(name), setup_of(project, name)
    plain = ModelSettings(kind="linear", seed=model.seed, lexicons=model.lexicons)
    return Setup(plain, setup.languages, setup.cleaner, setup.root, setup.targets)


BASELINE = Stage(
    name="baseline",
    area="models",
    version=5,
    description="The linear model that the report compares with, trained on the target's own rows.",
    build=build,
    needs=[tables_of(DATASET, "train", "dev", "dropped", "classes")],
    settings=settings,
    libraries=lambda project, name: libraries.for_model(),
    facts=BaselineFacts,
    applies=applies,
    local=True,
)
