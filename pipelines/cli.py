"""The `snasa` command. Data goes to stdout; progress and messages go to stderr."""

import atexit
import gc
import logging
import sys

import click

from pipelines.commands import data, evaluating, labels, models, pipeline, scoring, upkeep
from snasa_core.base.errors import NotBuiltError, SnasaError, UnreachableError
from snasa_core.base.terminal import escape_standard_streams


class _Commands(click.Group):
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
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="snasa")
def cli() -> None:
    """Sentiment models for languages with few labels, trained and kept current."""


for module in (data, pipeline, scoring, evaluating, models, labels, upkeep):
    for command in module.COMMANDS:
        cli.add_command(command)


def _skip_last_collection() -> None:
    # Triton, which PyTorch's optimizers import, would report its uncollected objects as leaks.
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
