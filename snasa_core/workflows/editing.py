"""Changes to `snasa.toml` that bring no file with them."""

from snasa_core.base.errors import SnasaError, choices
from snasa_core.engine.stage import Stage
from snasa_core.project import Project, section
from snasa_core.project.config import validate
from snasa_core.readers.labels import SENTIMENTS, ordered
from snasa_core.stages.corpus.inbox import INBOX, inbox_path
from snasa_core.stages.corpus.raw import RAW
from snasa_core.stages.dataset.rows import DATASET


def accept(project: Project, name: str, wanted: list[str] | None) -> list[str]:
    """Use the labels of these quarantined files after all, and give the files' names.

    With None, all of the corpus's quarantined files are accepted. The consent is for their present
    content only. Users know these files by their status, "held".
    """
    project.corpus(name)  # This refuses an unknown name.

    def files(stage: Stage) -> list[dict[str, str]]:
        stored = stage.stored(project.lake, name)
        return project.lake.read(stored, "files").to_pylist() if stored else []

    hashes = {row["file"]: row["sha256"] for row in files(INBOX)}
    quarantined = [row["file"] for row in files(RAW) if row["status"] == "held"]
    if wanted is None and not quarantined:
        raise SnasaError(f"Corpus {name} has no held files.")
    # The user may give a file's whole path.
    folder = inbox_path(name) + "/"
    chosen = [file.rpartition(folder)[2] for file in wanted or quarantined]
    for file in chosen:
        if file not in quarantined:
            raise SnasaError(
                f"Corpus {name} has no held file {file!r}. {choices(file, quarantined)}."
            )
    with project.editing() as document:
        for file in chosen:
            section(document, "corpora", name, "files", file)["accepted"] = hashes.get(file, "")
    return chosen


def allow_classes(project: Project, name: str, classes: list[str]) -> None:
    """Let a corpus have these classes too.

    A sheet offers all the classes of a model, and the model may have some from other corpora.
    """
    known = project.corpus(name).read.classes
    if not set(classes).issubset(known or SENTIMENTS):
        with project.editing() as document:
            section(document, "corpora", name, "read")["classes"] = ordered({*known, *classes})


def add_student(project: Project, teacher: str, name: str) -> None:
    """Declare a linear model that learns from another model's view of the unlabelled texts."""
    inherited = project.model(teacher).model_dump(
        include={"corpora", "lexicons"}, exclude_defaults=True
    )
    stored = DATASET.stored(project.lake, teacher)
    if stored and DATASET.facts_in(stored.facts).shortage:
        raise SnasaError(
            f"Model {teacher} has too few labels to teach a student. Get posts to label with "
            f"`snasa review {teacher} -o sheet.xlsx`, add the sheet, and use `snasa run` first."
        )
    with project.editing() as document:
        if name in document["models"]:
            raise SnasaError(f"There is already a model {name!r}. Give the new one another name.")
        section(document, "models", name).update({"kind": "linear", "teacher": teacher} | inherited)
        validate(document.unwrap(), "Cannot add this")
