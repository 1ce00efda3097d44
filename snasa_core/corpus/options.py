"""What a user can say about how a file is to be read."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

Split = Literal["train", "dev", "test"]


class ReadOptions(BaseModel):
    """Each field is a key in `snasa.toml` and, with dashes, an option of the command line."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    label_map: dict[str, str] = {}
    classes: list[str] = []


@dataclass(frozen=True)
class Source:
    """A file to read, with the file that holds its labels if they are kept apart."""

    path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    labels: Path | None = None
    split: Split = "train"
