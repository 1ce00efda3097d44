"""pairs: the table that siamese training reads. `left` and `right` are positions in `train`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.evaluation.metrics import positions
from snasa_core.models.protocol import KINDS
from snasa_core.project import Project
from snasa_core.stages.step import Stage, Work
from snasa_core.training.pairs import add_pairs_within, make_pairs

FEWEST_PARTNERS = 20  # a class with fewer helper rows pairs with the target's own as well


def settings(project: Project, name: str) -> object:
    return project.model(name).model_dump(include={"kind", "seed"})


def build(work: Work) -> None:
    work.carry("train", "dev", "morphs", "vocabulary")
    model, classes = work.project.model(work.name), work.found("dataset")["classes"]
    train = work.read("train")
    labels, helper = positions(train["label"], classes), train["helper"].to_numpy()
    given = pc.equal(train["label_source"], "given").to_numpy()
    partners = []
    for label in range(len(classes)):
        rich = np.flatnonzero(helper & given & (labels == label))
        either = np.flatnonzero(given & (labels == label))
        partners.append(rich if len(rich) >= FEWEST_PARTNERS else either)
    pairs = make_pairs(
        labels,
        anchors=np.flatnonzero(~helper | ~given),
        partners=partners,
        seed=model.seed,
        twins=_twins(train, given) if "emoji" in train.column_names else None,
    )
    if KINDS[model.kind].pairs_within:
        pairs = add_pairs_within(pairs, labels, model.seed)
    for side in ("left", "right"):
        pairs = pairs.append_column(f"{side}_text_key", train["text_key"].take(pairs[side]))
    work.write("pairs", pairs)
    y = pairs["y"].to_numpy()
    work.facts |= {
        "same": int((y > 0).sum()),
        "different": int((y < 0).sum()),
        "same_emoji": len(pairs.filter((pc.field("basis") == "emoji") & (pc.field("y") > 0))),
        "with_helpers": int(helper[pairs["right"].to_numpy()].sum()),
    }


def _twins(train: pa.Table, given: np.ndarray) -> dict[int, np.ndarray]:
    """For each emoji-labelled row, the rows of its class that have its emoji."""
    groups = train.select(["emoji", "label"]).to_pandas().groupby(["emoji", "label"]).indices
    return {
        int(row): rows for rows in groups.values() if len(rows) > 1 for row in rows[~given[rows]]
    }


PAIRS = Stage("pairs", 1, build, settings)
