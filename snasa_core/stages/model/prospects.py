"""The two tables of `evaluation` that say what more could be had: by a threshold, or by labels."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.engine.work import Work
from snasa_core.evaluation.learning_curve import learning_curve
from snasa_core.evaluation.thresholds import Answers, thresholds
from snasa_core.fitting.sufficiency import rare_classes
from snasa_core.models.inputs import TrainingData
from snasa_core.models.linear import Linear
from snasa_core.models.model import Model
from snasa_core.project.judging import Judge
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.model.teaching import teacher_in


def thresholds_of(
    judge: Judge, corpus: str, scored: pa.Table, probabilities: np.ndarray
) -> list[dict[str, Any]]:
    held_out = judge.held_out
    # The held-out rows of release 0.1.0 do not name their corpus.
    if "corpus" in held_out.column_names:
        held_out = held_out.filter(pc.field("corpus") == corpus)
    if not len(held_out):
        return []
    fair, held_out_probabilities = judge.probabilities(held_out)
    return thresholds(
        _answers(judge.model, held_out.filter(fair), held_out_probabilities[fair]),
        _answers(judge.model, scored, probabilities),
    )


def _answers(model: Model, rows: pa.Table, probabilities: np.ndarray) -> Answers:
    right = model.classes_[model.decide(probabilities)] == rows["label"].to_numpy()
    return Answers(rows["text_key"].to_numpy(), right, model.confidence(probabilities))


def curve_of(work: Work, model: Model, baseline: Judge | None, corpus: str) -> list[dict[str, Any]]:
    """It is empty for a student, which learns from its teacher more than from labels."""
    linear = (baseline.model if baseline else model).classifier
    classes = DATASET.facts_in(work.facts).classes
    is_student = teacher_in(model.about.stages) is not None
    if is_student or not isinstance(linear, Linear) or classes != list(model.classes_):
        return []
    labelled = (pc.field("corpus") == corpus) & pc.field("label").is_valid()
    train, dev = (work.read(name).filter(labelled) for name in ("train", "dev"))
    # The datasets of release 0.1.0 do not say which rows were picked, and so cannot judge.
    if "given_label" not in train.column_names or rare_classes(train, classes):
        return []
    return learning_curve(TrainingData.of(classes, train, dev, 0, linear.lexicon), model.prior)
