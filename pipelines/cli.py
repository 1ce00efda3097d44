"""The `snasa` command. Data goes to stdout; progress and messages go to stderr."""

import atexit
import gc
import logging
import sys

import click

from pipelines.commands import data, evaluating, labels, models, pipeline, scoring, trends, upkeep
from snasa_core.base.errors import NotBuiltError, SnasaError, UnreachableError
from snasa_core.base.terminal import escape_standard_streams

# The commands by task, as `snasa --help` lists them.
GROUPS = {
    "Score posts, with or without a project": ["predict", "explain", "evaluate", "read"],
    "Build a model": ["init", "add", "fetch", "run", "review", "report"],
    "Follow sentiment over time": ["trend", "posts"],
    "Keep it running": ["status", "ui", "accept", "models", "promote", "worker"],
    "Use the model elsewhere": ["export", "serve", "distill"],
    "Delete data": ["remove", "forget"],
    "Check the papers": ["reproduce"],
}


class _Commands(click.Group):
    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for task, names in GROUPS.items():
            # Under click's own limit, a sentence would be cut off in place of being wrapped.
            rows = [
                (name.ljust(width), self.commands[name].get_short_help_str(limit=200))
                for name in names
            ]
            with formatter.section(task):
                formatter.write_dl(rows)

    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except NotBuiltError as error:
            from snasa_core.project import Project
            from snasa_core.workflows.advice import obstacle_to_run

            if obstacle := obstacle_to_run(Project.open()):
                raise SnasaError(f"{error.fact}\nNext: {obstacle}") from None
            raise


@click.group(
    cls=_Commands,
    epilog="`snasa COMMAND --help` has a command's options.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="snasa")
def cli() -> None:
    """Sentiment models for languages with few labels, trained and kept current.

    \b
    With no labels and no project:  snasa predict posts.csv -o scored.xlsx
    In a project, for what to do next:  snasa status
    """


for module in (data, pipeline, scoring, evaluating, models, trends, labels, upkeep):
    for command in module.COMMANDS:
        cli.add_command(command)


def _skip_last_collection() -> None:
    # Triton, which PyTorch's compiler imports, would report its uncollected objects as leaks.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    # Imports make many lasting objects. Walking them again and again, and once more at exit,
    # would be a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    escape_standard_streams()
    log = logging.getLogger("snasa_core")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        cli()
    except (SnasaError, UnreachableError, OSError) as error:
        sys.exit(f"Error: {error}")
