"""The ways in which a stage declares what it reads."""

from collections.abc import Callable, Iterable, Sequence

from snasa_core.engine.stage import Edge, Need, Stage, Step
from snasa_core.project.config import Config

# Names some corpora or models, given the settings and the owner of the step that needs them.
type Owners = Callable[[Config, str], Iterable[str]]


def itself(config: Config, name: str) -> list[str]:
    return [name]


def output_of(stage: Stage, owners: Owners = itself) -> Need:
    """All the tables and facts of a stage, for each of the owners that has it."""
    return _from(stage, owners, list(stage.tables), facts=True)


def facts_of(stage: Stage, owners: Owners = itself) -> Need:
    return _from(stage, owners, [], facts=True)


def tables_of(stage: Stage, *tables: str) -> Need:
    if unknown := set(tables) - set(stage.tables):
        raise ValueError(f"The stage {stage.name} has no table {', '.join(sorted(unknown))}.")
    return _from(stage, itself, tables, facts=False)


def latest(*tables: str) -> Need:
    """Each of a model's tables, from the last stage before this one that writes it."""

    def find(config: Config, name: str, earlier: Sequence[Step]) -> list[Edge]:
        steps = _steps_of_model(name, earlier)
        writers = {table: step for step in steps for table in step.stage.tables}
        return [Edge(writers[table], [table], facts=False) for table in tables]

    return find


def training_tables(config: Config, name: str, earlier: Sequence[Step]) -> list[Edge]:
    """The latest of every table that a model's stages have made for training. None is `test`."""
    steps = _steps_of_model(name, earlier)
    writers = {table: step for step in steps for table in step.stage.for_training}
    return [Edge(step, [table], facts=False) for table, step in writers.items()]


def training_facts(config: Config, name: str, earlier: Sequence[Step]) -> list[Edge]:
    """The facts of every stage that has made such a table."""
    steps = _steps_of_model(name, earlier)
    return [Edge(step, [], facts=True) for step in steps if step.stage.for_training]


def _from(stage: Stage, owners: Owners, tables: Sequence[str], facts: bool) -> Need:
    def find(config: Config, name: str, earlier: Sequence[Step]) -> list[Edge]:
        steps = {step.name: step for step in earlier if step.stage is stage}
        present = [owner for owner in owners(config, name) if owner in steps]
        return [Edge(steps[owner], tables, facts) for owner in present]

    return find


def _steps_of_model(name: str, steps: Sequence[Step]) -> list[Step]:
    return [step for step in steps if step.stage.area == "models" and step.name == name]
