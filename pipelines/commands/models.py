"""Commands that use a trained model, or choose among its versions."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines.commands.options import PATH, input_files, read_options, reading_options, say
from pipelines.commands.results import bring_up_to_date
from snasa_core.base.errors import SnasaError, choices, require_extra
from snasa_core.readers.options import Source

if TYPE_CHECKING:
    from snasa_core.models.model import Model
    from snasa_core.project.registry import Registry

READY = "ready"

_output = click.option(
    "-o", "--output", metavar="OUT", type=PATH, help="A .csv, .tsv, .jsonl, .parquet or .xlsx file."
)
model_option = click.option(
    "--model",
    "name",
    metavar="NAME_OR_DIR",
    help="A model, its folder, or `ready`, which needs no labels "
    "[default: the project's only model, or `ready` if none is trained].",
)
language_option = click.option(
    "--language",
    metavar="CODE",
    help="For the ready model: the posts' language, like te or hi-en [default: found for each].",
)
_device = click.option(
    "--device", type=click.Choice(["cpu", "cuda", "auto"]), default="cpu", show_default=True
)


def _registry(name: str) -> "Registry":
    from snasa_core.project import Project
    from snasa_core.project.registry import Registry

    return Registry(Project.open(), name)


def _own_model(name: str | None) -> "Registry | Path | None":
    """A model of this project by that name, or else a folder. None stands for the ready model."""
    declared: Collection[str] = ()
    in_project = Path("snasa.toml").exists() and (not name or Path(name).name == name)
    if in_project:
        from snasa_core.project import Project

        declared = Project.open().config.models
    if not name:
        return _only_model(declared)
    if name in declared:
        return _registry(name)
    if name == READY and not _is_model_folder(Path(name)):
        return None
    return _registry(name) if in_project and not Path(name).is_dir() else Path(name)


def _only_model(declared: Collection[str]) -> "Registry | None":
    registries = [_registry(name) for name in declared]
    if not any(registry.read().promoted for registry in registries):
        return None
    if len(registries) > 1:
        raise SnasaError(f"Name a model with --model. {choices('', [*declared, READY])}.")
    return registries[0]


def _is_model_folder(folder: Path) -> bool:
    """A folder of posts may well be called `ready`."""
    from snasa_core.models.storage import SUMMARY

    return (folder / SUMMARY).is_file()


def open_model(name: str | None, device: Any = "cpu", language: str | None = None) -> "Model":
    from snasa_core import load, ready

    found = _own_model(name)
    if found is None:
        model = ready(language)
        if not name:
            say("There is no trained model here, so the ready model is used. It reads word lists.")
        return model
    if language:
        raise SnasaError(
            f"--language {language} is for the ready model: a trained one knows its language. "
            "Leave it out, or use --model ready."
        )
    return load(found, device) if isinstance(found, Path) else found.load().to(device)


@click.command()
@click.argument("file", type=PATH)
@model_option
@language_option
@_output
@_device
@reading_options
def predict(
    file: Path,
    name: str | None,
    language: str | None,
    device: str,
    output: Path | None,
    **given: Any,
) -> None:
    """Label every row of FILE (- reads stdin). Without -o, JSON Lines go to stdout."""
    # Arrow's own allocator keeps about 70 MB more. It must be told before it is imported.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from snasa_core.readers.reading import read
    from snasa_core.readers.writing import write_rows
    from snasa_core.workflows.file_rows import scored

    options = read_options(given)
    with input_files(file) as files:
        if output and any(output.resolve() == one.resolve() for one in files):
            raise SnasaError(f"{output} is also the input, and would be lost. Choose another OUT.")
        readings = {one: read(Source(one, options), labels=False) for one in files}
        say(*(note for reading in readings.values() for note in reading.notes))
        model = open_model(name, device, language)
        write_rows(scored(model, readings, carry=output is not None), output)


@click.command()
@click.argument("name")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--with-examples", is_flag=True, help="Include training texts, for `explain`.")
def export(name: str, folder: Path, with_examples: bool) -> None:
    """Copy a model out, with its card. `snasa_core.load` opens the folder."""
    from snasa_core.workflows import exporting

    version = exporting.export(_registry(name), folder, with_examples)
    holds = "labelled training texts" if with_examples else "no training sentences"
    say(f"Exported version {version} of {name} to {folder}. It holds {holds}; see its README.md.")


@click.command()
@model_option
@language_option
@click.option("--host", default="127.0.0.1", show_default=True, help="There is no login: beware.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
@_device
def serve(name: str | None, language: str | None, host: str, port: int, device: str) -> None:
    """Answer POST /predict over HTTP. A newly promoted version takes over by itself."""
    for module in ("fastapi", "uvicorn"):
        require_extra(module, "serve")
    from pipelines.serving import app
    from pipelines.serving.scorer import Scorer

    found = _own_model(name)

    def newer(model: "Model") -> "Model | None":
        nonlocal found
        if found is None and not (
            name or language
        ):  # the ready model stands in until one is trained
            found = _own_model(None)
        if found is None or isinstance(found, Path):
            return None
        if found.resolve() == model.about.version:
            return None
        return found.load().to(device)

    scorer = Scorer(open_model(name, device, language), newer)
    listener = app.listening(host, port)
    say(f"Serving on http://{host}:{port}: POST /predict, GET /health and /openapi.json")
    app.serve(scorer, listener)


@click.command()
@click.argument("teacher")
@click.argument("name", required=False)
def distill(teacher: str, name: str | None) -> None:
    """Declare a fast student of TEACHER. It is linear, and NAME defaults to TEACHER-fast."""
    from snasa_core.project import Project
    from snasa_core.workflows.editing import add_student

    name = name or f"{teacher}-fast"
    add_student(Project.open(), teacher, name)
    say(f"{name} will learn from the unlabelled texts as {teacher} scores them.", "Next: snasa run")


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="A JSON list, with every input file.")
def models(names: tuple[str, ...], as_json: bool) -> None:
    """List each model's versions, with held-out scores and inputs."""
    from tabulate import tabulate

    from snasa_core.project import Project

    found: list[dict[str, Any]] = []
    for name in names or Project.open().config.models:
        state = _registry(name).read()
        for version in state.versions:
            served = version.id == state.promoted
            marks = {
                "promoted": served,
                "held": served and state.pinned,
                "best": version.id == state.best,
            }
            found.append(
                {"model": name, "version": version.id} | marks | version.model_dump(exclude={"id"})
            )
    if as_json:
        click.echo(json.dumps(found, indent=1, ensure_ascii=False))
        return
    rows = [
        {name: one[name] for name in ("model", "version", "kind", "created")}
        | {"status": ", ".join(mark for mark in ("promoted", "held", "best") if one[mark])}
        | {f"held-out {name}": one["dev"].get(name) for name in ("n", "macro_f1", "log_loss")}
        | {
            "files": len(one["inputs"]),
            "train rows": sum(file["train"] for file in one["inputs"]),
            "gate": one["decision"].partition(":")[0],
        }
        for one in found
    ]
    if not rows:
        raise SnasaError("No model is trained yet. Use `snasa run` first.")
    click.echo(tabulate(rows, "keys", floatfmt=".3f", disable_numparse=[0, 1]))


@click.command()
@click.argument("name")
@click.argument("version", required=False)
@click.option("--release", is_flag=True, help="Let the gate judge the newest candidate again.")
def promote(name: str, version: str | None, release: bool) -> None:
    """Serve VERSION, older or newer, and hold it until --release."""
    from snasa_core.stages import graph
    from snasa_core.stages.model.validation import VALIDATION

    if release == (version is not None):
        raise SnasaError("Give a VERSION to serve (`snasa models` lists them), or else --release.")
    registry = _registry(name)
    registry.pin(version)
    steps = graph.following(graph.steps(registry.project.config), {VALIDATION.path(name)})
    errors, _ = bring_up_to_date(registry.project, steps)
    held = "" if release else f", and holds it until `snasa promote {name} --release`"
    say(f"{name} serves version {registry.resolve()}{held}.")
    if errors:
        raise SnasaError("\n\n".join(errors))


@click.command()
@click.argument("name")
@click.option("--by", metavar="COLUMN", help="One of the posts' own columns, such as brand.")
@click.option("--every", type=click.Choice(["day", "week"]), default="day", show_default=True)
@click.option("--version", help="The version to score with [default: the promoted one].")
@_output
def trend(name: str, by: str | None, every: str, version: str | None, output: Path | None) -> None:
    """Show each class's share over time. It is corrected for the model's errors."""
    from snasa_core.project import Project
    from snasa_core.readers.writing import write_rows
    from snasa_core.workflows.trending import trend_table

    write_rows([trend_table(Project.open(), name, every, by, version)], output)


COMMANDS = [predict, export, serve, distill, models, promote, trend]
