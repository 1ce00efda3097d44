"""What a user can say about how a file is to be read."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import Field

from snasa_core.settings.table import Settings

Split = Literal["train", "dev", "test"]
Format = Literal[
    "csv", "tsv", "xlsx", "parquet", "json", "jsonl", "conll", "fasttext", "label-first",
    "label-last", "lines", "document", "tass",
]  # fmt: skip
DateOrder = Literal["day-first", "month-first"]
Stars = Literal["2-class", "3-class", "4-class", "5-class"]


class ReadOptions(Settings):
    """Each field is a key in `snasa.toml` and, with dashes, an option of the command line."""

    format: Format | None = Field(default=None, description="The file's format, if not recognized.")
    encoding: str | None = Field(
        default=None, description="The encoding of a text file, like cp1251."
    )
    separator: str | None = Field(
        default=None, description="The character between cells, or 'tab'."
    )
    header: bool | None = Field(
        default=None, description="Whether a table has a row of column names."
    )
    sheet: str | None = Field(
        default=None, description="The one sheet of a workbook, or file of a zip, to read."
    )
    text_column: str | None = Field(
        default=None,
        description="The column of texts: a name or number, a path like post.text, or title+body.",
    )
    label_column: str | None = Field(default=None, description="The column of labels, or 'none'.")
    label: str | None = Field(default=None, description="One label for the whole file.")
    id_column: str | None = Field(default=None, description="The column of ids, or 'none'.")
    time_column: str | None = Field(default=None, description="The column of times, or 'none'.")
    date_format: str | None = Field(
        default=None, description="day-first, month-first, or a pattern like '%d.%m.%Y %H:%M'."
    )
    date_order: DateOrder | None = Field(
        default=None, description="day-first or month-first, for a file whose dates allow both."
    )
    label_map: dict[str, str] = Field(
        default={}, description="What labels mean, like 0=negative,1=positive,conflict=drop."
    )
    classes: list[str] = Field(
        default=[], description="The only classes allowed, like joy,anger,neutral."
    )
    stars: Stars | None = Field(
        default=None, description="Turn ratings of 1 to 5 stars into classes."
    )
    lang: list[str] = Field(
        default=[], description="Keep only rows whose lang field is one of these."
    )


@dataclass(frozen=True)
class Surroundings:
    """What a file's name, its folder and the files beside it say about it."""

    label: str | None = None
    # These are the files in which X's archive keeps the whole texts of long posts.
    long_posts: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Source:
    """A file to read, with the file that holds its labels if they are kept apart."""

    path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    labels: Path | None = None
    split: Split = "train"
    # Without these, they are looked up on the disk. That would be wrong for a temporary copy.
    surroundings: Surroundings | None = None
    # These paths into JSON records, such as `author.handle`, are wanted as columns too.
    fields: tuple[str, ...] = ()
