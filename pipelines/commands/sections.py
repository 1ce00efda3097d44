"""Help in sections, so that what most people need comes first."""

from collections import defaultdict
from typing import Any

import click

# The sections of a command's options, in the order in which they are shown.
GENERAL = "Options"
MODEL = "The model"
SPLITS = "Official splits, and labels in a file apart"
READING = "How files are read"
BASELINES = "For the papers' baselines only"
_ORDER = [GENERAL, MODEL, SPLITS, READING, BASELINES]


class _Option(click.Option):
    def __init__(self, *arguments: Any, section: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.section = section


def option_in(section: str, *names: str, **settings: Any) -> Any:
    """Like `click.option`, for a `SectionedCommand`."""
    return click.option(*names, cls=_Option, section=section, **settings)


class SectionedCommand(click.Command):
    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        rows = defaultdict(list)
        for parameter in self.get_params(context):
            row = parameter.get_help_record(context)
            if row and isinstance(parameter, click.Option):
                rows[getattr(parameter, "section", GENERAL)].append(row)
        for section in sorted(rows, key=_ORDER.index):
            with formatter.section(section):
                formatter.write_dl(rows[section])
