"""Commands that export or distill a trained model, or choose among its versions."""

import json
from pathlib import Path
from typing import Any

import click

from pipelines.commands.choosing import registry_of
from pipelines.commands.options import (
    PATH,
    say,
)
from pipelines.commands.results import bring_up_to_date, next_step
from snasa_core.base.errors import NotBuiltError, SnasaError

_MARKS = ("promoted", "held", "best", "retiring")


@click.command()
@click.argument("name")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--with-examples", is_flag=True, help="Include training texts, for `explain`.")
def export(name: str, folder: Path, with_examples: bool) -> None:
    """Copy a model to a folder that stands alone. `snasa_core.load` opens it."""
    from snasa_core.workflows import exporting

    registry = registry_of(name)
    version = exporting.export(registry, folder, with_examples)
    if registry.project.config.is_stream(name):
        say(f"{name} is a mixed stream. This is its own model, without those that share its posts.")
    holds = "labelled training texts" if with_examples else "no training sentences"
    say(f"Exported version {version} of {name} to {folder}. It holds {holds}; see its README.md.")


@click.command()
@click.argument("teacher")
@click.argument("name", required=False)
def distill(teacher: str, name: str | None) -> None:
    """Add a faster model that learns from another one.

    It is a linear model, called NAME or else TEACHER-fast. `snasa run` then trains it.
    """
    from snasa_core.project import Project
    from snasa_core.workflows.editing import add_student

    name = name or f"{teacher}-fast"
    add_student(Project.open(), teacher, name)
    say(f"{name} will learn from the unlabelled texts as {teacher} scores them.", next_step())


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="A JSON list, with scores from 0 to 1 and every input file.",
)
def models(names: tuple[str, ...], as_json: bool) -> None:
    """List each model's versions, and which one is served."""
    from tabulate import tabulate

    from snasa_core.project import Project
    from snasa_core.reports.pages import percent

    found: list[dict[str, Any]] = []
    for name in names or Project.open().config.models:
        state = registry_of(name).read()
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
        | {"status": ", ".join(mark for mark in _MARKS if one[mark])}
        | {
            "held-out n": one["dev"].get("n"),
            "macro-F1": percent(one["dev"].get("macro_f1")),
            "log loss": one["dev"].get("log_loss"),
            "files": len(one["inputs"]),
            "train rows": sum(file["train"] for file in one["inputs"]),
            "gate": one["decision"].partition(":")[0],
        }
        for one in found
    ]
    if not rows:
        raise NotBuiltError("No model is trained yet.")
    as_written = [list(rows[0]).index(name) for name in ("model", "version", "macro-F1")]
    click.echo(tabulate(rows, "keys", floatfmt=".3f", missingval="-", disable_numparse=as_written))


@click.command()
@click.argument("name")
@click.argument("version", required=False)
@click.option(
    "--release", is_flag=True, help="Go back to serving each new version that is no worse."
)
def promote(name: str, version: str | None, release: bool) -> None:
    """Roll a model back or forward. It serves VERSION until you use --release."""
    from snasa_core.stages import graph
    from snasa_core.stages.model.validation import VALIDATION

    if release == (version is not None):
        raise SnasaError("Give a VERSION to serve (`snasa models` lists them), or else --release.")
    registry = registry_of(name)
    registry.pin(version)
    steps = graph.following(graph.steps(registry.project.config), {VALIDATION.path(name)})
    errors, _ = bring_up_to_date(registry.project, steps)
    held = "" if release else f", and holds it until `snasa promote {name} --release`"
    say(f"{name} serves version {registry.resolve()}{held}.")
    if errors:
        raise SnasaError("\n\n".join(errors))


COMMANDS = [export, distill, models, promote]
