"""The options that say how a file is read. There is one for each field of ReadOptions."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import click
from pydantic import ValidationError

from snasa_core.base.errors import SnasaError
from snasa_core.readers.options import ReadOptions

PATH = click.Path(path_type=Path, allow_dash=True)
Command = TypeVar("Command", bound=Callable[..., Any])


def reading_options[Command: Callable[..., Any]](command: Command) -> Command:
    for name, field in reversed(ReadOptions.model_fields.items()):
        flag = name.replace("_", "-")
        flags = f"--{flag}/--no-{flag}" if bool in get_args(field.annotation) else f"--{flag}"
        command = click.option(flags, name, default=None, help=field.description)(command)
    return command


def read_options(given: dict[str, Any]) -> ReadOptions:
    from snasa_core.project.config import explain

    values = {name: value for name, value in given.items() if value is not None}
    for name, value in values.items():
        container = get_origin(ReadOptions.model_fields[name].annotation)
        if container in (list, dict):
            items = values[name] = [item.strip() for item in value.split(",") if item.strip()]
        if container is dict:
            if not all("=" in item for item in items):
                raise SnasaError(f"{value!r} is not a map. Write it like 0=negative,1=positive.")
            values[name] = dict(item.rsplit("=", 1) for item in items)
    try:
        return ReadOptions(**values)
    except ValidationError as error:
        raise SnasaError(f"--{explain(error)}") from None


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


def say(*lines: str) -> None:
    for line in lines:
        click.echo(line, err=True)
