"""pairs: the table that siamese training reads. `left` and `right` are positions in `train`."""

import pyarrow.compute as pc

from snasa_core.engine.work import Stage, Work
from snasa_core.fitting.preparing import pairs_of
from snasa_core.project import Project
from snasa_core.stages.prepare.modelling import TOWARDS_TRAINING, training_data


def settings(project: Project, name: str) -> object:
    model = project.model(name)
    return [model.kind, model.seed, bool(model.encoder_name)]


def build(work: Work) -> None:
    work.carry(*TOWARDS_TRAINING)
    train = work.read("train")
    pairs = pairs_of(training_data(work, train), work.project.model(work.name))
    work.write("pairs", pairs)
    y = pairs["y"].to_numpy()
    work.facts |= {
        "same": int((y > 0).sum()),
        "different": int((y < 0).sum()),
        "same_emoji": len(pairs.filter((pc.field("basis") == "emoji") & (pc.field("y") > 0))),
        "with_helpers": int(train["helper"].take(pairs["right"]).to_numpy().sum()),
    }


PAIRS = Stage("pairs", 1, build, settings)
