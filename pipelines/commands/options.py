"""What the commands share: an option for each field of ReadOptions, input files and messages."""

import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args, get_origin

import click
from pydantic import ValidationError

from pipelines.commands.sections import READING, option_in
from snasa_core.base.errors import SnasaError
from snasa_core.readers.options import ReadOptions

PATH = click.Path(path_type=Path, allow_dash=True)


def reading_options[Command: Callable[..., Any]](command: Command) -> Command:
    for name, field in reversed(ReadOptions.model_fields.items()):
        flag = name.replace("_", "-")
        flags = f"--{flag}/--no-{flag}" if bool in get_args(field.annotation) else f"--{flag}"
        command = option_in(READING, flags, name, default=None, help=field.description)(command)
    return command


def read_options(given: dict[str, Any]) -> ReadOptions:
    """The options from the command line, where lists and maps are written with commas."""
    from snasa_core.project.config import explain

    values = {name: value for name, value in given.items() if value is not None}
    for name, value in values.items():
        container = get_origin(ReadOptions.model_fields[name].annotation)
        if container is list:
            values[name] = _as_list(value)
        elif container is dict:
            values[name] = _as_map(value)
    try:
        return ReadOptions(**values)
    except ValidationError as error:
        raise SnasaError(f"--{explain(error)}") from None


def _as_list(value: str) -> list[str]:
    return [item.strip() for item in value.split(",") if item.strip()]


def _as_map(value: str) -> dict[str, str]:
    """A label may have commas in it, since only a comma after a class ends a pair."""
    pair = r"\s*(.*?)=([^,=]*)(?:,|$)"
    if re.sub(pair, "", value, flags=re.S).strip():
        raise SnasaError(f"{value!r} is not a map. Write it like 0=negative,1=positive.")
    return {label: name.strip() for label, name in re.findall(pair, value, re.S)}


@contextmanager
def input_files(path: Path) -> Iterator[list[Path]]:
    """A file, the files of a folder, or for `-` a copy of standard input."""
    from snasa_core.readers.folders import files_in

    if str(path) != "-":
        yield files_in(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "stdin"
        with copy.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        yield [copy]


def refuse_overwriting(inputs: list[Path], output: Path | None) -> None:
    if output and any(output.resolve() == one.resolve() for one in inputs):
        raise SnasaError(f"{output} is also the input, and would be lost. Choose another OUT.")


def say(*lines: str) -> None:
    """Print messages to stderr. Only data goes to stdout."""
    for line in lines:
        click.echo(line, err=True)


output_option = click.option(
    "-o", "--output", metavar="OUT", type=PATH, help="A .csv, .tsv, .jsonl, .parquet or .xlsx file."
)
