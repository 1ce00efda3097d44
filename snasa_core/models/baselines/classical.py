"""The kinds that turn a text into one row of numbers, and give it to a classical learner."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from snasa_core.models.baselines.bags import Bags
from snasa_core.models.baselines.grid import Point, search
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
        from snasa_core.models.baselines.learners import LEARNERS, Problem

        def candidates(data: TrainingData) -> Iterator[tuple[Point, Fitted]]:
            train = data.train_words
            bags = Bags.fit(train, settings.reads, data.vectors)
            rows, problems = bags(data.words), []
            for used in (~data.dev & ~held for held in data.held_out):
                weights = data.balanced_weights(used)[used]
                problems.append(Problem(_as_it_fits(rows[used]), data.labels[used], weights, seed))
            judged = [rows[held] for held in data.held_out]
            for learner in LEARNERS[settings.kind]:
                for found in zip(*(learner(one, grid) for one in problems), strict=True):
                    points, scorers = zip(*found, strict=True)
                    held_out = np.concatenate(list(map(score, scorers, judged)))
                    shift = fit_shift(data.truth, held_out)
                    model = cls(bags, scorers[0], shift)
                    yield points[0], Fitted(model, shifted(held_out, shift), [])

        grid, seed = settings.whole_grid, data.seed
        return search(data, candidates)

    def predict_proba(self, texts: Words) -> np.ndarray:
        return shifted(score(self.scorer, self.bags(texts)), self.shift)

    def save(self) -> State:
        return State.of(
            bags=self.bags.save(), scorer=self.scorer, rest=State({}, {"shift": self.shift})
        )

    @classmethod
    def load(cls, state: State) -> Self:
        return cls(Bags.load(state.part("bags")), state.part("scorer"), **state.part("rest").arrays)


def _as_it_fits(rows: sparse.csr_array) -> np.ndarray | sparse.csr_array:
    """scikit-learn is faster on a full matrix held as one, and wants 32-bit indices otherwise."""
    if rows.nnz > rows.shape[0] * rows.shape[1] / 4:
        return rows.toarray()
    parts = rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return sparse.csr_array(parts, rows.shape)
