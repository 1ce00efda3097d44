"""SS-LSTM (Gundapu and Mamidi 2020), and the LSTMs on one representation that it beat."""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor, nn

from snasa_core.models.baselines.grid import Point
from snasa_core.models.baselines.networks import Baseline, BaselineNetwork
from snasa_core.models.baselines.readers import CharacterInputs, Reader, Steps, WordInputs
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.devices import choose_device
from snasa_core.models.neural.padding import in_padded_groups
from snasa_core.models.protocol import Fitted
from snasa_core.settings.model import ModelSettings

UNITS = 128


class Network(BaselineNetwork):
    def __init__(self, reader: Reader, classes: int, layers: int, rate: float) -> None:
        super().__init__(classes=classes, layers=layers, rate=rate)
        inputs: list[CharacterInputs | WordInputs] = []
        if reader.characters is not None:
            inputs.append(CharacterInputs(len(reader.characters)))
        if reader.words is not None:
            inputs.append(WordInputs(reader))
        self.inputs = nn.ModuleList(inputs)
        self.lstms = nn.ModuleList(nn.LSTM(one.width, UNITS, layers) for one in inputs)
        for name, bias in self.lstms.named_parameters():
            if "bias_hh" in name:  # as in Keras, which the paper used: forget gates start open
                nn.init.ones_(bias[UNITS : 2 * UNITS])
        self.hidden = nn.Linear(len(inputs) * UNITS, UNITS)
        self.head = nn.Linear(UNITS, classes)

    def forward(self, batch: Steps) -> Tensor:
        batch = batch.compact()
        tables = [nn.functional.pad(one(self, batch), (0, 0, 0, 1)) for one in self.inputs]
        padding = len(tables[0]) - 1

        def last_states(at: Tensor) -> Tensor:
            at = at[0]  # (time, text)
            last = ((at != padding).sum(dim=0) - 1).clamp(min=0)
            texts, states = torch.arange(len(last), device=last.device), []
            for table, lstm in zip(tables, self.lstms, strict=True):
                found, _ = lstm(nn.functional.embedding(at, self.dropout(table)))
                states.append(found[last, texts])  # (text, UNITS)
            return torch.cat(states, dim=1)

        both = in_padded_groups(self, batch.texts, padding, last_states)
        return torch.relu(self.hidden(self.dropout(both)))


class Lstm(Baseline):
    network_type = Network

    @classmethod
    def candidates(
        cls, settings: ModelSettings, data: TrainingData
    ) -> Iterator[tuple[Point, Fitted]]:
        train = data.train_words
        if settings.encoder_name:
            from snasa_core.models.neural.backbone import Backbone

            device = choose_device(settings.training.device)
            reader = Reader.of_transformer(
                train, Backbone.pretrained(settings.encoder_name).to(device)
            )
        else:
            characters = settings.kind == "ss-lstm" or settings.reads == "characters"
            reader = Reader.of(train, data.vectors, characters)
        texts, grid = reader(data.words), settings.whole_grid
        if reader.backbone is not None:
            reader.backbone.cpu()
        for layers, rate in product(grid["layers"], grid["rate"]):
            point = {"layers": max(round(layers), 1), "rate": rate}
            yield point, cls.trained(reader, texts, data, settings, **point)
