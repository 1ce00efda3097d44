"""Bring files into a corpus's inbox, and declare the corpus and its model."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import ValidationError

from snasa_core.base.errors import SnasaError
from snasa_core.base.files import sha256
from snasa_core.data.ingestion import supplied_split
from snasa_core.data.posts import class_counts
from snasa_core.data.sheets import read_sheet, refuse_damaged_sheet
from snasa_core.project import Project, section
from snasa_core.project.config import CorpusConfig, validate
from snasa_core.readers.folders import is_litter
from snasa_core.readers.labels import THREE_CLASSES, ordered
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.reading import about, read
from snasa_core.settings.model import ModelSettings
from snasa_core.stages.corpus.inbox import hashes
from snasa_core.stages.corpus.outdated import note_change
from snasa_core.stages.corpus.superseded import flagged_contents, superseded_files
from snasa_core.workflows import add_notes

# These describe one file's bytes. The other options say what a corpus's data means, and so also
# hold for files that are dropped into its inbox later.
_PER_FILE = {"format", "encoding", "separator", "header", "sheet"}


@dataclass(frozen=True)
class Addition:
    name: str
    sources: list[Source]
    corpus: dict[str, Any] = field(default_factory=dict)  # keys of [corpora.NAME]
    model: dict[str, Any] | None = None  # keys of [models.NAME]; None declares no model
    replaces: str | None = None


def add(project: Project, addition: Addition) -> list[str]:
    """Every file is read first, so a refusal leaves the project as it was. Gives lines to print."""
    name = addition.name
    # In this order, so that a sensor or a crash never meets a file without its options, nor a
    # superseded file without its successor.
    with project.lock("adding"):
        before = Project.open(project.root)
        with project.editing() as document:
            _declare(document, addition)
            project = replace(project, config=validate(document.unwrap(), "Cannot add this"))
            if addition.model:
                project.model(name).require_extras()
            inbox = _Inbox(project, name)
            lines, retired = _admit(project, document, addition, inbox)
        admitted = Project.open(project.root)
        note_change(before, admitted, name)
        for file, path in inbox.copies.items():
            project.lake.write(f"inbox/{name}/{file}", path)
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
        sources, found = gather(entry, Path(folder), mirror), CATALOGUE[entry]
        corpus = {"language": found.language, "credit": found.credit, "terms": found.terms}
        model = model if found.labelled or model else None
        lines = add(project, Addition(name, sources, corpus, model))
    return [*lines, f"Credit: {found.credit}", f"Terms: {found.terms}"]


def _admit(
    project: Project, document: Any, addition: Addition, inbox: "_Inbox"
) -> tuple[list[str], set[str]]:
    """Give each file a place, read it and record its options. Gives lines, and files to retire."""
    name, corpus = addition.name, project.corpus(addition.name)
    old = _earlier_file(inbox, name, addition.replaces) if addition.replaces else None
    places, sheets = {}, {}
    for source in addition.sources:
        if said := _sheet(source, name, corpus.read):
            sheets[inbox.place(source.path, "train")] = said
            continue
        split = supplied_split(old) if old and source.split == "train" else source.split
        labels = inbox.place(source.labels, split) if source.labels else None
        places[inbox.place(source.path, split)] = replace(source, split=split), labels
    if not places:
        return list(sheets.values()), {old} - sheets.keys() if old and sheets else set()
    changed = [file for file in dict.fromkeys([old, *places]) if file in inbox.current]
    touched = {*changed, *(corpus.file(file).labels for file in changed)}
    alone = inbox.current <= touched  # then these options are, or correct, the corpus's

    known = [] if alone else corpus.read.classes
    allowed = (
        THREE_CLASSES if known and set(known) <= set(THREE_CLASSES) else known
    )  # `add` may bring the rest
    inherited = (corpus.file(old).read if old else None) or corpus.read
    inherited = inherited.model_copy(update={"classes": allowed})
    options = {file: _over(inherited, source.options) for file, (source, _) in places.items()}
    tables, lines = {}, []
    for file, (source, _) in places.items():
        strict = bool(source.options.model_dump(exclude=_PER_FILE, exclude_defaults=True))
        reading = read(replace(source, options=options[file]), strict_columns=strict)
        with about(source.path):
            refuse_damaged_sheet(reading)
        earlier = corpus.file(old or file).labels
        if earlier and "label" not in reading.columns and not source.options.label_column:
            flag = "--labels" if old or source.split == "train" else f"--{source.split}-labels"
            raise SnasaError(
                f"{source.path} has no labels, and the file that it replaces had them in "
                f"{earlier}. Name their file again, with {flag}."
            )
        tables[file], understood = add_notes.understand(source, reading, options[file], corpus)
        lines += understood + ([] if old else add_notes.placing(name, source, file, inbox.current))
    posts = pa.concat_tables(tables.values())
    for file in changed:
        lines += add_notes.changed_labels(project, name, file, tables.get(file, posts), file == old)

    # The classes so far, so that a dropped file with another is noticed and set aside.
    named = [one for source in addition.sources for one in source.options.classes]
    classes = {"classes": ordered([*known, *(class_counts(posts["label"]) or named)])}
    shared = corpus.read
    if alone:
        shared = ReadOptions(**next(iter(options.values())).model_dump(exclude=_PER_FILE))
    shared = shared.model_copy(update=classes)
    if shared != corpus.read:
        section(document, "corpora", name)["read"] = shared.model_dump(exclude_defaults=True)
    for file, (_, labels) in places.items():
        own = options[file].model_copy(update=classes)
        changes = {"read": None if own == shared else own, "labels": labels}
        settings = corpus.file(file).model_copy(update=changes)
        if settings != corpus.file(file):
            values = settings.model_dump(exclude_defaults=True)
            section(document, "corpora", name, "files")[file] = values
    in_use = {*sheets, *places, *(labels for _, labels in places.values())}
    in_use |= {corpus.file(file).labels for file in inbox.current - touched}
    retired = {file for file in touched - in_use if file}
    return [*sheets.values(), *lines, add_notes.summary(posts)], retired


def _record_superseded(
    document: Any, corpus: CorpusConfig, inbox: "_Inbox", retired: set[str]
) -> None:
    """List the content of retired files, and exempt the files just added that have such content.

    Marks by name are turned into content too.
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


def _sheet(source: Source, name: str, options: ReadOptions) -> str | None:
    """If the file is a review or audit sheet, say so."""
    with about(path := source.path):
        answers = read_sheet(path, name, options, path.name)
    if answers is None:
        return None
    if source.split != "train":
        raise SnasaError(f"{path} is a review sheet, not a {source.split} set. Add it as FILE.")
    return f"{path.name}: a sheet with {len(answers):,} answers."


class _Inbox:
    def __init__(self, project: Project, name: str) -> None:
        self.name, self.hashes = name, hashes(project, name)
        corpus, raw = project.corpus(name), project.lake.manifest(f"corpora/{name}/raw")
        self.flagged = flagged_contents(project.lake, corpus, raw, self.hashes)
        self.current = self.hashes.keys() - superseded_files(corpus, self.flagged, self.hashes)
        self.copies: dict[str, Path] = {}
        self.placed: dict[str, str] = {}  # the files of this addition, with their hashes

    def place(self, path: Path, split: str) -> str:
        """Where a file is or will be, noting it in `copies` if new. Nothing is overwritten."""
        digest = sha256(path)
        same = [f for f, one in self.hashes.items() if one == digest and supplied_split(f) == split]
        in_use = [file for file in same if file in self.current]
        file = (in_use or same)[0] if same else self._new_place(path, split, digest)
        self.placed[file] = digest
        return file

    def _new_place(self, path: Path, split: str, digest: str) -> str:
        if is_litter([path.name]):
            raise SnasaError(f"{path} has a hidden or temporary name, which is ignored. Rename it.")
        folder = "" if split == "train" else f"{split}/"
        taken = {file.lower() for file in [*self.hashes, *self.copies]} | {"dev", "test"}
        if f"{folder}{path.name}".lower() in taken:
            folder += f"{digest[:8]}/"
        self.copies[folder + path.name] = path
        return folder + path.name


def _declare(document: Any, addition: Addition) -> None:
    name, language = addition.name, addition.corpus.get("language")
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
        helpers = dict.fromkeys([*model.get("helpers", []), *addition.model.get("helpers", [])])
        changes = addition.model | ({"helpers": list(helpers)} if helpers else {})
        if changes.get("kind", model.get("kind")) != model.get("kind"):
            for key in ("representation", "grid"):  # they belong to the old kind
                model.pop(key, None)
        named = {table: changes.pop(table, None) for table in ("encoder", "vectors")}
        model.update(changes)
        _drop_unusable(model)
        for table, key in (("encoder", "model"), ("vectors", "file")):
            if named[table]:
                section(model, table)[key] = named[table]


def _drop_unusable(model: Any) -> None:
    """An encoder or a file of vectors that the model no longer reads."""
    with suppress(ValidationError):  # it is reported with the rest of the settings
        now = ModelSettings(
            **{key: model[key] for key in ("kind", "representation") if key in model}
        )
        for table, usable in (("encoder", now.takes_encoder), ("vectors", now.vector_method)):
            if not usable:
                model.pop(table, None)


def _over(base: ReadOptions, given: ReadOptions) -> ReadOptions:
    changes = given.model_dump(exclude_defaults=True)
    # Either says what the labels mean, so the other's earlier meaning must not linger.
    meaning = {"stars": given.stars, "label_map": given.label_map}
    return base.model_copy(update=changes | (meaning if any(meaning.values()) else {}))


def _earlier_file(inbox: _Inbox, name: str, wanted: str) -> str:
    """By its path in the inbox, or else by its name if only one file has that."""
    paths = {f"inbox/{name}/{file}": file for file in sorted(inbox.current)}
    exact = [
        file for path, file in paths.items() if f"/{Path(wanted).as_posix()}".endswith(f"/{path}")
    ]
    found = exact or [file for file in paths.values() if Path(file).name == Path(wanted).name]
    if len(found) != 1:
        raise SnasaError(
            f"--replace: {len(found) or 'no'} earlier files are named {Path(wanted).name!r}. Write "
            f"`snasa add {name} NEW --replace OLD`, with OLD one of: {', '.join(paths) or 'none'}."
        )
    return found[0]
