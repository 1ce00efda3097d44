"""Which classes a model has, and whether its rows allow any model at all."""

import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.data.posts import class_counts
from snasa_core.data.splits import FEWEST_OF_CLASS, Dataset
from snasa_core.engine.work import Work
from snasa_core.fitting.preparation import classes_table
from snasa_core.fitting.prior.tables import has_ready_model
from snasa_core.fitting.sufficiency import FEWEST_JUDGED, judged_rows, shortage
from snasa_core.project import Project
from snasa_core.project.config import ModelConfig
from snasa_core.project.lake import Manifest
from snasa_core.readers.labels import THREE_CLASSES, ordered
from snasa_core.settings.kinds import KINDS
from snasa_core.stages.corpus.raw import RAW, unused_files

# So many labels without some expected class show that the user has no such class. Many people use
# no neutral class, while a missing negative one is more likely only rare.
SETTLES_NEUTRAL = 30
SETTLES_ANY = 100


def require_posts(work: Work, cleaned: dict[str, Manifest]) -> None:
    for name, clean in cleaned.items():
        if not RAW.facts_in(clean.facts).kept:
            raise SnasaError(
                f"Corpus {name} is empty. Add files with `snasa add {name} FILE`."
                + _unused(work, {name: clean})
            )


def own_classes(project: Project, name: str) -> list[str]:
    """The classes that a model's targets declare, beyond those of the ready model."""
    corpora = map(project.corpus, project.model(name).corpora)
    return ordered({one for corpus in corpora for one in corpus.read.classes} - set(THREE_CLASSES))


def classes_for(work: Work, labels: pa.ChunkedArray, weak: list[str], lent: list[str]) -> list[str]:
    """The classes of the targets' `labels`, and while those are few, any others to be expected.

    `weak` are the classes of weak labels, and `lent` those of helpers that could stand in for them.
    """
    model = work.project.model(work.name)
    given = class_counts(labels)
    declared = own_classes(work.project, work.name)
    expected = weak
    if len(given) < 2 and len(weak) < 2:
        expected = [*weak, *lent]
    is_sentiment = {*given, *declared, *weak} <= set(THREE_CLASSES)
    has_prior = len(given) < 2 or KINDS[model.kind].ready_below > 0
    if len(set(expected)) < 2 and is_sentiment and has_prior and has_ready_model(model, []):
        expected = THREE_CLASSES
    if "neutral" in expected and given.get("neutral", 0) < FEWEST_OF_CLASS:
        # A stray label or two must not leave a model with many others unmeasured.
        given.pop("neutral", None)
    enough = SETTLES_NEUTRAL if set(expected) - set(given) == {"neutral"} else SETTLES_ANY
    if len(given) >= 2 and sum(given.values()) >= enough:
        return list(given)
    return ordered([*given, *expected]) or ordered(declared)


def require_shared_classes(work: Work, rows: dict[str, pa.Table], classes: list[str]) -> None:
    for name, table in rows.items():
        found = class_counts(table["label"])
        if len(classes) > 1 and found and not found.keys() & set(classes):
            raise SnasaError(
                f"Corpus {name} cannot help model {work.name}: its classes ({', '.join(found)}) "
                f"are none of {', '.join(classes)}. Rename them with a label_map, or remove it "
                "from the model's helpers."
            )


def shortage_of(model: ModelConfig, dataset: Dataset, classes: list[str]) -> str | None:
    """What its labels lack for training and measuring, in words that follow "it has"."""
    tables = dataset.splits | {"classes": classes_table(classes)}
    if model.parallel:  # Its training rows are labelled later, by its teacher.
        judged = judged_rows(tables)
        return (
            f"{judged} labelled rows, and needs {FEWEST_JUDGED}" if judged < FEWEST_JUDGED else None
        )
    if len(classes) == 1:
        return f"a single class, {classes[0]}, and needs two"
    return shortage(tables)


def no_start(work: Work, cleaned: dict[str, Manifest], classes: list[str], lack: str) -> SnasaError:
    """The error of a model that has too few labels, and nothing to stand in for them."""
    name = work.name
    model = work.project.model(name)
    if model.parallel:
        return SnasaError(
            f"Model {name} needs a few labelled texts in its own language, to choose on and to be "
            f"tested on. Add them: snasa add {model.corpora[0]} --dev FILE --test FILE"
            f"{_unused(work, cleaned)}"
        )
    if model.teacher:
        cause = "A teacher's labels never judge, so a student needs some of its own"
    elif "bundled" not in model.lexicons:
        cause = "Without the bundled lexicons, the ready model cannot stand in"
    else:
        cause = (
            f"Its classes ({', '.join(classes)}) are your own, so the ready model cannot stand in"
        )
    return SnasaError(
        f"Model {name} cannot be trained yet: it has {lack}. {cause}. Get posts to label with "
        f"`snasa review {name} -o sheet.xlsx`, or add labelled ones with `snasa add "
        f"{model.corpora[0]} FILE`; there, --label-map CLASS=drop leaves a class out."
        f"{_unused(work, cleaned)}"
    )


def _unused(work: Work, cleaned: dict[str, Manifest]) -> str:
    files = (unused_files(work.project, name, clean) for name, clean in cleaned.items())
    return "".join(f"\n{message}" for messages in files for message in messages)
