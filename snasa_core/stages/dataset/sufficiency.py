"""Whether a model's rows are enough to learn from, and what to do if they are not."""

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.posts import class_counts
from snasa_core.data.splits import FEWEST_OF_CLASS, Dataset
from snasa_core.engine.work import Work
from snasa_core.project.lake import Manifest
from snasa_core.stages.corpus.raw import RAW, unused_files

FEWEST_JUDGED = 5  # rows of each target corpus that can be held out


def require_labels(
    work: Work,
    cleaned: dict[str, Manifest],
    rows: dict[str, pa.Table],
    classes: list[str],
    targets: list[str],
) -> None:
    for name, clean in cleaned.items():
        found = class_counts(rows[name]["label"])
        unused = "".join(f"\n{message}" for message in unused_files(work.project, name, clean))
        if not RAW.facts_in(clean.facts).kept:
            raise SnasaError(
                f"Corpus {name} is empty. Add files with `snasa add {name} FILE`.{unused}"
            )
        if name in targets and not found and work.project.model(work.name).parallel:
            raise SnasaError(
                f"Model {work.name} needs a few labelled texts in its own language, to choose on "
                f"and to be tested on. Add them: snasa add {name} --dev FILE --test FILE{unused}"
            )
        if name in targets and not found:
            raise SnasaError(
                f"Corpus {name} has no labelled rows, so model {work.name} has nothing to learn "
                f"from. Add a labelled file (--label-column names its labels), borrow another "
                f"language's with `snasa add {work.name} --with CORPUS --encoder default`, or "
                f"remove [models.{work.name}] from snasa.toml.{unused}"
            )
        if len(classes) > 1 and found and not found.keys() & set(classes):
            raise SnasaError(
                f"Corpus {name} cannot help model {work.name}: its classes ({', '.join(found)}) "
                f"are none of {', '.join(classes)}. Rename them with a label_map, or remove it "
                "from the model's helpers."
            )
    if len(classes) < 2:
        raise SnasaError(
            f"Model {work.name} has a single class, {classes[0]}. Add rows of at least one other "
            f"with `snasa add {targets[0]} FILE`."
        )


def require_enough(work: Work, dataset: Dataset, classes: list[str], targets: list[str]) -> None:
    left_out = "".join(f" Left out: {n:,} ({why})." for why, n in dataset.left_out.items())
    taught = bool(work.project.model(work.name).parallel)  # its training rows are labelled later
    for corpus in targets:
        own = (pc.field("corpus") == corpus) & pc.field("given_label").is_valid()
        judged = sum(len(dataset.splits[name].filter(own)) for name in ("train", "dev"))
        if judged < FEWEST_JUDGED:
            raise SnasaError(
                f"Corpus {corpus} has too few labelled rows: {judged} apart from its test rows, "
                f"and it needs {FEWEST_JUDGED}.{left_out} Add more with `snasa add {corpus} FILE`."
            )
    if not taught and (rare := rare_classes(dataset.splits["train"], classes)):
        label, count = next(iter(rare.items()))
        raise SnasaError(
            f"Model {work.name} has too few distinct training rows of class {label}: "
            f"{count}, and it needs {FEWEST_OF_CLASS}. Add more, or merge or drop the "
            f"class: add the file again with --label-map {label}=drop."
        )


def rare_classes(train: pa.Table, classes: list[str]) -> dict[str, int]:
    """Those of which the targets have too few rows."""
    own = train.filter(~pc.field("helper"))
    counts = class_counts(own.group_by(["label", "near_key"]).aggregate([])["label"])
    counts = {label: counts.get(label, 0) for label in classes}
    return {label: count for label, count in counts.items() if count < FEWEST_OF_CLASS}
