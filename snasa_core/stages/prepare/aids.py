"""aids: the training rows, less the helper corpora and emoji labels that a trial found useless."""

import pyarrow as pa

from snasa_core.engine.work import Stage, Work
from snasa_core.fitting import trial
from snasa_core.models.inputs import OWN, sources_of
from snasa_core.stages.prepare.modelling import (
    TOWARDS_TRAINING,
    fitting_settings,
    located,
    training_data,
)

GAINS = pa.schema(
    {"aid": pa.string(), "rows": pa.int64(), "used": pa.bool_(), "judged_on": pa.int64()}
    | dict.fromkeys(
        ["log_loss_gain", "difference", "difference_low", "difference_high"], pa.float64()
    )
)


def build(work: Work) -> None:
    work.carry(*TOWARDS_TRAINING, "test")
    train = work.read("train")
    sources, gains = sources_of(train), []
    if (sources != OWN).any():
        with work.project.lock("training"):
            gains = trial.gains(training_data(work, train), located(work.project, work.name))
        work.write("train", train.filter(trial.kept(sources, gains)))
    work.write("gains", table := pa.Table.from_pylist(gains, GAINS))
    work.facts["gains"] = table.to_pylist()


AIDS = Stage("aids", 1, build, fitting_settings)
