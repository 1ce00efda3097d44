"""The command that scores models on a labelled file."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines.commands.choosing import (
    READY,
    distinct_names,
    language_option,
    model_option,
    open_model,
    own_model,
)
from pipelines.commands.options import (
    PATH,
    input_files,
    read_options,
    reading_options,
    refuse_overwriting,
    say,
)
from pipelines.commands.sections import SectionedCommand

if TYPE_CHECKING:
    from snasa_core.workflows.evaluating import Candidate, Evaluation


@click.command(cls=SectionedCommand)
@click.argument("file", type=PATH)
@model_option("With several, each is compared with the others")
@language_option
@click.option("--json", "as_json", is_flag=True, help="A JSON list, with scores from 0 to 1.")
@click.option("-o", "--output", metavar="ERRORS", type=PATH, help="Write the wrong rows here.")
@reading_options
def evaluate(
    file: Path,
    names: tuple[str, ...],
    language: str | None,
    as_json: bool,
    output: Path | None,
    **given: Any,
) -> None:
    """Score models on the labelled rows of FILE. Nothing in the project changes."""
    from snasa_core.readers.labels import SENTIMENTS, ordered
    from snasa_core.readers.writing import require_format, write_rows
    from snasa_core.workflows import evaluating

    if output:
        require_format(output)
    options = read_options(given)
    chosen = distinct_names(names)
    candidates = [_candidate(name, language, len(chosen) > 1) for name in chosen or [""]]
    classes = ordered(label for one in candidates for label in one.model.classes_)
    if not options.classes and not set(classes) <= set(SENTIMENTS):
        options = options.model_copy(update={"classes": classes})
    with input_files(file) as files:
        refuse_overwriting(files, output)
        readings = {one: evaluating.read_labelled(one, options) for one in files}
        say(*(note for reading in readings.values() for note in reading.notes))
        found = evaluating.evaluate(candidates, readings, file.name)
    click.echo(json.dumps(found.results, indent=1) if as_json else _as_text(found))
    say(*found.notices)
    for name in chosen:
        if isinstance(own_model(name), Path):
            say(f"{name} is an export, so whether these rows were in its training is not known.")
    if output:
        write_rows([found.errors], output)
        say(f"Wrote {len(found.errors):,} errors to {output}, the most confident first.")


def _candidate(name: str, language: str | None, is_one_of_several: bool) -> "Candidate":
    """An empty name stands for the default model."""
    from snasa_core.stages.monitor.lineup import Lineup
    from snasa_core.workflows.evaluating import Candidate

    found = own_model(name)
    if found is None:
        return Candidate(READY, open_model(name, language=language), [])
    model = open_model(name, language=None if is_one_of_several else language)
    if isinstance(found, Path):
        return Candidate(name, model, [])
    members = Lineup.now(found.project, found.name).members
    seen = [one.registry.seen(one.version) for one in members if one.registry]
    return Candidate(found.name, model, seen)


def _as_text(found: "Evaluation") -> str:
    from tabulate import tabulate

    from snasa_core.reports.pages import percent
    from snasa_core.reports.verdict import verdict_of

    def with_interval(row: dict[str, Any], name: str) -> str:
        low, high = (percent(row[f"{name}_{end}"]) for end in ("low", "high"))
        return f"{percent(row[name])} ({low} to {high})"

    scores = [
        {"model": result["model"], "n": f"{result['n']:,}"}
        | {"accuracy (95%)": with_interval(result, "accuracy")}
        | {"macro-F1 (95%)": with_interval(result, "macro_f1")}
        | {"guessing's macro-F1": percent(result["guessing_macro_f1"])}
        for result in found.results
    ]
    by_class = [
        {"model": row["model"], "class": row["label"], "n": f"{row['n']:,}"}
        | {name: percent(row[name.lower()]) for name in ("precision", "recall", "F1")}
        for row in found.per_class
    ]
    lines = [f"{result['model']}: {verdict_of(result)}" for result in found.results]
    first, *others = found.results
    for other in others:
        compared = first["baselines"][other["model"]]
        lines.append(
            f"{first['model']} against {other['model']}: {compared['verdict']}. Its lead in "
            f"macro-F1 is {with_interval(compared, 'difference')} points, on the same rows."
        )
    tables = (tabulate(rows, "keys", disable_numparse=True) for rows in (scores, by_class))
    return "\n\n".join([*tables, "\n".join(lines)])


COMMANDS = [evaluate]
