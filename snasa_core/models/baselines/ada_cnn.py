"""Ada-CNN (Gao et al. 2016): sentence CNNs with filters of 3, 4 and 5 words, weighed by AdaBoost.

As the SNASA paper has it, each is trained on its own. Training the later ones on boosted weights
left them far weaker on dev rows, and the committee no better than its first member.
"""

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.baselines.grid import Candidates
from snasa_core.models.baselines.networks import Baseline, BaselineNetwork
from snasa_core.models.baselines.readers import Reader, Steps, WordInputs
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.devices import keeping_random_state
from snasa_core.models.neural.padding import in_padded_groups, with_padding_row
from snasa_core.models.protocol import Fitted
from snasa_core.settings.model import ModelSettings

FILTER_SIZES = (3, 4, 5)
FILTERS = 100


class Cnn(BaselineNetwork):
    """The sentence CNN of Kim (2014), with one size of filter."""

    def __init__(self, reader: Reader, classes: int, size: int, rate: float) -> None:
        super().__init__(classes=classes, size=size, rate=rate)
        self.inputs = WordInputs(reader)
        self.convolution = nn.Conv1d(self.inputs.width, FILTERS, size, padding=size - 1, bias=False)
        # The bias is added after pooling, so that the convolution gives 0 over padding.
        self.bias = nn.Parameter(torch.zeros(FILTERS))
        self.head = nn.Linear(FILTERS, classes)

    def forward(self, batch: Steps) -> Tensor:
        batch = batch.compact()
        table = with_padding_row(self.inputs(self, batch))

        def max_pooled(group: Tensor) -> Tensor:
            ids = group[0]  # (time, text), read forwards
            inputs = nn.functional.embedding(ids.T, table).mT  # (text, width, time)
            return self.convolution(inputs).max(dim=2).values.relu()

        pooled = in_padded_groups(self, batch.texts, padding=len(table) - 1, read=max_pooled)
        return self.dropout(torch.relu(pooled + self.bias))


class Committee(BaselineNetwork):
    """Averages the members' probabilities, since hard votes would give no confidence.

    `says` are the members' AdaBoost weights, under the name that model folders store.
    """

    def __init__(self, reader: Reader, classes: int, says: list[float], rate: float) -> None:
        super().__init__(classes=classes, says=says, rate=rate)
        self.member_weights = says
        self.members = nn.ModuleList(Cnn(reader, classes, size, rate) for size in FILTER_SIZES)

    def forward(self, batch: Steps) -> Tensor:
        return torch.cat([member(batch) for member in self.members], dim=1)

    def probabilities(self, vectors: Tensor) -> Tensor:
        each = zip(self.members, vectors.split(FILTERS, dim=1), self.member_weights, strict=True)
        weighted = [weight * member.probabilities(own) for member, own, weight in each]  # type: ignore[operator]
        return torch.stack(weighted).sum(dim=0)


class _Member(Baseline):
    network_type = Cnn


class AdaCnn(Baseline):
    network_type = Committee

    @classmethod
    def candidates(cls, settings: ModelSettings, data: TrainingData) -> Candidates:
        classes = len(data.classes)
        train_words = data.train_words
        train_labels = data.labels[~data.dev]
        reader = Reader.of(train_words, data.vectors)
        texts = reader(data.words)
        for rate in settings.whole_grid["rate"]:
            row_weights = data.weights[~data.dev]
            members = []
            member_weights = []
            for size in FILTER_SIZES:
                member = _Member.trained(reader, texts, data, settings, size=size, rate=rate)
                predicted = member.classifier.predict_proba(train_words).argmax(axis=1)
                weight, row_weights = boost(row_weights, predicted != train_labels, classes)
                members.append(member)
                member_weights.append(weight)
            shares = [weight / sum(member_weights) for weight in member_weights]
            with keeping_random_state():
                committee = Committee(reader, classes, shares, rate).eval()
            committee.members = nn.ModuleList(one.classifier.network for one in members)  # type: ignore[attr-defined]
            held_out = np.average([one.held_out for one in members], axis=0, weights=shares)
            yield {"rate": rate}, Fitted(cls(committee, reader), held_out, members[0].history)


def boost(weights: np.ndarray, wrong: np.ndarray, classes: int) -> tuple[float, np.ndarray]:
    """A round of multi-class AdaBoost (SAMME): the member's weight, and the rows' new weights."""
    # The error is kept between none and that of guessing, so the weight is finite and positive.
    error = np.clip(np.average(wrong, weights=weights), 0.01, 0.99 * (1 - 1 / classes))
    member_weight = float(np.log((1 - error) / error * (classes - 1)))
    raised = weights * np.exp(np.where(wrong, member_weight, 0))
    return member_weight, raised * weights.sum() / raised.sum()
