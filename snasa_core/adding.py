"""Bring files into a corpus's inbox, and declare the corpus and its model."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.config import CorpusConfig, FileConfig, validate
from snasa_core.corpus.ingestion import class_counts, ingest, supplied_split, vote
from snasa_core.corpus.labels import ordered
from snasa_core.corpus.options import ReadOptions, Source
from snasa_core.corpus.reading import Reading, is_litter, read
from snasa_core.errors import SnasaError
from snasa_core.lake import sha256
from snasa_core.project import Project, section
from snasa_core.settings import choices
from snasa_core.stages.inbox import listing
from snasa_core.stages.raw import open_file

# These describe one file's bytes. The other options say what a corpus's data means, and so also
# hold for files that are dropped into its inbox later.
_PER_FILE = {"format", "encoding", "separator", "header", "sheet"}
_THREE = ["negative", "neutral", "positive"]
_SHOWN = 10


@dataclass(frozen=True)
class Addition:
    name: str
    sources: list[Source]
    corpus: dict[str, Any] = field(default_factory=dict)  # keys of [corpora.NAME]
    model: dict[str, Any] | None = None  # keys of [models.NAME]; None declares no model
    replaces: str | None = None


def add(project: Project, addition: Addition) -> list[str]:
    """Every file is read first, so a refusal leaves the project as it was. Gives lines to print."""
    name, lines = addition.name, []
    copies: dict[str, Path] = {}
    with project.editing() as document:
        _declare(document, addition)
        project = replace(project, config=validate(document.unwrap(), "Cannot add this"))
        corpus, stored = project.corpus(name), _Inbox(project, name)
        old = _earlier_file(stored, corpus, addition.replaces) if addition.replaces else None
        inherited = (corpus.file(old).read if old else None) or corpus.read
        sources = [replace(s, options=_over(inherited, s.options)) for s in addition.sources]
        tables = []
        for source, given in zip(sources, addition.sources, strict=True):
            named = any(key.endswith("_column") for key in given.options.model_fields_set)
            posts, said = _understand(source, read(source, strict_columns=named), corpus)
            tables.append(posts)
            lines += said
        if not sources:
            return lines
        posts = pa.concat_tables(tables)

        shared = corpus.read
        if not stored.files:
            meant = sources[0].options.model_dump(exclude=_PER_FILE, exclude_defaults=True)
            shared = ReadOptions(**meant)
        if not shared.classes and (classes := _classes(posts)):
            shared = shared.model_copy(update={"classes": classes})
        if shared != corpus.read:
            section(document, "corpora", name)["read"] = shared.model_dump(exclude_defaults=True)

        files = dict(corpus.files)
        if old:
            files[old] = corpus.file(old).model_copy(update={"superseded": True})
            lines += _changed_labels(project, name, old, posts)
        for source in sources:
            split = supplied_split(old) if old and source.split == "train" else source.split
            file = stored.place(source.path, split, copies)
            if file not in copies:
                lines.append(f"{source.path} is already in the inbox, as {file}.")
            elif not old and file.removeprefix(f"{split}/") != source.path.name:
                lines.append(
                    f"Added beside an earlier {source.path.name}; --replace supersedes it."
                )
            options = _over(ReadOptions(classes=shared.classes), source.options)
            files[file] = FileConfig(
                read=None if options == shared else options,
                labels=stored.place(source.labels, split, copies) if source.labels else None,
                accepted=corpus.file(file).accepted,
            )
        _record(document, name, files, corpus.files)
        lines.append(_summary(posts))
    # After the settings: a running sensor must never meet a file before its options.
    for file, path in copies.items():
        with path.open("rb") as content:
            project.lake.write(f"inbox/{name}/{file}", content)
    return lines


def accept(project: Project, name: str, file: str) -> None:
    """Use a held file's labels after all. The consent is for this content only."""
    raw = project.corpus(name) and project.lake.manifest(f"corpora/{name}/raw")
    rows = project.lake.read(raw, "files").to_pylist() if raw else []
    held = {row["file"]: row["sha256"] for row in rows if row["status"] == "held"}
    file = file.rpartition(f"inbox/{name}/")[2]
    if file not in held:
        raise SnasaError(f"Corpus {name} has no held file {file!r}. {choices(file, held)}.")
    with project.editing() as document:
        section(document, "corpora", name, "files", file)["accepted"] = held[file]


class _Inbox:
    def __init__(self, project: Project, name: str) -> None:
        self._lake, self._name = project.lake, name
        self.files = {file: state[0] for file, state in listing(project, name).items()}

    def place(self, path: Path, split: str, copies: dict[str, Path]) -> str:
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
        taken = {file.lower() for file in [*self.files, *copies]} | {"dev", "test"}
        if f"{folder}{path.name}".lower() in taken:
            folder += f"{digest[:8]}/"
        copies[folder + path.name] = path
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


def _classes(posts: pa.Table) -> list[str]:
    """The classes to expect from now on, so that a later file with others is noticed."""
    found = class_counts(posts["label"])
    if found and found.keys() <= set(_THREE):
        return _THREE
    return ordered(found) if len(found) > 1 else []


def _record(
    document: Any, name: str, files: dict[str, FileConfig], before: dict[str, FileConfig]
) -> None:
    for file, settings in files.items():
        if settings != before.get(file, FileConfig()):
            values = settings.model_dump(exclude_defaults=True)
            section(document, "corpora", name, "files")[file] = values


def _posts(reading: Reading, digest: str) -> tuple[pa.Table, list[dict[str, Any]]]:
    posts, rejected = [], []
    for batch in ingest(reading, "", digest):
        labelled = batch["posts"]["label"].is_valid()
        shown = pc.if_else(labelled, pc.utf8_slice_codeunits(batch["posts"]["text"], 0, 60), None)
        posts.append(
            batch["posts"].select(["row_key", "text_key", "label"]).append_column("text", shown)
        )
        rejected += batch["rejected"].select(["line", "reason", "dropped"]).to_pylist()
    return pa.concat_tables(posts) if posts else pa.table({}), rejected


def _understand(
    source: Source, reading: Reading, corpus: CorpusConfig
) -> tuple[pa.Table, list[str]]:
    posts, rejected = _posts(reading, str(source.path))
    reasons = Counter(row["reason"] for row in rejected)
    first = {row["reason"]: row["line"] for row in reversed(rejected)}
    listed = [
        f"  {count:,} rejected: {reason} (first on line {first[reason]})"
        for reason, count in reasons.most_common(_SHOWN)
    ]
    if not len(posts):
        raise SnasaError("\n".join([f"{source.path} has no usable rows. Check the file.", *listed]))
    counts = class_counts(posts["label"]) | {"unlabelled": posts["label"].null_count}
    columns = ", ".join(f"{role} = {column}" for role, column in reading.columns.items())
    lines = [
        f"{source.path.name}: {reading.format}; {columns}",
        f"  {len(posts):,} rows: " + ", ".join(f"{n:,} {c}" for c, n in counts.items() if n),
        *listed,
        *(f"  {note}" for note in reading.notes),
    ]
    faulty = sum(not row["dropped"] for row in rejected)
    if faulty > corpus.max_rejected * (faulty + len(posts)):
        lines.append(f"  A run stops if over {corpus.max_rejected:.0%} of a corpus is unusable.")
    return posts, lines


def _summary(posts: pa.Table) -> str:
    distinct = len(pc.unique(posts["text_key"]))
    conflicting = len(pc.unique(vote(posts.drop_null())[1]["text_key"]))
    return (
        f"{distinct:,} distinct texts, {len(posts) - distinct:,} duplicates, "
        f"{conflicting:,} texts with conflicting labels."
    )


def _earlier_file(stored: _Inbox, corpus: CorpusConfig, wanted: str) -> str:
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


def _changed_labels(project: Project, name: str, old: str, posts: pa.Table) -> list[str]:
    try:
        with open_file(project, name, old) as reading:
            before, _ = _posts(reading, old)
    except SnasaError:
        return [f"Replaces {old}, which could not be read."]
    was, now = (
        {row["text_key"]: row for row in vote(table)[0].to_pylist()} if len(table) else {}
        for table in (before, posts)
    )
    changed = [
        f"  {was[key]['label'] or 'unlabelled'} -> {row['label'] or 'unlabelled'}: "
        f"{row['text'] or was[key]['text']!r}"
        for key, row in now.items()
        if key in was and was[key]["label"] != row["label"]
    ]
    return [
        f"Replaces {old}: {len(changed):,} labels changed, {len(now.keys() - was.keys()):,} texts "
        f"added, {len(was.keys() - now.keys()):,} removed.",
        *changed,
    ]
