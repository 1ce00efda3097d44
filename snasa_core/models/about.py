"""How a model was made, and how it did on held-out rows. It is stored in `model.json`."""

from typing import Any

from pydantic import BaseModel


class HeldOut(BaseModel):
    confusion: list[list[int]] = []  # a row per true class, and a column per predicted class
    confidence: float = 0  # the mean
    out_of_scope: float = 0  # the share


class Member(BaseModel):
    """One model of a blend, or of a prior."""

    kind: str
    name: str | None = None  # for a member of the prior: what it learned from
    share: float  # of the model's decisions
    macro_f1: float | None = None  # alone


class InputFile(BaseModel):
    """A file of a corpus, and how many of its rows each split has."""

    corpus: str
    file: str
    sha256: str
    rows: int
    train: int = 0
    dev: int = 0
    test: int = 0


class About(BaseModel):
    # Fitting gives these.
    history: list[dict[str, Any]] = []  # a row per epoch
    members: list[Member] = []
    tried: list[dict[str, Any]] = []  # the points of a baseline's grid
    held_out: HeldOut = HeldOut()
    encoder_revision: str | None = None
    stages: dict[str, dict[str, Any]] = {}  # the facts of each stage that led to it

    # Only a model from a project has these.
    name: str | None = None
    version: str | None = None
    config: dict[str, Any] = {}  # its table in snasa.toml, with the defaults filled in
    seed: int | None = None
    seconds: float = 0  # of processor time, for fitting
    preparation_seconds: float = 0  # the same, for the stages before
    code: str | None = None
    libraries: dict[str, str | None] = {}
    inputs: list[InputFile] = []

    @property
    def measured(self) -> bool:
        """Whether it had enough labels to hold some out. If not, its errors are unknown."""
        return any(map(any, self.held_out.confusion))
