"""The kinds that turn a text into one row of numbers, and give it to a scikit-learn learner.

These are `svm`, `random-forest`, `ovr-lr`, `mlp`, `asv`, `dsc-t` and `mnb-h`. Only fitting needs
scikit-learn, because what it learns is kept as plain arrays.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from snasa_core.models.baselines.bags import Bags
from snasa_core.models.baselines.grid import Candidates, search
from snasa_core.models.baselines.scorers import score
from snasa_core.models.inputs import TrainingData
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import fit_shift, shifted
from snasa_core.text.words import Words


@dataclass(frozen=True)
class Classical:
    bags: Bags
    scorer: State
    shift: np.ndarray  # (class,): thresholds fitted to held-out rows, as every network has

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        return search(data, partial(cls.candidates, settings))

    @classmethod
    def candidates(cls, settings: ModelSettings, data: TrainingData) -> Candidates:
        """A fit for each point of the grid."""
        from snasa_core.models.baselines.learners import LEARNERS, Problem

        bags = Bags.fit(data.train_words, settings.reads, data.vectors)
        rows = bags(data.words)
        problems = []
        for mask in data.held_out:
            used = ~data.dev & ~mask
            weights = data.balanced_weights(used)[used]
            problems.append(
                Problem(_for_sklearn(rows[used]), data.labels[used], weights, data.seed)
            )
        held_out_rows = [rows[mask] for mask in data.held_out]

        for learner in LEARNERS[settings.kind]:
            # The folds go through the grid together. The first leaves out only the dev rows, and
            # so gives the model.
            folds = [learner(problem, settings.whole_grid) for problem in problems]
            for fits in zip(*folds, strict=True):
                points, scorers = zip(*fits, strict=True)
                held_out = np.concatenate(list(map(score, scorers, held_out_rows)))
                shift = fit_shift(data.truth, held_out)
                model = cls(bags, scorers[0], shift)
                yield points[0], Fitted(model, shifted(held_out, shift), history=[])

    def predict_proba(self, texts: Words) -> np.ndarray:
        return shifted(score(self.scorer, self.bags(texts)), self.shift)

    def save(self) -> State:
        rest = State({}, {"shift": self.shift})
        return State.of(bags=self.bags.save(), scorer=self.scorer, rest=rest)

    @classmethod
    def load(cls, state: State) -> Self:
        return cls(Bags.load(state.part("bags")), state.part("scorer"), **state.part("rest").arrays)


def _for_sklearn(rows: sparse.csr_array) -> np.ndarray | sparse.csr_array:
    """scikit-learn is faster if a well-filled matrix is dense, and wants 32-bit indices if not."""
    well_filled = rows.nnz > rows.shape[0] * rows.shape[1] / 4
    if well_filled:
        return rows.toarray()
    indices = rows.indices.astype(np.int32)
    offsets = rows.indptr.astype(np.int32)
    return sparse.csr_array((rows.data, indices, offsets), rows.shape)
