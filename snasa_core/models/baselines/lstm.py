"""The kinds `ss-lstm` (Gundapu and Mamidi 2020) and `lstm`, which that paper compares it with.

SS-LSTM runs one LSTM over a character CNN's output and another over word vectors, and classifies
their last states together. `lstm` is the same network with only one of the two.
"""

from itertools import product

import torch
from torch import Tensor, nn

from snasa_core.models.baselines.grid import Candidates, as_count
from snasa_core.models.baselines.networks import Baseline, BaselineNetwork
from snasa_core.models.baselines.readers import CharacterInputs, Reader, Steps, WordInputs
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.devices import choose_device
from snasa_core.models.neural.network import set_forget_bias
from snasa_core.models.neural.padding import in_padded_groups, with_padding_row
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
        # The forget gates start open, as they do in Keras, which the paper used.
        set_forget_bias(self.lstms, 1)
        self.hidden = nn.Linear(len(inputs) * UNITS, UNITS)
        self.head = nn.Linear(UNITS, classes)

    def forward(self, batch: Steps) -> Tensor:
        batch = batch.compact()
        tables = [with_padding_row(inputs(self, batch)) for inputs in self.inputs]
        padding = len(tables[0]) - 1

        def last_states(group: Tensor) -> Tensor:
            ids = group[0]  # (time, text), read forwards
            last_step = ((ids != padding).sum(dim=0) - 1).clamp(min=0)  # (text,)
            texts = torch.arange(len(last_step), device=last_step.device)
            last = []
            for table, lstm in zip(tables, self.lstms, strict=True):
                states, _ = lstm(nn.functional.embedding(ids, self.dropout(table)))
                last.append(states[last_step, texts])  # (text, UNITS)
            return torch.cat(last, dim=1)

        encodings = in_padded_groups(self, batch.texts, padding, last_states)
        return torch.relu(self.hidden(self.dropout(encodings)))


class Lstm(Baseline):
    network_type = Network

    @classmethod
    def candidates(cls, settings: ModelSettings, data: TrainingData) -> Candidates:
        reader = _reader(settings, data)
        texts = reader(data.words)
        if reader.backbone is not None:
            # The transformer has done its work, so the LSTMs can have the GPU's memory.
            reader.backbone.cpu()
        grid = settings.whole_grid
        for layers, rate in product(grid["layers"], grid["rate"]):
            point = {"layers": as_count(layers), "rate": rate}
            yield point, cls.trained(reader, texts, data, settings, **point)


def _reader(settings: ModelSettings, data: TrainingData) -> Reader:
    if settings.encoder_name:
        from snasa_core.models.neural.backbone import Backbone

        device = choose_device(settings.training.device)
        backbone = Backbone.pretrained(settings.encoder_name).to(device)
        return Reader.of_transformer(data.train_words, backbone)
    reads_characters = settings.kind == "ss-lstm" or settings.reads == "characters"
    return Reader.of(data.train_words, data.vectors, reads_characters)
