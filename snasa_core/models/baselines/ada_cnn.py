"""Ada-CNN (Gao et al. 2016): sentence CNNs with filters of 3, 4 and 5 words, weighed by AdaBoost.

As the SNASA paper has it, each is trained on its own. Training the later ones on boosted weights
left them far weaker on dev rows, and the committee no better than its first member.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.baselines.grid import Point
from snasa_core.models.baselines.networks import Baseline, BaselineNetwork
from snasa_core.models.baselines.readers import Reader, Steps, WordInputs
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.padding import in_padded_groups
from snasa_core.models.protocol import Fitted
from snasa_core.settings.model import ModelSettings

SIZES, FILTERS = (3, 4, 5), 100


class Cnn(BaselineNetwork):
    """Kim's (2014), with one size of filter."""

    def __init__(self, reader: Reader, classes: int, size: int, rate: float) -> None:
        super().__init__(classes=classes, size=size, rate=rate)
        self.inputs = WordInputs(reader)
        self.convolution = nn.Conv1d(self.inputs.width, FILTERS, size, padding=size - 1, bias=False)
        self.bias = nn.Parameter(torch.zeros(FILTERS))  # added late, so that padding answers 0
        self.head = nn.Linear(FILTERS, classes)

    def forward(self, batch: Steps) -> Tensor:
        batch = batch.compact()
        table = nn.functional.pad(self.inputs(self, batch), (0, 0, 0, 1))

        def strongest(at: Tensor) -> Tensor:
            inputs = nn.functional.embedding(at[0].T, table).mT  # (text, width, time)
            return self.convolution(inputs).max(dim=2).values.relu()

        found = in_padded_groups(self, batch.texts, len(table) - 1, strongest)
        return self.dropout(torch.relu(found + self.bias))


class Committee(BaselineNetwork):
    """AdaBoost's weights average the members' probabilities. Hard votes give no confidence."""

    def __init__(self, reader: Reader, classes: int, says: list[float], rate: float) -> None:
        super().__init__(classes=classes, says=says, rate=rate)
        self.members = nn.ModuleList(Cnn(reader, classes, size, rate) for size in SIZES)

    def forward(self, batch: Steps) -> Tensor:
        return torch.cat([member(batch) for member in self.members], dim=1)

    def probabilities(self, vectors: Tensor) -> Tensor:
        each = zip(self.members, vectors.split(FILTERS, dim=1), self.shape["says"], strict=True)
        found = [say * member.head(own).softmax(dim=1) for member, own, say in each]  # type: ignore[operator]
        return torch.stack(found).sum(dim=0)


class _Member(Baseline):
    network_type = Cnn


class AdaCnn(Baseline):
    network_type = Committee

    @classmethod
    def candidates(
        cls, settings: ModelSettings, data: TrainingData
    ) -> Iterator[tuple[Point, Fitted]]:
        train, classes = ~data.dev, len(data.classes)
        words = data.words.take(np.flatnonzero(train))
        reader = Reader.of(words, data.vectors)
        texts = reader(data.words)
        for rate in settings.whole_grid["rate"]:
            weights, members, says = data.weights[train], [], []
            for size in SIZES:
                members.append(_Member.trained(reader, texts, data, settings, size=size, rate=rate))
                guesses = members[-1].classifier.predict_proba(words).argmax(axis=1)
                say, weights = boost(weights, guesses != data.labels[train], classes)
                says.append(say)
            says = [say / sum(says) for say in says]
            with torch.random.fork_rng(devices=[]):
                committee = Committee(reader, classes, says, rate).eval()
            committee.members = nn.ModuleList(one.classifier.network for one in members)  # type: ignore[attr-defined]
            held_out = np.average([one.held_out for one in members], axis=0, weights=says)
            yield {"rate": rate}, Fitted(cls(committee, reader), held_out, members[0].history)


def boost(weights: np.ndarray, wrong: np.ndarray, classes: int) -> tuple[float, np.ndarray]:
    """A round of multi-class AdaBoost (SAMME): the member's say, and the rows' new weights."""
    error = np.clip(np.average(wrong, weights=weights), 0.01, 0.99 * (1 - 1 / classes))
    say = float(np.log((1 - error) / error * (classes - 1)))
    raised = weights * np.exp(say * wrong)
    return say, raised * weights.sum() / raised.sum()
