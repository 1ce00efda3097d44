"""Commands that look after a project: see how it stands, remove a part, or erase people's posts."""

import json
import sys
from functools import partial
from typing import TYPE_CHECKING

import click

from pipelines.commands.options import say
from pipelines.commands.results import bring_up_to_date
from snasa_core.base.errors import SnasaError

if TYPE_CHECKING:
    from snasa_core.project import Project
    from snasa_core.workflows.forgetting.plan import Journal, Plan
    from snasa_core.workflows.removing import Removal

_yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="One JSON object, with scores from 0 to 1.")
def status(as_json: bool) -> None:
    """Show the project at a glance, and what to do next."""
    from pipelines.commands.status_text import status_text
    from snasa_core.project import Project
    from snasa_core.workflows.advice import advice_for
    from snasa_core.workflows.status import status_of

    project = Project.open()
    found = status_of(project)
    advice = advice_for(project, found)
    if as_json:
        values = found.model_dump() | {"next": advice.model_dump()}
        click.echo(json.dumps(values, indent=1, ensure_ascii=False))
    else:
        click.echo(status_text(found, advice))


@click.command()
@click.argument("name")
@click.option("--only-model", is_flag=True, help="Keep the corpus of this name.")
@_yes_option
def remove(name: str, only_model: bool, yes: bool) -> None:
    """Remove a corpus or model, and all that was made from it."""
    from pipelines.history import erase_history
    from snasa_core.project import Project
    from snasa_core.project.forgotten import require_no_erasure
    from snasa_core.stages import graph
    from snasa_core.workflows import removing

    project = Project.open()
    require_no_erasure(project.lake)
    removal = removing.plan(project, name, only_model)
    say(*_describe_removal(removal))
    _confirm("Remove?", yes)
    folder = removing.remove(project, removal)
    erase_history(project, removal.names)
    say(f"Removed {', '.join(removal.names)}.")
    if folder:
        say(f"Its files are in {project.lake.locate(folder)}, and are yours to delete.")

    project = Project.open()
    pages = [step for step in graph.steps(project.config) if step.stage.area == "reports"]
    errors, _ = bring_up_to_date(project, pages, quiet=True)
    if errors:
        raise SnasaError("\n\n".join(errors))
    if removal.shrinking:
        say(f"Next: snasa run {' '.join(removal.shrinking)}")


def _describe_removal(removal: "Removal") -> list[str]:
    lines = ["This will:"]
    if removal.corpus:
        lines.append(f"  delete the corpus {removal.corpus}, with its tables")
    if removal.files:
        lines.append(f"  move its {_count(len(removal.files), 'file')} out of the inbox")
    lines += [f"  delete the model {name}, with its versions and pages" for name in removal.models]
    lines += [
        f"  take the corpus out of the model {name}, whose next version will replace the others"
        for name in removal.shrinking
    ]
    return lines


@click.command()
@click.option(
    "--where",
    "conditions",
    metavar="COLUMN=VALUE",
    multiple=True,
    help="The posts to erase, like author=ravi [default: forgotten ones that have arrived again].",
)
@_yes_option
def forget(conditions: tuple[str, ...], yes: bool) -> None:
    """Erase posts everywhere, keep them out, and retrain."""
    from snasa_core.project import Project
    from snasa_core.workflows.forgetting.erasure import retiring_models
    from snasa_core.workflows.forgetting.plan import plan

    where = _condition(conditions)
    project = Project.open()
    stale = finish_erasure(project)
    found = plan(Project.open(), where)
    if found is None:
        say("Nothing is left of the forgotten posts.")
        # The last use of this command may have been stopped while it was retraining.
        _rebuild(stale | retiring_models(project))
        return
    say(*_describe_erasure(found))
    _confirm("Erase them? This cannot be undone.", yes)
    stale |= _erase(project, found.journal)
    say("The posts are erased.")
    _rebuild(stale)
    say(*(f"Warning: {path} still has some of them." for path in found.elsewhere))


def finish_erasure(project: "Project") -> set[str]:
    """Finish an erasure that was stopped, and give the names of what it has put out of date."""
    from snasa_core.project.forgotten import is_erasing

    if not is_erasing(project.lake):
        return set()
    say("An erasure of posts has begun, and is finished first.")
    return _erase(project, None)


def _erase(project: "Project", journal: "Journal | None") -> set[str]:
    from pipelines.history import erase_history
    from snasa_core.workflows.forgetting.erasure import erase

    return erase(project, journal, partial(erase_history, project))


def _condition(conditions: tuple[str, ...]) -> tuple[str, str] | None:
    if not conditions:
        return None
    if len(conditions) > 1:
        raise SnasaError("Give --where once. For other posts, use the command again.")
    column, _, value = (part.strip() for part in conditions[0].partition("="))
    if not column or not value:
        raise SnasaError(f"--where {conditions[0]!r} needs a column and a value, like author=ravi.")
    return column, value


def _describe_erasure(plan: "Plan") -> list[str]:
    lines = ["This will:"]
    for place, rows in plan.files.items():
        if place in plan.deleted:
            lines.append(f"  delete {place}, which has nothing but {_count(rows, 'such row')}")
        else:
            lines.append(f"  erase {_count(rows, 'row')} from {place}")
    if plan.traces.files:
        lines.append(f"  erase the posts from {_count(len(plan.traces.files), 'file')} of tables")
    lines.append("  delete Dagster's history of finished runs, and draw the reports again")
    if plan.traces.models:
        lines.append(f"  retrain {', '.join(sorted(plan.traces.models))}")
    if plan.traces.versions:
        lines.append(f"  retire {_count(len(plan.traces.versions), 'version')} that learned them")
    request = plan.journal.request
    if request and request.marks.cells:
        lines.append(f"  from now on keep out these posts, and all with this {request.column}")
    elif request:
        lines.append("  from now on keep out these posts")
    if plan.repeats:
        lines.append(f"Of these rows, {plan.repeats:,} copy, quote or retweet one of the others.")
    if plan.other_spellings:
        lines.append(f"Rows with {', '.join(plan.other_spellings)} stay, as the case differs.")
    lines += [f"{path} has some too. It is yours, and is not changed." for path in plan.elsewhere]
    return lines


def _rebuild(names: set[str]) -> None:
    """Bring these corpora and models up to date, with all that follows from them."""
    from pipelines.running import materialize
    from snasa_core.engine.build import out_of_date
    from snasa_core.project import Project
    from snasa_core.project.registry import Registry
    from snasa_core.stages import graph
    from snasa_core.workflows.forgetting.erasure import steps_to_rebuild
    from snasa_core.workflows.forgetting.tables import drop_earlier_parts

    project = Project.open()
    steps = steps_to_rebuild(project, names)
    all_steps = graph.steps(project.config)
    stale = out_of_date(project, all_steps)
    errors, _ = bring_up_to_date(project, steps, quiet=True)
    # Dagster has lost its record of the other assets too. They are not rebuilt, only shown again.
    if current := [step for step in all_steps if step.path not in stale]:
        errors += materialize(project, current)[0]
    drop_earlier_parts(project, [step.path for step in steps])
    for name in sorted(names.intersection(project.config.models)):
        state = Registry(project, name).read()
        if state.serves_retiring:
            errors.append(
                f"{name} still serves version {state.promoted}, which learned from the posts. It "
                "is retired as soon as `snasa run` can train another."
            )
        elif state.promoted:
            say(f"{name} serves version {state.promoted}.")
    if errors:
        raise SnasaError("\n\n".join(errors))


def _confirm(question: str, yes: bool) -> None:
    if yes:
        return
    try:
        agreed = click.confirm(question, err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        advice = "" if sys.stdin.isatty() else " To go ahead without being asked, add --yes."
        raise SnasaError(f"Nothing was changed.{advice}")


def _count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


COMMANDS = [status, remove, forget]
