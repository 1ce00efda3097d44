"""What `snasa.toml` may say. docs/configuration.md describes each key."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from snasa_core.base.errors import SnasaError, check_format, choices
from snasa_core.papers.experiments import TABLES
from snasa_core.readers.options import ReadOptions
from snasa_core.settings.model import ModelSettings
from snasa_core.settings.table import Settings

FORMAT = 1
OWN_LAKE = "data_lake"
AUTO = "auto"  # the language of a stream in several


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(f"{name!r} cannot be a name. Use up to 64 of a-z, A-Z, 0-9, _ and -")
    return name


def _language(code: str) -> str:
    if code.lower() != AUTO and not re.fullmatch(r"[a-z]{2,3}(-[a-z0-9]{2,8})*", code.lower()):
        raise ValueError(
            f"{code!r} is not a language code. Use one like te, or hi-en if mixed, or {AUTO}"
        )
    return code.lower()


Name = Annotated[str, AfterValidator(_name)]


class FileConfig(Settings):
    """What holds for one file of a corpus's inbox."""

    read: ReadOptions | None = None  # in place of the corpus's
    labels: str | None = None  # the inbox file with this one's labels
    weak: bool = False  # its labels came from an LLM, a rule or another model
    # This retires the content that the file had when the key was first seen.
    superseded: bool = False
    # Content with this SHA-256 is used under this name, although the corpus lists it as superseded.
    restored: str | None = None
    # Content with this SHA-256 is used, although it was quarantined for its labels.
    accepted: str | None = None


class CorpusConfig(Settings):
    """The table `[corpora.NAME]`."""

    language: Annotated[str, AfterValidator(_language)]
    credit: str = ""
    terms: str = ""
    caveat: str = ""
    dev_share: float = Field(default=0.1, gt=0, le=0.4)
    test_share: float = Field(default=0.1, gt=0, le=0.4)
    max_rejected: float = Field(default=0.05, ge=0, le=1)
    spelling_variants: bool = True
    read: ReadOptions = ReadOptions()
    files: dict[str, FileConfig] = {}
    superseded: list[str] = []  # the SHA-256 of each content that is no longer used
    formerly: list[Name] = []  # its earlier names, which the sheets of that time still have

    def file(self, name: str) -> FileConfig:
        return self.files.get(name, FileConfig())


class ModelConfig(ModelSettings):
    """The table `[models.NAME]`: how a model is trained, and on which corpora."""

    corpora: list[str] = Field(min_length=1)
    helpers: list[str] = []
    teacher: str | None = None
    parallel: str | None = None  # the column with each text's translation, which the teacher reads
    sample: int | None = Field(default=None, ge=100)  # of the targets' labelled training rows
    experiment: bool = False  # it is evaluated, but scores no posts and is in no language's report

    @property
    def stages(self) -> tuple[str, ...]:
        if not self.teacher:
            return super().stages
        # A teacher labels all the rows that emoji could.
        return tuple(stage for stage in super().stages if stage not in ("emoji_labeled", "aids"))


class RetrainSettings(Settings):
    schedule: str = "0 3 * * *"
    timezone: str = "UTC"
    labelled_rows: int = Field(default=500, ge=1)
    emoji_rows: int = Field(default=5000, ge=1)
    poll_seconds: int = Field(default=15, ge=1)
    settle_seconds: float = Field(default=2, ge=0)
    keep_versions: int = Field(default=5, ge=1)
    keep_run_days: int = Field(default=3, ge=1, le=36_500)  # in Dagster's history
    keep_training_days: int = Field(default=90, ge=1, le=36_500)  # for those that succeeded


def _table(name: str) -> str:
    if name not in TABLES:
        raise ValueError(f"there is no table {name!r}. {choices(name, TABLES)}")
    return name


class ReproduceSettings(Settings):
    tables: list[Annotated[str, AfterValidator(_table)]] = []


def _lake(location: str) -> str:
    if "://" in location and re.search(r"[@?]", location):
        raise ValueError("a URL here must hold no credentials. Put them in the environment")
    return location.rstrip("/") or "/"


class DeploymentSettings(Settings):
    lake: Annotated[str, Field(min_length=1), AfterValidator(_lake)] = OWN_LAKE
    postgres: bool = False  # for locks, and Dagster's history
    workers: bool = False

    @model_validator(mode="after")
    def _workers_share_their_state(self) -> Self:
        if self.workers and not self.postgres:
            raise ValueError("workers = true needs postgres = true")
        if self.workers and "://" not in self.lake and not Path(self.lake).is_absolute():
            raise ValueError("workers = true needs a lake that all can reach: a URL or a full path")
        return self


class Config(Settings):
    """The whole of `snasa.toml`."""

    format: int = FORMAT
    corpora: dict[Name, CorpusConfig] = {}
    models: dict[Name, ModelConfig] = {}
    retrain: RetrainSettings = RetrainSettings()
    reproduce: ReproduceSettings = ReproduceSettings()
    deployment: DeploymentSettings = DeploymentSettings()

    @property
    def teachers_first(self) -> list[str]:
        """The names of the models."""
        return sorted(self.models, key=lambda name: bool(self.models[name].teacher))

    def is_in_use(self, model: str) -> bool:
        """Whether a model scores posts and appears in reports, as all but experiments do."""
        return not self.models[model].experiment

    def is_stream(self, model: str) -> bool:
        """Whether a model's posts are in several languages, and go to the models that suit them."""
        return all(self.corpora[name].language == AUTO for name in self.models[model].corpora)

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        folded: dict[str, str] = {}
        for name in [*self.corpora, *self.models]:
            # Some file systems ignore case, and Dagster reads a dash as an underscore.
            other = folded.setdefault(name.lower().replace("-", "_"), name)
            if other != name:
                raise ValueError(f"the names {other!r} and {name!r} are too alike. Change one")
        return self

    @model_validator(mode="after")
    def _models_use_what_exists(self) -> Self:
        for name, model in self.models.items():
            used = model.corpora + model.helpers
            for corpus in used:
                if corpus not in self.corpora:
                    raise ValueError(
                        f"model {name!r} uses the corpus {corpus!r}, which does not exist. Add it "
                        f"first. {choices(corpus, self.corpora)}"
                    )
                if used.count(corpus) > 1:
                    raise ValueError(f"model {name!r} names the corpus {corpus!r} twice")
            if model.teacher:
                self._check_teacher(name, model, model.teacher)
            elif model.parallel:
                raise ValueError(f"model {name!r} needs a teacher to read its parallel column")
        return self

    def _check_teacher(self, name: str, model: ModelConfig, teacher: str) -> None:
        teachers = [other for other, one in self.models.items() if not one.teacher]
        if teacher not in teachers:
            raise ValueError(f"{teacher!r} cannot teach {name!r}. {choices(teacher, teachers)}")
        # With other corpora, the teacher may have trained on the student's test rows.
        shares_corpora = set(model.corpora).issubset(self.models[teacher].corpora)
        if not model.parallel and not shares_corpora:
            raise ValueError(
                f"the corpora of model {name!r} must be among those of its teacher, unless "
                "`parallel` names a column of translations for the teacher to read"
            )


def validate(values: dict[str, Any], where: str = "snasa.toml") -> Config:
    """The settings in a parsed file. A fault raises SnasaError, which starts with `where`."""
    if isinstance(values.get("format"), int):
        check_format(where, values["format"], FORMAT)
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise SnasaError(f"{where}: {explain(error)}") from None


def explain(error: ValidationError) -> str:
    """Pydantic's first complaint, as one sentence that names the key."""
    first = error.errors()[0]
    key = ".".join(str(part) for part in first["loc"] if part != "[key]")
    if first["type"] == "value_error":
        reason = first["msg"].removeprefix("Value error, ")
    elif first["type"] == "missing":
        reason = "this key is required"
    else:
        reason = f"{first['msg'].replace('Input should', 'should')}, not {first['input']!r}"
    return f"{key}: {reason}." if key else f"{reason}."
