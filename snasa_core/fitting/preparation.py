"""The declaration of a preparation: something worked out from the rows before a model is fitted.

A preparation turns tables into tables, and knows nothing of the lake. The pipeline makes a stage of
each one, and `SentimentClassifier` runs the same ones in memory.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.resources.abc import Traversable
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel

from snasa_core.models.inputs import TrainingData
from snasa_core.settings.model import ModelSettings
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.lexicon import Lexicon, lexicon_files

type Tables = Mapping[str, pa.Table]


@dataclass(frozen=True)
class Setup:
    """Everything that a model is made from, apart from its rows."""

    settings: ModelSettings
    languages: list[str]  # the targets' first, then the helpers'
    cleaner: Cleaner
    root: Path = Path()  # the files that the settings name are found from here
    targets: int = 1  # how many of the languages are the targets'

    def path(self, named: str) -> Path:
        return self.root / Path(named).expanduser()

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon.of(self._lexicon_files(), self.cleaner.spelling)

    @property
    def located(self) -> ModelSettings:
        """The settings, with the full path of an encoder or parser that is a folder."""
        changes: dict[str, object] = {}
        if folder := self._folder(self.settings.encoder_name):
            changes["encoder"] = self.settings.encoder.model_copy(update={"model": str(folder)})
        if folder := self._folder(self.settings.parser):
            changes["parser"] = str(folder)
        return self.settings.model_copy(update=changes)

    def with_settings(self, **changes: object) -> "Setup":
        return replace(self, settings=self.settings.model_copy(update=changes))

    def fitting_settings(self) -> object:
        """The settings that a classifier's `fit` reads, as values that can be hashed."""
        settings = self.settings
        return [
            settings.model_dump(include={"kind", "seed", "training", "encoder", "parser"}),
            [settings.reads, settings.strict_cleaning, settings.whole_grid, settings.encoder_name],
            self.cleaner.settings(),
            self.lexicon_hashes(),
            self.languages[: self.targets],
        ]

    def encoder_files(self) -> list[Path]:
        folder = self._folder(self.settings.encoder_name)
        return sorted(file for file in folder.iterdir() if file.is_file()) if folder else []

    def lexicon_hashes(self) -> list[str]:
        return [
            hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else "missing"
            for file in self._lexicon_files()
        ]

    def _lexicon_files(self) -> list[Traversable]:
        return lexicon_files(self.settings.lexicons, self.languages, self.root)

    def _folder(self, name: str | None) -> Path | None:
        return self.path(name) if name and self.path(name).is_dir() else None


@dataclass(frozen=True, eq=False, kw_only=True)
class Preparation[Facts: BaseModel]:
    name: str  # a kind of model lists those that it needs, in settings/kinds.py
    version: int  # raise it when the same tables and settings would give something else
    description: str  # for users: what one row of its first table is
    run: Callable[[Tables, Setup], tuple[Tables, Facts]]

    # What it reads. In the pipeline, it runs again only when one of these changes.
    reads: Sequence[str] | None  # None is for all the tables that have been made for training
    settings: Callable[[Setup], object] = lambda setup: None
    files: Callable[[Setup], list[Path]] = lambda setup: []

    # What it gives. A schema of None is for columns that depend on the data.
    tables: Mapping[str, pa.Schema | None]
    for_training: Sequence[str]  # these reach the model, in place of any of the same name
    facts: type[Facts]
    # Claims about its tables, beside those that it read. Each gives what is wrong, or None.
    blocking: Sequence[Callable[[Tables], str | None]] = field(default=())

    trains: bool = False  # it fits networks, so it waits its turn for the GPU


def classes_table(classes: Sequence[str]) -> pa.Table:
    return pa.table({"label": pa.array(classes, pa.string())})


def classes_of(tables: Tables) -> list[str]:
    return tables["classes"]["label"].to_pylist()


def never_trained(tables: Tables) -> pa.Table:
    """The rows that only judge: dev, and then any that a review dropped."""
    found = [tables[name] for name in ("dev", "dropped") if name in tables]
    return pa.concat_tables(found, promote_options="default") if found else tables["train"][:0]


def training_data(tables: Tables, setup: Setup) -> TrainingData:
    """From the tables that have been made for training, of which only `train` must have rows."""
    train, dev = tables["train"], never_trained(tables)
    data = TrainingData.of(classes_of(tables), train, dev, setup.settings.seed, setup.lexicon)
    return replace(data, prepared=tables)


def prepare(
    preparations: Iterable[Preparation], tables: Tables, setup: Setup
) -> tuple[Tables, dict[str, BaseModel]]:
    """Run those that the model needs. Gives the tables for training, and each one's facts."""
    facts = {}
    for one in preparations:
        if one.name in setup.settings.stages:
            names = tables if one.reads is None else one.reads
            read = {name: tables[name] for name in names if name in tables}
            made, facts[one.name] = one.run(read, setup)
            tables = {**tables, **{name: made[name] for name in one.for_training}}
    return tables, facts
