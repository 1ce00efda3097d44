"""What several commands end with: bringing steps up to date, and the table of results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from pipelines.commands.options import say

if TYPE_CHECKING:
    from snasa_core.engine.stage import Step
    from snasa_core.project import Project


def bring_up_to_date(
    project: "Project", steps: "list[Step]", quiet: bool = False
) -> tuple[list[str], list[str]]:
    """Materialize those of the steps that are out of date, and give the errors and warnings."""
    from snasa_core.engine.build import damage, out_of_date

    stale = out_of_date(project, steps)
    if not stale:
        if not quiet:
            say("Nothing has changed.")
        return [], []
    from pipelines.running import materialize

    known = set(damage(project, steps))
    errors, warnings = materialize(project, [step for step in steps if step.path in stale])
    # Damage that keeps a file's size shows only when a later step reads the file.
    while errors and (found := set(damage(project, steps)) - known):
        known |= found
        stale = out_of_date(project, steps)
        errors, more = materialize(project, [step for step in steps if step.path in stale])
        warnings = list(dict.fromkeys(warnings + more))
    if errors:
        # Dagster skipped the reports, but the models that did finish belong in them.
        reports = [step for step in steps if step.partial]
        stale = out_of_date(project, reports)
        if stale:
            more_errors, _ = materialize(project, [step for step in reports if step.path in stale])
            errors += more_errors
    return list(dict.fromkeys(errors)), warnings


def next_step() -> str:
    """The last line of a command that has given the pipeline more to do."""
    from snasa_core.project import Project
    from snasa_core.workflows.advice import RUN, obstacle_to_run

    return f"Next: {obstacle_to_run(Project.open()) or RUN}"


def show(project: "Project", found: list[dict[str, Any]], warnings: Sequence[str] = ()) -> None:
    """Print the table of results, and under it the verdicts, audits and caveats."""
    from tabulate import tabulate

    from snasa_core.reports.verdict import verdict_of
    from snasa_core.stages.publish.report import OVERVIEW_PAGE
    from snasa_core.stages.publish.results import caveats, title_of, unmeasured

    if found:
        rows = [_table_row(result) for result in found]
        click.echo(tabulate(rows, "keys", disable_numparse=True))
    for result in found:
        click.echo(f"{title_of(result)}: {verdict_of(result).headline}.")
    unscored = unmeasured(project)
    for result in unscored:
        click.echo(result["notice"])
    for result in [*found, *unscored]:
        for month in result["audit"]:
            click.echo(_audit_line(result, month))
    for caveat in caveats(project, found):
        click.echo(caveat)
    for warning in warnings:
        click.echo(f"Warning: {warning}")
    if project.lake.exists(OVERVIEW_PAGE):
        click.echo(f"Report: {project.lake.locate(OVERVIEW_PAGE)}")


def _table_row(result: dict[str, Any]) -> dict[str, Any]:
    from snasa_core.reports.pages import percent
    from snasa_core.stages.publish.results import title_of

    interval = f"{percent(result['macro_f1_low'])}-{percent(result['macro_f1_high'])}"
    row = {
        "model": title_of(result),
        "kind": result["kind"],
        "language": result["language"],
        "n": result["n"],
        "scored on": result["method"],
        "accuracy": percent(result["accuracy"]),
        "weighted F1": percent(result["weighted_f1"]),
        "macro-F1 (95%)": f"{percent(result['macro_f1'])} ({interval})",
    }
    for baseline in ("linear", "majority"):
        scores = result["baselines"].get(baseline, {})
        row[f"{baseline} macro-F1"] = percent(scores.get("macro_f1"))
    return row


def _audit_line(result: dict[str, Any], month: dict[str, Any]) -> str:
    from snasa_core.reports.pages import percent
    from snasa_core.stages.monitor.audit import FIRST_MEASURE
    from snasa_core.stages.publish.results import title_of

    interval = f"{percent(month['accuracy_low'])}-{percent(month['accuracy_high'])}"
    verdict = month["verdict"]
    if verdict != FIRST_MEASURE:
        verdict += " than when it was trained"
    return (
        f"Audit of {title_of(result)}, {month['month']}: accuracy {percent(month['accuracy'])} "
        f"({interval}) on {month['n']:,} posts; {verdict}."
    )
