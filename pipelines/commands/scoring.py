"""Commands that label texts: those of a file, or those sent over HTTP."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines.commands.choosing import (
    distinct_names,
    is_stream,
    language_option,
    model_option,
    open_model,
    open_models,
    own_model,
    served_by,
)
from pipelines.commands.options import (
    PATH,
    input_files,
    output_option,
    read_options,
    reading_options,
    refuse_overwriting,
    say,
)
from pipelines.commands.sections import SectionedCommand
from snasa_core.base.errors import SnasaError, require_extra
from snasa_core.readers.options import Source

if TYPE_CHECKING:
    from snasa_core.models.model import Model
    from snasa_core.models.routing import Router

_device = click.option(
    "--device", type=click.Choice(["cpu", "cuda", "auto"]), default="cpu", show_default=True
)


@click.command(cls=SectionedCommand)
@click.argument("file", type=PATH)
@model_option("With several, each row goes to the one that suits it")
@language_option
@output_option
@_device
@reading_options
def predict(
    file: Path,
    names: tuple[str, ...],
    language: str | None,
    device: str,
    output: Path | None,
    **given: Any,
) -> None:
    """Label every post of a file. A FILE of - is stdin. Without -o, JSON Lines go to stdout."""
    # Arrow's own allocator keeps about 70 MB more. It must be told before it is imported.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from snasa_core.readers.reading import read
    from snasa_core.readers.writing import write_rows
    from snasa_core.workflows.file_rows import scored

    options = read_options(given)
    with input_files(file) as files:
        refuse_overwriting(files, output)
        readings = {one: read(Source(one, options), labels=False) for one in files}
        say(*(note for reading in readings.values() for note in reading.notes))
        model = open_models(names, device, language)
        is_parquet = output is not None and output.suffix.lower() == ".parquet"
        write_rows(scored(model, readings, carry=output is not None, typed=is_parquet), output)


@click.command()
@model_option("A server has one")
@language_option
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Whoever can reach this address can use the server: it has no login.",
)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
@_device
def serve(names: tuple[str, ...], language: str | None, host: str, port: int, device: str) -> None:
    """Answer POST /predict over HTTP. A newly promoted version takes over by itself."""
    distinct = distinct_names(names)
    if len(distinct) > 1:
        raise SnasaError(
            f"A server has one model, not {len(distinct)} ({', '.join(distinct)}). Start one for "
            "each on its own --port, or serve a mixed stream (`snasa add --language auto`)."
        )
    name = distinct[0] if distinct else None
    for module in ("fastapi", "uvicorn"):
        require_extra(module, "serve")
    from pipelines.serving import app
    from pipelines.serving.scorer import Scorer, Withdrawn
    from snasa_core.project import Project
    from snasa_core.project.registry import Registry

    found = own_model(name)
    # Unless it was asked for, the ready model only stands in until a model is trained.
    awaits_training = not name and not language

    def newer(model: "Model | Router") -> "Model | Router | None":
        nonlocal found
        if found is None and awaits_training:
            found = own_model(None)
        if found is None or isinstance(found, Path):
            return None
        project = Project.open()  # It may have gained or lost a model.
        if found.name not in project.config.models:
            raise Withdrawn(f"Model {found.name} is no longer in snasa.toml.")
        found = Registry(project, found.name)
        if is_stream(found):
            from snasa_core.stages.monitor.lineup import Lineup

            version = Lineup.now(found.project, found.name).version
        else:
            version = found.resolve()
        return None if version == model.about.version else served_by(found, device)

    scorer = Scorer(open_model(name, device, language), newer)
    listener = app.listening(host, port)
    say(f"Serving on http://{host}:{port}: POST /predict, GET /health and /openapi.json")
    app.serve(scorer, listener)


COMMANDS = [predict, serve]
