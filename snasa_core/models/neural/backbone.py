"""A pretrained transformer with its tokenizer, as a function from cleaned texts to vectors.

It starts frozen, and is saved whole in a model's folder, so that scoring downloads nothing.
"""

import json
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from snasa_core.models.neural.devices import has_bfloat16
from snasa_core.models.neural.pretrained import NO_HUB_CODE, load_pretrained, quiet_transformers
from snasa_core.models.state import State
from snasa_core.text import unspaced
from snasa_core.text.ragged import Ragged
from snasa_core.text.tokens import MARKERS
from snasa_core.text.words import Words

LONGEST = 256  # A text of more tokens keeps its start and its end.
_TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 32_768}


class Backbone(nn.Module):
    """Its matrices are rounded to bfloat16, which halves their size on disk."""

    def __init__(self, model: Any, tokenizer: Any, joins_unspaced: bool = True) -> None:
        super().__init__()
        self.model = model.eval().requires_grad_(False)
        self.tokenizer = tokenizer
        self.joins_unspaced = joins_unspaced
        tokenizer.no_padding()
        tokenizer.no_truncation()
        depth = model.config.num_hidden_layers
        # The top layers serve what the model was pretrained for. Sentiment is clearer lower down.
        self.pooled = sorted({depth // 2, depth * 3 // 4, depth})
        self.width = len(self.pooled) * model.config.hidden_size
        self.longest = min(LONGEST, getattr(model.config, "max_position_embeddings", 512) - 2)
        self.freeze()

    @classmethod
    def pretrained(cls, name: str) -> Self:
        return cls(*load_pretrained(name))

    def layers(self) -> nn.ModuleList:
        """The layers from the bottom up. ALBERT has only one, which it uses at every depth."""
        config = self.model.config
        count = getattr(config, "num_hidden_groups", config.num_hidden_layers)
        # Each architecture has its own name for the list, so it is found by its length.
        lists = (one for one in self.model.modules() if isinstance(one, nn.ModuleList))
        return next((one for one in lists if len(one) == count), nn.ModuleList())

    def freeze(self) -> None:
        for weight in self.requires_grad_(False).parameters():
            if weight.dim() > 1:
                weight.data = weight.data.bfloat16()

    def _cast_for(self, device: torch.device) -> None:
        """Hold the frozen matrices in the narrowest type that the device computes in."""
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        with torch.inference_mode(False):
            for weight in self.parameters():
                if weight.dim() > 1 and not weight.requires_grad and weight.dtype != dtype:
                    weight.data = weight.data.to(dtype)

    def tokens(self, texts: Words) -> Ragged:
        """Each text's token ids, once it reads like the prose that the model was trained on."""
        without_markers = texts.map(lambda word: "" if word in MARKERS else word).join()
        prose = pa.compute.replace_substring_regex(without_markers, r" ([.,!?।])", r"\1")
        if self.joins_unspaced:
            prose = unspaced.joined(prose)
        half = self.longest // 2
        id_lists = []
        for encoding in self.tokenizer.encode_batch_fast(prose.to_pylist()):
            ids = encoding.ids
            if len(ids) > self.longest:
                ids = ids[:half] + ids[-half:]
            # A mean over no tokens is not a number, so an empty text gets one.
            id_lists.append(ids or [0])
        lists = pa.array(id_lists, pa.list_(pa.int32()))
        return Ragged(lists.values.to_numpy(), lists.offsets.to_numpy())

    def forward(self, tokens: Ragged) -> Tensor:
        """(text, width): the mean over tokens of each pooled layer."""
        found = torch.empty(len(tokens), self.width, device=self.model.device)
        for rows, mask, layers in self.states(tokens):
            share = (mask / mask.sum(dim=1, keepdim=True))[:, None, :]  # (text, 1, token)
            means = [(share @ layer.float())[:, 0] for layer in layers]
            found[torch.from_numpy(rows).to(found.device)] = torch.cat(means, dim=1)
        return found

    def states(self, tokens: Ragged) -> Iterator[tuple[np.ndarray, Tensor, list[Tensor]]]:
        """Rows of similar length, a mask of their real tokens, and each pooled layer's states."""
        device = self.model.device
        self._cast_for(device)
        lengths = tokens.lengths
        order = np.argsort(-lengths, kind="stable")
        start = 0
        while start < len(order):
            longest = lengths[order[start]]
            rows = order[start : start + max(_TOKENS_PER_BATCH[device.type] // longest, 1)]
            real = np.arange(longest) < lengths[rows, None]
            ids = np.full(real.shape, getattr(self.model.config, "pad_token_id", None) or 0)
            ids[real] = tokens.take(rows).values
            mask = torch.from_numpy(real).to(device)
            with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
                states = self.model(
                    input_ids=torch.from_numpy(ids).to(device),
                    attention_mask=mask.long(),
                    output_hidden_states=True,
                ).hidden_states
            yield rows, mask, [states[layer] for layer in self.pooled]
            start += len(rows)

    def save(self) -> State:
        config = json.loads(self.model.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)
        arrays = {name: _to_array(weight) for name, weight in self.model.state_dict().items()}
        values = {"config": config, "tokenizer": self.tokenizer.to_str()}
        return State(values | {"joins_unspaced": self.joins_unspaced}, arrays)

    @classmethod
    def load(cls, state: State) -> Self:
        weights = {name: _from_array(array) for name, array in state.arrays.items()}
        with quiet_transformers() as transformers:
            from tokenizers import Tokenizer

            config = transformers.AutoConfig.for_model(**state.values["config"])
            model = transformers.MODEL_MAPPING[type(config)].from_pretrained(
                None, config=config, state_dict=weights, dtype=torch.bfloat16, **NO_HUB_CODE
            )
        # That rounded every weight to bfloat16, so this puts the vectors' full precision back.
        model.load_state_dict(weights, assign=True)
        # An older model's cleaner cuts no script, so every space that it gives was written.
        joins_unspaced = state.values.get("joins_unspaced", False)
        return cls(model, Tokenizer.from_str(state.values["tokenizer"]), joins_unspaced)


def _to_array(weight: Tensor) -> np.ndarray:
    """NumPy has no bfloat16, so a matrix's bits are stored as int16."""
    is_matrix = weight.dim() > 1 and weight.is_floating_point()
    if is_matrix:
        weight = weight.bfloat16().view(torch.int16)
    return weight.cpu().numpy()


def _from_array(array: np.ndarray) -> Tensor:
    weight = torch.from_numpy(array)
    return weight.view(torch.bfloat16) if weight.dtype == torch.int16 else weight
