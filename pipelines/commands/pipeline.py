"""Commands that run the pipeline and show its results."""

import json
import sys
from pathlib import Path

import click

from pipelines.commands.options import PATH, say
from pipelines.commands.results import bring_up_to_date, show
from pipelines.commands.upkeep import finish_erasure
from snasa_core.base.errors import NotBuiltError, SnasaError, require_extra


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--no-train", is_flag=True, help="Only take in new files and score them.")
def run(names: tuple[str, ...], no_train: bool) -> None:
    """Read new files, train and score. Only what is out of date is done, for the NAMEs or all."""
    from snasa_core.project import Project
    from snasa_core.stages import graph
    from snasa_core.stages.corpus.inbox import strays
    from snasa_core.stages.corpus.outdated import is_outdated
    from snasa_core.stages.corpus.raw import RAW, forgotten_notices, unused_files
    from snasa_core.stages.publish.results import results, unmeasured
    from snasa_core.workflows.removing import set_aside_undeclared
    from snasa_core.workflows.reporting import out_of_date_notices

    finish_erasure(Project.open())
    project = Project.open()
    set_aside_undeclared(project)
    say(*(f"Warning: {stray}." for stray in strays(project)))
    steps = graph.steps(project.config)
    if not steps:
        raise SnasaError("This project is empty. Add data: snasa add NAME FILE --language CODE")
    if names:
        steps = graph.around(steps, list(names))
    errors, warnings = bring_up_to_date(project, graph.scoring(steps) if no_train else steps)
    changed = errors and Project.open().config != project.config
    if changed and any(is_outdated(project, name) for name in project.config.corpora):
        say("The settings changed during this run, so it starts again.")
        click.get_current_context().invoke(run, names=names, no_train=no_train)
        return
    say(*(f"Warning: {warning}" for warning in warnings))
    for step in steps:
        raw = project.lake.manifest(step.path) if step.stage is RAW else None
        if raw:
            say(*forgotten_notices(project, step.name, raw))
            unused = unused_files(project, step.name, raw)
            errors += [one for one in unused if not any(one in error for error in errors)]
    found = results(project)
    if found or unmeasured(project):
        show(project, found)
        say(*out_of_date_notices(project))
    if errors:
        raise SnasaError("\n\n".join(errors))


@click.command()
@click.option("--port", default=3000, show_default=True, type=click.IntRange(1, 65535))
@click.option(
    "--report-port",
    type=click.IntRange(1, 65535),
    help="The port for the report's pages [default: any that is free].",
)
def ui(port: int, report_port: int | None) -> None:
    """Start Dagster, which scores and retrains as files arrive."""
    from pipelines.ui import serve
    from snasa_core.project import Project

    sys.exit(serve(Project.open(), port, report_port))


@click.command()
@click.option(
    "--queue",
    "queues",
    multiple=True,
    type=click.Choice(["cpu", "gpu"]),
    default=["cpu", "gpu"],
    help="Training goes to gpu, and all else to cpu [default: both].",
)
@click.option("--processes", default=2, show_default=True, type=click.IntRange(min=1))
def worker(queues: tuple[str, ...], processes: int) -> None:
    """Do a project's work on this machine, as part of a cluster. It needs `workers = true`."""
    from snasa_core.project import Project

    project = Project.open()
    if not project.config.deployment.workers:
        raise SnasaError("Set workers = true and postgres = true under [deployment] in snasa.toml.")
    require_extra("dagster_celery", "cluster")
    from pipelines.cluster.worker import work

    work(project, list(queues), processes)


@click.command()
@click.option("--json", "as_json", is_flag=True, help="A JSON list, with scores from 0 to 1.")
@click.option(
    "-o", "--output", metavar="DIR", type=PATH, help="Write the HTML pages to a new folder."
)
def report(as_json: bool, output: Path | None) -> None:
    """Show how good each served model is."""
    from snasa_core.project import Project
    from snasa_core.stages.publish.checks import warnings_of
    from snasa_core.stages.publish.results import results, unmeasured
    from snasa_core.workflows.reporting import export_pages, out_of_date_notices

    project = Project.open()
    found = results(project)
    if not found and not unmeasured(project):
        raise NotBuiltError("There are no results yet.")
    if output:
        export_pages(project, output)
    if as_json:
        click.echo(json.dumps(found, indent=1))
        say(*(row["notice"] for row in unmeasured(project)))
    else:
        in_use = list(filter(project.config.is_in_use, project.config.models))
        show(project, found, warnings_of(project, in_use))
    say(*out_of_date_notices(project))


@click.command()
@click.argument("tables", metavar="[TABLE]...", nargs=-1)
@click.option("--from", "mirror", metavar="DIR", type=PATH, help="Take the corpora from here.")
@click.option("--list", "only_list", is_flag=True, help="List the tables.")
def reproduce(tables: tuple[str, ...], mirror: Path | None, only_list: bool) -> None:
    """Rebuild the tables of the SNASA and SS-LSTM papers. All of them take hours on a CPU."""
    from snasa_core.papers.experiments import TABLES
    from snasa_core.project import Project
    from snasa_core.stages import graph
    from snasa_core.stages.publish.papers import PAGE, PAGE_PATH, TABLE
    from snasa_core.workflows.reproducing import declare

    if only_list:
        click.echo("\n".join(f"{name:15} {table.title}" for name, table in TABLES.items()))
        return
    names = list(tables or TABLES)
    say(*declare(Project.open(), names, mirror))
    project = Project.open()
    all_steps = graph.steps(project.config)
    steps = graph.needed_for(all_steps, {TABLE.path(name) for name in names})
    # The page shows whichever tables exist, so the others that it needs are not built for it.
    steps += [step for step in all_steps if step.stage is PAGE]
    errors, _ = bring_up_to_date(project, steps)
    if project.lake.exists(PAGE_PATH):
        click.echo(project.lake.content(PAGE_PATH).decode())
        say(f"Page: {project.lake.locate(PAGE_PATH)}")
    if errors:
        raise SnasaError("\n\n".join(errors))


COMMANDS = [run, ui, worker, report, reproduce]
