"""`snasa add` and `snasa fetch`: copy files into a corpus's inbox, and declare it in `snasa.toml`.

Nothing in an inbox is overwritten or deleted. A file that is replaced stays there, and the settings
list its content as superseded.
"""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.data.ingestion import supplied_split
from snasa_core.data.posts import class_counts
from snasa_core.data.sheets import read_sheet, refuse_damaged_sheet
from snasa_core.project import CONFIG, Project, section
from snasa_core.project.config import CorpusConfig, validate
from snasa_core.project.forgotten import require_no_erasure
from snasa_core.project.lake import Lake
from snasa_core.project.registry import note_undeclared
from snasa_core.readers.labels import THREE_CLASSES, ordered
from snasa_core.readers.meanings import class_named
from snasa_core.readers.names import SPLIT_FOLDERS, class_name_notes, surroundings_on_disk
from snasa_core.readers.options import ReadOptions, Source, Split
from snasa_core.readers.reading import Reading, about, read
from snasa_core.readers.times import UnknownOrder
from snasa_core.stages.corpus.inbox import inbox_path
from snasa_core.stages.corpus.outdated import note_change
from snasa_core.workflows import add_notes
from snasa_core.workflows.forgetting.files import without_forgotten
from snasa_core.workflows.model_options import change_model
from snasa_core.workflows.placing import Inbox, earlier_file
from snasa_core.workflows.removing import free_name, undeclared, was_another_corpus

# These describe one file's bytes. The other options say what a corpus's data means, and so also
# hold for files that are dropped into its inbox later.
_PER_FILE = {"format", "encoding", "separator", "header", "sheet", "label"}


@dataclass(frozen=True)
class Addition:
    """What one command asks to add to the corpus `name`."""

    name: str
    sources: list[Source]
    corpus: dict[str, Any] = field(default_factory=dict)  # keys of [corpora.NAME]
    model: dict[str, Any] | None = None  # keys of [models.NAME]; None declares no model
    replaces: str | None = None  # the earlier file to supersede
    weak: bool = False  # the labels teach, but never judge


@dataclass(frozen=True)
class _Placed:
    """A file of posts, and the place in the inbox of its labels file, if it has one."""

    source: Source
    labels: str | None
    weak: bool


def add(project: Project, addition: Addition) -> list[str]:
    """Add the files, and give the lines to print.

    Every file is read first, so a refusal leaves the project as it was.
    """
    require_no_erasure(project.lake)
    with without_forgotten(project, addition.name, addition.sources) as sources:
        addition = replace(addition, sources=sources)
        name = addition.name
        if name in undeclared(project, "models"):
            note_undeclared(project, name)
        if was_another_corpus(project, name, sources):
            _rehearse(project, addition)
            free_name(project, name)
        return _add(project, addition)


def _rehearse(project: Project, addition: Addition) -> None:
    """Meet any refusal in an empty lake, before a name's earlier corpus and model are deleted."""
    import tomlkit

    document = tomlkit.parse((project.root / CONFIG).read_text("utf-8-sig"))
    with tempfile.TemporaryDirectory() as empty:
        project = _declared(replace(project, lake=Lake(Path(empty))), document, addition)
        _admit(project, document, addition, Inbox(project, addition.name))


def _declared(project: Project, document: Any, addition: Addition) -> Project:
    """The project with the addition's corpus and model, which are put into the `document` too."""
    _declare(document, addition)
    project = replace(project, config=validate(document.unwrap(), "Cannot add this"))
    if addition.model:
        project.model(addition.name).require_extras()
    return project


def _add(project: Project, addition: Addition) -> list[str]:
    name = addition.name
    # Options are written first, then the files, and last what they supersede. So a sensor or a
    # crash never meets a file without its options, nor a superseded file without its successor.
    with project.lock("adding"):
        before = Project.open(project.root)
        with project.editing() as document:
            project = _declared(project, document, addition)
            inbox = Inbox(project, name)
            lines, retired = _admit(project, document, addition, inbox)
        admitted = Project.open(project.root)
        note_change(before, admitted, name)
        for file, path in inbox.copies.items():
            project.lake.write(inbox_path(name, file), path)
        with project.editing() as document:
            _record_superseded(document, admitted.corpus(name), inbox, retired)
        note_change(admitted, Project.open(project.root), name)
    return lines


def fetch(
    project: Project, entry: str, mirror: Path | None, model: dict[str, Any] | None, name: str
) -> list[str]:
    """Add a corpus of the catalogue. The last two lines are its credit and its terms."""
    from snasa_core.catalogue.corpora import CATALOGUE, gather

    with tempfile.TemporaryDirectory() as folder:
        sources = gather(entry, Path(folder), mirror)
        found = CATALOGUE[entry]
        corpus = {"language": found.language, "credit": found.credit, "terms": found.terms}
        if not found.labelled and not model:
            model = None  # A corpus without labels gets a model only if an option asks for one.
        lines = add(project, Addition(name, sources, corpus, model))
    return [*lines, f"Credit: {found.credit}", f"Terms: {found.terms}"]


def _admit(
    project: Project, document: Any, addition: Addition, inbox: Inbox
) -> tuple[list[str], set[str]]:
    """Give each file a place, read it, and record its options in the `document` of settings.

    Gives the lines to print, and the files that are no longer to be used.
    """
    name = addition.name
    corpus = project.corpus(name)
    old = earlier_file(inbox, addition.replaces) if addition.replaces else None
    placed, sheets = _place_all(addition, corpus, inbox, old)
    lines = list(sheets.values())
    if not placed:
        if old and sheets and old not in sheets:
            return lines, {old}
        return lines, set()

    # These files of the inbox are replaced, or are added again and so get new options.
    changed = [file for file in dict.fromkeys([old, *placed]) if file in inbox.current]
    touched = {*changed, *(corpus.file(file).labels for file in changed)}
    # If no other file is in use, the new options become the corpus's own.
    starts_afresh = inbox.current.issubset(touched)
    known_classes = [] if starts_afresh else corpus.read.classes
    inherited = _inherited_options(corpus, old, known_classes)

    options = {file: _overridden(inherited, one.source.options) for file, one in placed.items()}
    tables, descriptions, date_order = _read_all(placed, options, corpus, old)
    for file, one in placed.items():
        if addition.weak and tables[file]["label"].null_count == len(tables[file]):
            raise SnasaError(f"--weak: {one.source.path} has no labels. --label-column names them.")
        if not old:
            descriptions[file] += add_notes.placing(name, one.source, file, inbox.current)
    lines += add_notes.abridged(list(descriptions.values()))
    unlabelled = [file for file, table in tables.items() if table["label"].null_count == len(table)]
    lines += class_name_notes(placed[file].source.path.absolute() for file in unlabelled)
    posts = pa.concat_tables(tables.values())
    for file in changed:
        successor = tables.get(file, posts)
        lines += add_notes.changed_labels(project, name, file, successor, replaced=file == old)
    lines.append(add_notes.summary(posts))
    if any(one.weak for one in placed.values()):
        lines.append(
            "These labels are weak: the model learns from them, but is never measured on them."
        )

    # The classes so far are recorded, so that a later file with another is noticed and set aside.
    named_classes = [one for source in addition.sources for one in source.options.classes]
    new_classes = list(class_counts(posts["label"])) or named_classes
    shared = corpus.read
    if starts_afresh:
        first = next(iter(options.values()))
        shared = ReadOptions(**first.model_dump(exclude=_PER_FILE))
    # So is the order of day and month, which a file from the 1st to the 12th does not show.
    found = {
        "classes": ordered([*known_classes, *new_classes]),
        "date_order": shared.date_order or date_order,
    }
    shared = shared.model_copy(update=found)
    _record_options(document, name, corpus, shared, placed, options)

    in_use = {*sheets, *placed, *(one.labels for one in placed.values())}
    in_use |= {corpus.file(file).labels for file in inbox.current - touched}
    return lines, {file for file in touched - in_use if file}


def _read_all(
    placed: dict[str, _Placed],
    options: dict[str, ReadOptions],
    corpus: CorpusConfig,
    old: str | None,
) -> tuple[dict[str, pa.Table], dict[str, list[str]], str | None]:
    """Each file's posts, the lines that describe it, and the order that the dates have shown."""
    tables = {}
    descriptions: dict[str, list[str]] = {file: [] for file in placed}
    orders = set()

    def understand(file: str, date_order: str | None) -> None:
        source = placed[file].source
        own = options[file].model_copy(update={"date_order": date_order})
        reading = _open(source, own)
        _require_labels_again(source, reading, corpus.file(old or file).labels, old)
        tables[file], descriptions[file] = add_notes.understand(source, reading, own, corpus)
        if reading.date_order:
            orders.add(reading.date_order)

    # Files whose dates allow both orders wait, since another of the files may show which it is.
    waiting = []
    for file in placed:
        try:
            understand(file, options[file].date_order)
        except UnknownOrder:
            waiting.append(file)
    date_order = orders.pop() if len(orders) == 1 else None
    for file in waiting:
        understand(file, date_order)
    return tables, descriptions, date_order


def _place_all(
    addition: Addition, corpus: CorpusConfig, inbox: Inbox, old: str | None
) -> tuple[dict[str, _Placed], dict[str, str]]:
    """By their places in the inbox: the files of posts, and a line about each review sheet."""
    placed = {}
    sheets = {}
    sources = addition.sources
    has_training_folder = any(_split_in_path(source.path) == "train" for source in sources)
    for source in sources:
        description = _describe_sheet(source, inbox.name, corpus)
        if description and addition.weak:
            raise SnasaError(
                f"{source.path} is a sheet for people's labels. Add it without --weak, or save its "
                "texts and labels as a plain file."
            )
        if description:
            sheets[inbox.place(source.path, "train")] = description
            continue
        options = _overridden(corpus.read, source.options)
        surroundings = source.surroundings or surroundings_on_disk(source.path, options)
        split = source.split
        if split == "train" and surroundings.label and has_training_folder:
            split = _split_in_path(source.path) or split
        if old and split == "train":
            split = supplied_split(old)  # The new version of a test set is a test set.
        labels = inbox.place(source.labels, split) if source.labels else None
        for path in surroundings.long_posts:
            inbox.place(path, split)
        file = inbox.place(source.path, split, surroundings.label, options)
        # A new version of a weak file is weak, and so is one that is added again.
        weak = addition.weak or corpus.file(old or file).weak
        if weak and split != "train":
            raise SnasaError(f"Weak labels never judge, so they cannot be a {split} set.")
        placed[file] = _Placed(
            replace(source, split=split, surroundings=surroundings), labels, weak
        )
    return placed, sheets


def _split_in_path(path: Path) -> Split | None:
    """The split of a file like `test/positive.txt` or `test/positive/1.txt`."""
    folders = [folder.name.lower() for folder in path.absolute().parents[:2]]
    return next((SPLIT_FOLDERS[name] for name in folders if name in SPLIT_FOLDERS), None)


def _inherited_options(corpus: CorpusConfig, old: str | None, classes: list[str]) -> ReadOptions:
    """The options of the file that is replaced, or else the corpus's, with the allowed classes."""
    if classes and set(classes).issubset(THREE_CLASSES):
        classes = THREE_CLASSES  # A file that is added by hand may bring the third sentiment.
    own = corpus.file(old).read if old else None
    return (own or corpus.read).model_copy(update={"classes": classes})


def _open(source: Source, options: ReadOptions) -> Reading:
    # An option that the user gave must fit the file. One that is only inherited need not.
    given = source.options.model_dump(exclude=_PER_FILE, exclude_defaults=True)
    reading = read(replace(source, options=options), strict_columns=bool(given))
    with about(source.path):
        refuse_damaged_sheet(reading)
    return reading


def _require_labels_again(
    source: Source, reading: Reading, earlier_labels: str | None, old: str | None
) -> None:
    """Refuse a new version that would silently lose the labels from the old one's labels file."""
    if earlier_labels and "label" not in reading.columns and not source.options.label_column:
        flag = "--labels" if old or source.split == "train" else f"--{source.split}-labels"
        raise SnasaError(
            f"{source.path} has no labels, and the file that it replaces had them in "
            f"{earlier_labels}. Name their file again, with {flag}."
        )


def _record_options(
    document: Any,
    name: str,
    corpus: CorpusConfig,
    shared: ReadOptions,
    placed: dict[str, _Placed],
    options: dict[str, ReadOptions],
) -> None:
    """Write the `shared` options into the corpus's table, and a file's own where they differ."""
    if shared != corpus.read:
        section(document, "corpora", name)["read"] = shared.model_dump(exclude_defaults=True)
    for file, one in placed.items():
        date_order = options[file].date_order or shared.date_order
        own = options[file].model_copy(update={"classes": shared.classes, "date_order": date_order})
        changes = {"read": None if own == shared else own, "labels": one.labels, "weak": one.weak}
        settings = corpus.file(file).model_copy(update=changes)
        if settings != corpus.file(file):
            values = settings.model_dump(exclude_defaults=True)
            section(document, "corpora", name, "files")[file] = values


def _record_superseded(
    document: Any, corpus: CorpusConfig, inbox: Inbox, retired: set[str]
) -> None:
    """List the content of retired files, and exempt the files just added that have such content.

    A file that is marked `superseded = true` is listed by its content too, and loses the mark.
    """
    leaving = [*inbox.flagged.values(), *(inbox.hashes.get(file, "") for file in sorted(retired))]
    contents = [digest for digest in dict.fromkeys([*corpus.superseded, *leaving]) if digest]
    table = section(document, "corpora", inbox.name)
    if contents:
        table["superseded"] = contents
    for key, files in (("superseded", inbox.flagged), ("restored", retired)):
        for file in corpus.files.keys() & files:
            table["files"][file].pop(key, None)
            if not table["files"][file]:
                del table["files"][file]
    for file, digest in inbox.placed.items():
        if digest in contents:
            section(table, "files", file)["restored"] = digest


def _describe_sheet(source: Source, name: str, corpus: CorpusConfig) -> str | None:
    """A line about a review or audit sheet, or None if the file is no sheet."""
    path = source.path
    with about(path):
        answers = read_sheet(path, name, corpus.read, path.name, corpus.formerly)
    if answers is None:
        return None
    if source.split != "train":
        raise SnasaError(f"{path} is a review sheet, not a {source.split} set. Add it as FILE.")
    return f"{path.name}: a sheet with {len(answers):,} answers."


def _declare(document: Any, addition: Addition) -> None:
    """Write the corpus, and its model if it is to have one, into the document of settings."""
    name = addition.name
    language = addition.corpus.get("language")
    known = document.get("corpora", {}).get(name)
    if known is None and not addition.sources:
        raise SnasaError(f"Corpus {name} is new, so name at least one FILE to add to it.")
    if known is None and not language:
        raise SnasaError(f"Corpus {name} is new, so give its --language, like te or hi-en.")
    if known is not None and language and language.lower() != known.get("language", "").lower():
        raise SnasaError(
            f"Corpus {name} is in {known.get('language')}, not {language}. Use another name, or "
            "change its language in snasa.toml."
        )
    section(document, "corpora", name).update(addition.corpus)
    # Appending to a corpus that has no model does not give it one, unless a model option is given.
    if addition.model is not None and (known is None or addition.model):
        model = section(document, "models", name)
        model.setdefault("corpora", [name])
        change_model(model, addition.model)


def _overridden(base: ReadOptions, given: ReadOptions) -> ReadOptions:
    changes = given.model_dump(exclude_defaults=True)
    if given.stars or given.label_map:
        # Either says what the labels mean, so the other's earlier meaning must not linger.
        changes |= {"stars": given.stars, "label_map": given.label_map}
    if given.label and base.classes and not given.classes:
        changes["classes"] = ordered([*base.classes, class_named(given.label)])
    return base.model_copy(update=changes)
