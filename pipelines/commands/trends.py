"""Commands that read a model's stored predictions: their trend, and the posts themselves."""

import sys
from pathlib import Path

import click

from pipelines.commands.options import PATH, output_option, say

_MOST_CHARTS = 100
_MOST_TABLES = 12


@click.command()
@click.argument("name")
@click.option(
    "--every",
    type=click.Choice(["day", "week", "month"]),
    help="The period [default: by the number of posts in a terminal or a page, and else day].",
)
@click.option(
    "--timezone",
    "zone",
    metavar="ZONE",
    default="UTC",
    show_default=True,
    help="Where days begin, like Asia/Kolkata. Times written without a zone are not shifted.",
)
@click.option(
    "--by",
    metavar="COLUMN",
    multiple=True,
    help="One of the posts' columns, such as brand, or a mixed stream's `model`. Can be repeated.",
)
@click.option("--version", help="The version to score with [default: the promoted one].")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=PATH,
    help="An .html page of charts, or a .csv, .tsv, .jsonl, .parquet or .xlsx file of the figures.",
)
def trend(
    name: str,
    every: str | None,
    zone: str,
    by: tuple[str, ...],
    version: str | None,
    output: Path | None,
) -> None:
    """Show how sentiment moved over time, and mark the changes.

    Shares are corrected for the model's errors. A terminal gets tables in percent, and a pipe
    JSON Lines with shares from 0 to 1.
    """
    from snasa_core.project import Project
    from snasa_core.readers.writing import require_format, write_file, write_rows
    from snasa_core.workflows.trending import Trend

    if output:
        require_format(output, also=[".html"])
    found = Trend(Project.open(), name, by, zone, version)
    if output and output.suffix.lower() == ".html":
        page = found.page(every, _MOST_CHARTS).encode()
        write_file(output, lambda file: file.write(page))
        say(f"Wrote {output}.")
    elif output or not sys.stdout.isatty():
        write_rows([found.table(every or "day")], output)
    else:
        from pipelines.commands.trend_text import timeline_text

        timelines = found.timelines(every, _MOST_TABLES)
        click.echo("\n\n\n".join(map(timeline_text, timelines)))
        say(*found.unshown_notice(timelines), "For charts, add: -o trend.html")
    say(*found.local_times_notice(), *found.unmeasured_notice())


@click.command()
@click.argument("name")
@output_option
def posts(name: str, output: Path | None) -> None:
    """Write a model's scored posts, with your own columns and their types.

    They are for DuckDB, pandas or a BI tool. Without -o they go to stdout as JSON Lines.
    """
    from snasa_core.project import Project
    from snasa_core.readers.writing import write_rows
    from snasa_core.workflows.stored_posts import stored_posts

    write_rows(stored_posts(Project.open(), name), output)


COMMANDS = [trend, posts]
