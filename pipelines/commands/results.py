"""What several commands end with: bringing steps up to date, and the table of results."""

from typing import TYPE_CHECKING, Any

import click

from pipelines.commands.options import say

if TYPE_CHECKING:
    from snasa_core.engine.stage import Step
    from snasa_core.project import Project


def bring_up_to_date(project: "Project", steps: "list[Step]") -> tuple[list[str], list[str]]:
    """Materialize those of the steps that are out of date, and give the errors and warnings."""
    from snasa_core.engine.build import out_of_date

    stale = out_of_date(project, steps)
    if not stale:
        say("Nothing has changed.")
        return [], []
    from pipelines.running import materialize

    errors, warnings = materialize(project, [step for step in steps if step.path in stale])
    if errors:  # Dagster skipped the reports; the models that did finish belong in them
        reports = [step for step in steps if step.stage.partial]
        if stale := out_of_date(project, reports):
            errors += materialize(project, [step for step in reports if step.path in stale])[0]
    return list(dict.fromkeys(errors)), warnings


def show(project: "Project", found: list[dict[str, Any]]) -> None:
    from tabulate import tabulate

    from snasa_core.reports.pages import percent
    from snasa_core.stages.publish.report import OVERVIEW_PAGE
    from snasa_core.stages.publish.results import caveats, guessing_warnings

    rows = [
        {"model": _title(row)}
        | {name: row[name] for name in ("kind", "language", "n")}
        | {"scored on": row["method"]}
        | {
            "accuracy": percent(row["accuracy"]),
            "weighted F1": percent(row["weighted_f1"]),
            "macro-F1 (95%)": "{} ({}-{})".format(
                *(percent(row[f"macro_f1{end}"]) for end in ("", "_low", "_high"))
            ),
        }
        | {
            f"{name} macro-F1": percent(row["baselines"].get(name, {}).get("macro_f1"))
            for name in ("linear", "majority")
        }
        for row in found
    ]
    click.echo(tabulate(rows, "keys", disable_numparse=True))
    for row, month in ((one, month) for one in found for month in one["audit"]):
        low, high = (percent(month[f"accuracy_{end}"]) for end in ("low", "high"))
        click.echo(
            f"Audit of {_title(row)}, {month['month']}: accuracy {percent(month['accuracy'])} "
            f"({low}-{high}) on {month['n']:,} posts; {month['verdict']} than when it was trained."
        )
    for caveat in [*guessing_warnings(found), *caveats(project, found)]:
        click.echo(caveat)
    if project.lake.exists(OVERVIEW_PAGE):
        click.echo(f"Report: {project.lake.locate(OVERVIEW_PAGE)}")


def _title(result: dict[str, Any]) -> str:
    if result["corpus"] == result["model"]:
        return result["model"]
    return f"{result['model']} on {result['corpus']}"
