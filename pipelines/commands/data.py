"""Commands that make a project and bring data into it."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from pipelines.commands.options import PATH, input_files, read_options, reading_options, say
from pipelines.commands.results import next_step
from pipelines.commands.sections import BASELINES, MODEL, SPLITS, SectionedCommand, option_in
from snasa_core.base.errors import SnasaError
from snasa_core.readers.options import Source, Split
from snasa_core.settings.kinds import DEFAULT_KIND, KINDS

_USUAL_KINDS = ("blend", "linear", "encoder")
_OTHER_KINDS = (
    "For comparison with the papers, --kind also takes: "
    f"{', '.join(kind for kind in KINDS if kind not in _USUAL_KINDS)}."
)
_LABELS_APART = "The labels of FILE, if they are in a file apart."


def model_options(command: Any) -> Any:
    options = [
        option_in(
            MODEL,
            "--kind",
            type=click.Choice(list(KINDS)),
            metavar="KIND",
            help="blend, a linear model and a network together; linear, which is faster; or "
            f"encoder, a pretrained transformer alone [default: {DEFAULT_KIND}].",
        ),
        option_in(
            MODEL,
            "--encoder",
            metavar="MODEL",
            help="Add a pretrained transformer: a Hugging Face name, a folder, or `default`.",
        ),
        option_in(
            MODEL,
            "--with",
            "helpers",
            multiple=True,
            metavar="CORPUS",
            help="Another corpus to learn from, usually in a richer language. Repeatable.",
        ),
        option_in(
            MODEL, "--teacher", metavar="MODEL", help="A model that labels the unlabelled texts."
        ),
        option_in(
            MODEL,
            "--parallel",
            metavar="COLUMN",
            help="The column of translations that the teacher reads in place of the texts.",
        ),
        option_in(MODEL, "--no-model", is_flag=True, help="Add the corpus, with no model for it."),
        option_in(
            BASELINES,
            "--representation",
            help="What a baseline reads, such as tfidf, glove, fasttext, characters or bert.",
        ),
        option_in(
            BASELINES,
            "--vectors",
            type=click.Path(exists=True, dir_okay=False),
            help="A word2vec, GloVe or fastText file, in place of vectors learned from the texts.",
        ),
        option_in(
            BASELINES,
            "--strict-cleaning/--no-strict-cleaning",
            default=None,
            help="Clean as the SS-LSTM paper did.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _pop_model_options(given: dict[str, Any]) -> dict[str, Any] | None:
    """Take the model's options out of `given`. The result is None for --no-model."""
    keys = "kind helpers encoder representation vectors strict_cleaning teacher parallel"
    values = {key: given.pop(key) for key in keys.split()}
    chosen = {key: value for key, value in values.items() if value not in (None, ())}
    no_model = given.pop("no_model")
    if no_model and chosen:
        raise SnasaError("--no-model cannot go with --with, --kind or another option of a model.")
    encoder = chosen.get("encoder", "")
    if encoder.startswith((".", "/", "~")) and not Path(encoder).expanduser().is_dir():
        raise SnasaError(f"--encoder: there is no folder {encoder}.")
    return None if no_model else chosen


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--starter", is_flag=True, help="Include five small corpora, with a model for each.")
def init(folder: Path, starter: bool) -> None:
    """Make a project: a folder for your posts, labels and models."""
    from snasa_core.project import Project
    from snasa_core.workflows.starter import create_starter

    project = create_starter(folder) if starter else Project.create(folder)
    step = "snasa run" if starter else "snasa add NAME FILE --language CODE"
    say(f"Made a project in {project.root}. Next, in that folder: {step}")


@click.command(cls=SectionedCommand, epilog=_OTHER_KINDS)
@click.argument("name")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=PATH)
@click.option(
    "--language",
    metavar="CODE",
    help="For a new corpus: a code like te; hi-en if each post mixes two languages; or auto if "
    "different posts are in different languages.",
)
@option_in(SPLITS, "--dev", multiple=True, type=PATH, help="An official dev set.")
@option_in(SPLITS, "--test", multiple=True, type=PATH, help="An official test set.")
@option_in(SPLITS, "--labels", type=PATH, help=_LABELS_APART)
@option_in(SPLITS, "--dev-labels", type=PATH, help="The same for --dev.")
@option_in(SPLITS, "--test-labels", type=PATH, help="The same for --test.")
@click.option(
    "--replace",
    metavar="FILE",
    help="The earlier file that the new one replaces. With no other FILE, this file replaces "
    "the earlier one of its name.",
)
@click.option(
    "--weak",
    is_flag=True,
    help="The labels came from an LLM, a rule or another model. The model learns from them, but "
    "is never measured on them.",
)
@model_options
@reading_options
def add(name: str, language: str | None, replace: str | None, weak: bool, **given: Any) -> None:
    """Add files of posts, labelled or not, or a sheet that you have filled in.

    They are copied into the corpus NAME. A new corpus gets a model of the same name, which `snasa
    run` then trains. With no FILE, the options change that model.
    """
    from snasa_core.project import Project
    from snasa_core.workflows import adding

    project = Project.open()
    model = _pop_model_options(given)
    wanted: dict[Split, tuple[Any, Path | None]] = {
        "train": (given.pop("files"), given.pop("labels")),
        "dev": (given.pop("dev"), given.pop("dev_labels")),
        "test": (given.pop("test"), given.pop("test_labels")),
    }
    if replace and not any(paths for paths, _ in wanted.values()):
        # With no other file, the one that is named is the new version of its namesake.
        _, labels = wanted["train"]
        wanted["train"] = ([Path(replace)], labels)
    options = read_options(given)
    sources = []
    with ExitStack() as stack:
        for split, (paths, labels) in wanted.items():
            files = [file for path in paths for file in stack.enter_context(input_files(path))]
            if labels and len(files) != 1:
                raise SnasaError(
                    f"{labels} can label one file, but {len(files)} are given for {split}."
                )
            sources += [Source(file, options, labels, split) for file in files]
        only_changes_model = model and not options.model_fields_set
        if not sources and not only_changes_model:
            raise SnasaError("Name a FILE to add, or else only options of the model, like --kind.")
        corpus = {"language": language} if language else {}
        say(*adding.add(project, adding.Addition(name, sources, corpus, model, replace, weak)))
    say(next_step())


@click.command(cls=SectionedCommand, epilog=_OTHER_KINDS)
@click.argument("name", required=False)
@click.option("--from", "mirror", metavar="DIR", type=PATH, help="Take the files from this folder.")
@model_options
def fetch(name: str | None, mirror: Path | None, **given: Any) -> None:
    """Add a public corpus. Without NAME, list the catalogue."""
    from tabulate import tabulate

    from snasa_core.catalogue.corpora import CATALOGUE
    from snasa_core.project import Project
    from snasa_core.workflows import adding

    if name is None:
        rows = [(key, entry.language, entry.description) for key, entry in CATALOGUE.items()]
        click.echo(tabulate(rows, ["name", "language", "what"]))
        return
    project = Project.open()
    model = _pop_model_options(given)
    # An unknown helper is refused before the download, not after it.
    for helper in (model or {}).get("helpers", []):
        project.corpus(helper)
    say(*adding.fetch(project, name, mirror, model, name), next_step())


@click.command(cls=SectionedCommand)
@click.argument("file", type=PATH)
@click.option("--labels", type=PATH, help=_LABELS_APART)
@reading_options
def read(file: Path, labels: Path | None, **given: Any) -> None:
    """Show the ids, texts and labels that are read from a file, as JSON Lines."""
    from snasa_core.readers import reading
    from snasa_core.readers.names import class_name_notes
    from snasa_core.readers.writing import write_rows
    from snasa_core.workflows.file_rows import understood

    options = read_options(given)
    with input_files(file) as files:
        readings = [reading.read(Source(one, options, labels)) for one in files]
        say(*(note for one in readings for note in one.notes))
        pairs = zip(files, readings, strict=True)
        say(*class_name_notes(path.absolute() for path, one in pairs if "label" not in one.columns))
        write_rows(understood(dict(zip(files, readings, strict=True))), None)


@click.command()
@click.argument("name", metavar="CORPUS")
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Every held file of the corpus.")
def accept(name: str, files: tuple[str, ...], every: bool) -> None:
    """Use the labels of files that were held back because they looked wrong."""
    from snasa_core.project import Project
    from snasa_core.workflows import editing

    if (every and files) or (not every and not files):
        raise SnasaError("Name the held files to accept, or else pass --all.")
    accepted = editing.accept(Project.open(), name, list(files) or None)
    say(*(f"Accepted {file}." for file in accepted), "The next training will use the labels.")


COMMANDS = [init, add, fetch, read, accept]
