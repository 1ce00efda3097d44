"""Bring files into a corpus's inbox, and declare the corpus and its model."""

from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from snasa_core import add_notes
from snasa_core.config import CorpusConfig, FileConfig, validate
from snasa_core.corpus.ingestion import class_counts, supplied_split
from snasa_core.corpus.labels import ordered
from snasa_core.corpus.options import ReadOptions, Source
from snasa_core.corpus.reading import is_litter, read
from snasa_core.errors import SnasaError
from snasa_core.lake import sha256
from snasa_core.project import Project, section
from snasa_core.settings import choices
from snasa_core.stages.inbox import listing

# These describe one file's bytes. The other options say what a corpus's data means, and so also
# hold for files that are dropped into its inbox later.
_PER_FILE = {"format", "encoding", "separator", "header", "sheet"}
_THREE = ["negative", "neutral", "positive"]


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
        with project.editing() as document:
            _declare(document, addition)
            project = replace(project, config=validate(document.unwrap(), "Cannot add this"))
            inbox = _Inbox(project, name)
            old = _earlier_file(inbox, project.corpus(name), addition.replaces)
            lines, placed = _admit(project, document, addition, inbox, old)
        for file, path in inbox.copies.items():
            with path.open("rb") as content:
                project.lake.write(f"inbox/{name}/{file}", content)
        if old and old not in placed:
            with project.editing() as document:
                section(document, "corpora", name, "files", old)["superseded"] = True
    return lines


def _admit(
    project: Project, document: Any, addition: Addition, inbox: "_Inbox", old: str | None
) -> tuple[list[str], list[str]]:
    """Read the files, give each a place and record its options. Gives lines, and the places."""
    name, corpus = addition.name, project.corpus(addition.name)
    inherited = (corpus.file(old).read if old else None) or corpus.read
    if inherited.classes and set(inherited.classes) <= set(_THREE):  # `add` may bring the others
        inherited = inherited.model_copy(update={"classes": _THREE})
    sources = [replace(s, options=_over(inherited, s.options)) for s in addition.sources]
    if not sources:
        return [], []
    tables, lines = [], []
    for source, given in zip(sources, addition.sources, strict=True):
        named = any(key.endswith("_column") for key in given.options.model_fields_set)
        posts, said = add_notes.understand(source, read(source, strict_columns=named), corpus)
        tables.append(posts)
        lines += said
    posts = pa.concat_tables(tables)
    if old:
        lines += add_notes.changed_labels(project, name, old, posts)

    shared = corpus.read
    if not inbox.files:
        shared = ReadOptions(**sources[0].options.model_dump(exclude=_PER_FILE))
    # The classes so far, so that a dropped file with another is noticed and set aside.
    classes = ordered([*shared.classes, *class_counts(posts["label"])])
    shared = shared.model_copy(update={"classes": classes})
    if shared != corpus.read:
        section(document, "corpora", name)["read"] = shared.model_dump(exclude_defaults=True)

    placed = []
    for source in sources:
        split = supplied_split(old) if old and source.split == "train" else source.split
        placed.append(file := inbox.place(source.path, split))
        if file not in inbox.copies:
            lines.append(f"{source.path} is already in the inbox, as {file}.")
        elif not old and file.removeprefix(f"{split}/") != source.path.name:
            lines.append(f"Added beside an earlier {source.path.name}; --replace supersedes it.")
        options = source.options.model_copy(update={"classes": classes})
        settings = FileConfig(
            read=None if options == shared else options,
            labels=inbox.place(source.labels, split) if source.labels else None,
            accepted=corpus.file(file).accepted,
        )
        if settings != corpus.file(file):
            values = settings.model_dump(exclude_defaults=True)
            section(document, "corpora", name, "files")[file] = values
    return [*lines, add_notes.summary(posts)], placed


def accept(project: Project, name: str, file: str) -> None:
    """Use a held file's labels after all. The consent is for this content only."""
    project.corpus(name)

    def files(stage: str) -> list[dict[str, str]]:
        stored = project.lake.manifest(f"corpora/{name}/{stage}")
        return project.lake.read(stored, "files").to_pylist() if stored else []

    hashes = {row["file"]: row["sha256"] for row in files("inbox")}
    held = {
        row["file"]: hashes.get(row["file"], "") for row in files("raw") if row["status"] == "held"
    }
    file = file.rpartition(f"inbox/{name}/")[2]
    if file not in held:
        raise SnasaError(f"Corpus {name} has no held file {file!r}. {choices(file, held)}.")
    with project.editing() as document:
        section(document, "corpora", name, "files", file)["accepted"] = held[file]


class _Inbox:
    def __init__(self, project: Project, name: str) -> None:
        self._lake, self._name = project.lake, name
        self.files = {file: state[0] for file, state in listing(project, name).items()}
        self.copies: dict[str, Path] = {}

    def place(self, path: Path, split: str) -> str:
        """Where a file is or will be, noting it in `copies` if new. Nothing is overwritten."""
        with path.open("rb") as content:
            digest = sha256(content)
        for file, size in self.files.items():
            if size == path.stat().st_size and supplied_split(file) == split:
                with self._lake.open(f"inbox/{self._name}/{file}") as content:
                    if sha256(content) == digest:
                        return file
        if is_litter([path.name]):
            raise SnasaError(f"{path} has a hidden or temporary name, which is ignored. Rename it.")
        folder = "" if split == "train" else f"{split}/"
        taken = {file.lower() for file in [*self.files, *self.copies]} | {"dev", "test"}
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
        model.update(addition.model | ({"helpers": list(helpers)} if helpers else {}))


def _over(base: ReadOptions, given: ReadOptions) -> ReadOptions:
    return base.model_copy(update=given.model_dump(exclude_defaults=True))


def _earlier_file(stored: _Inbox, corpus: CorpusConfig, wanted: str | None) -> str | None:
    if wanted is None:
        return None
    current = [file for file in stored.files if not corpus.file(file).superseded]
    name = PurePosixPath(wanted).name
    alike = [file for file in current if PurePosixPath(file).name == name]
    found = [file for file in alike if f"/{wanted}".endswith(f"/{file}")] if alike[1:] else alike
    if len(found) != 1:
        raise SnasaError(
            f"--replace: no single earlier file is named {wanted!r}. To give a new file another "
            f"name, write `snasa add NAME NEW --replace OLD`. {choices(name, current)}."
        )
    return found[0]
