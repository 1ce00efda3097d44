"""Commands that help to understand a model, and to give it better labels."""

import json
import os
import re
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pipelines.commands.choosing import READY, language_option, model_option, open_models
from pipelines.commands.options import PATH, input_files, say
from pipelines.commands.results import bring_up_to_date
from snasa_core.base.errors import SnasaError
from snasa_core.readers.options import Source

if TYPE_CHECKING:
    from snasa_core.models.model import Model
    from snasa_core.models.routing import Router
    from snasa_core.project import Project

_COUNT = click.IntRange(min=1)


@click.command()
@click.argument("texts", metavar="TEXT_OR_FILE...", nargs=-1, required=True)
@model_option("With several, each text goes to the one that suits it")
@language_option
@click.option("--words", default=5, show_default=True, type=_COUNT, help="How many to show.")
@click.option(
    "--examples",
    default=3,
    show_default=True,
    type=click.IntRange(min=0),
    help="How many similar training texts to show from each corpus.",
)
@click.option("--json", "as_json", is_flag=True, help="Write JSON Lines.")
def explain(
    texts: tuple[str, ...],
    names: tuple[str, ...],
    language: str | None,
    words: int,
    examples: int,
    as_json: bool,
) -> None:
    """Show the words behind a label, and the nearest examples."""
    opened = open_models(names, language=language)
    all_texts = [text for argument in texts for text in _texts(argument)]
    routes = _routes(opened, all_texts)
    if examples and any(not model.examples and model.kind != READY for _, model in routes):
        say("This folder has no examples to show. `snasa export --with-examples` includes them.")
    for text, (name, model) in zip(all_texts, routes, strict=True):
        (found,) = model.explain([text], words, examples)
        if as_json:
            route = {"model": name} if name else {}
            click.echo(json.dumps(asdict(found) | route, ensure_ascii=False))
            continue
        by_model = f" by {_one_line(name)}" if name else ""
        lines = [
            _one_line(text),
            f"  {found.label} ({found.confidence:.0%}){by_model}; words for (+) and against (-):",
        ]
        lines += [f"  {weight:+6.2f}  {_one_line(word)}" for word, weight in found.words]
        for example in found.examples:
            source = f"{example['similarity']:.2f}, {example['corpus']}, {example['label']}"
            lines.append(f"  like {source}: {_one_line(example['text'])}")
        click.echo("\n".join(lines))


def _routes(opened: "Model | Router", texts: list[str]) -> "list[tuple[str | None, Model]]":
    """Each text's model, with its name if there are several."""
    from snasa_core.models.model import Model

    if isinstance(opened, Model):
        return [(None, opened)] * len(texts)
    named = list(opened.models.items())
    chosen, _ = opened.route(texts)
    return [named[position] for position in chosen]


def _texts(argument: str) -> list[str]:
    """The texts of the file that an argument names, or else the argument itself."""
    from snasa_core.readers.reading import read
    from snasa_core.workflows.file_rows import understood

    if argument == "-" or os.path.isfile(argument):  # noqa: PTH113 (Path fails on a long text)
        with input_files(Path(argument)) as (file,):
            rows = understood({file: read(Source(file), labels=False)})
            return [text for table in rows for text in table["text"].to_pylist()]
    if not argument.strip():
        raise SnasaError("An empty text has no label to explain.")
    if re.fullmatch(r"\S+\.(csv|tsv|txt|jsonl?|xlsx|parquet)", argument):
        raise SnasaError(f"{argument} does not exist. Check the path.")
    return [argument]


def _one_line(text: str) -> str:
    """A short line without control characters, which would be commands to a terminal."""
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)
    return text if len(text) <= 160 else f"{text[:160]}…"


@click.command()
@click.argument("name")
@click.option("-o", "--output", required=True, type=PATH, help="A new .xlsx, .csv or .tsv file.")
@click.option("--rows", default=200, show_default=True, type=_COUNT, help="How many posts.")
@click.option(
    "--audit",
    metavar="N",
    type=_COUNT,
    help="Draw N random recent posts instead. Their labels measure the model, and never train it.",
)
@click.option("--corpus", help="The corpus to draw from, if the model has several.")
def review(name: str, output: Path, rows: int, audit: int | None, corpus: str | None) -> None:
    """Write a spreadsheet of posts for a person to label.

    At first they are random posts. Later they are labels that look wrong, and posts of which the
    model is unsure. Give the filled sheet back with `snasa add`.
    """
    from snasa_core.data.sheets import ANSWER, SUFFIXES
    from snasa_core.project import Project
    from snasa_core.readers.labels import DROP
    from snasa_core.stages.corpus.inbox import inbox_path
    from snasa_core.workflows import drawing
    from snasa_core.workflows.editing import allow_classes

    if output.suffix.lower() not in SUFFIXES:
        raise SnasaError(f"{output}: the name must end with one of {', '.join(SUFFIXES)}.")
    if output.exists():
        raise SnasaError(f"{output} exists, and may hold someone's answers. Choose another name.")
    project = Project.open()
    corpus = drawing.target_corpus(project, name, corpus)
    _read_if_new(project, corpus)
    classes = drawing.offered_classes(project, name, corpus)
    labels = [*classes, DROP]
    # Each sheet must know the rows of those before it.
    with project.lock(f"sheets of {corpus}"):
        if audit:
            sheet = drawing.audit_sheet(project, corpus, audit)
        else:
            sample = drawing.sample_sheet(project, corpus, rows)
            sheet = sample or drawing.review_sheet(project, name, corpus, rows)
        drawing.write_sheet(project, corpus, sheet, output, labels)
    allow_classes(project, corpus, classes)
    on_blanks = "Rows left blank are skipped."
    if audit:
        on_blanks += " Skipping the hard ones flatters the model."
    if sheet.caveat:
        say(sheet.caveat)
    if sheet.purpose == "sample" and not project.corpus(corpus).read.classes:
        on_blanks += " The first labels may also be classes of your own."
    say(
        f"Wrote {len(sheet.posts):,} rows to {output}. Under {ANSWER}, write: {', '.join(labels)}.",
        on_blanks,
        f"When it is filled in: {shlex.join(['snasa', 'add', corpus, str(output)])}",
        f"Or put it in {project.lake.locate(inbox_path(corpus))}",
    )


def _read_if_new(project: "Project", corpus: str) -> None:
    """The first sheet needs no model, so it can be had before any run."""
    from snasa_core.stages import graph
    from snasa_core.stages.corpus.clean import CLEAN

    if CLEAN.stored(project.lake, corpus) is None:
        steps = graph.needed_for(graph.steps(project.config), {CLEAN.path(corpus)})
        errors, _ = bring_up_to_date(project, steps)
        if errors:
            raise SnasaError("\n\n".join(errors))


COMMANDS = [explain, review]
