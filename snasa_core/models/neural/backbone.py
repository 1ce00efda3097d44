"""A pretrained transformer with its tokenizer, as a function from texts to vectors.

It starts frozen, and is saved with a model, so that scoring downloads nothing.
"""

import copy
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor, nn

from snasa_core.base.progress import progress
from snasa_core.models.neural.devices import has_bfloat16
from snasa_core.models.neural.pretrained import NO_HUB_CODE, load_pretrained, quiet_transformers
from snasa_core.models.state import SHARED, State
from snasa_core.models.tokenizing import prose_of, token_ids
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

LONGEST = 256  # tokens
_TOKENIZER = "tokenizer"
_SAVED = ("pooled", "reads_prose", "joins_unspaced", "tuned")
_TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 32_768}


class Backbone(nn.Module):
    """Its matrices are rounded to bfloat16, which halves their size on disk.

    A text's vector joins the mean of its tokens at each of the depths in `pooled`.
    """

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model = model.eval().requires_grad_(False)
        model.get_input_embeddings().register_forward_hook(_in_full_precision)
        self.tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        depth = model.config.num_hidden_layers
        self.pooled = sorted({depth // 2, depth * 3 // 4, depth})
        self.reads_prose = False
        self.joins_unspaced = True
        self.tuned: list[str] = []  # These are the names of the weights that training has changed.
        self.longest = min(LONGEST, getattr(model.config, "max_position_embeddings", 512) - 2)
        self.freeze()

    @classmethod
    def pretrained(cls, name: str) -> Self:
        """The whole transformer, which reads cleaned words, as in the SS-LSTM paper."""
        return cls(*load_pretrained(name))

    @classmethod
    def for_sentiment(cls, name: str) -> Self:
        """The transformer without its top quarter, which reads texts as they were written.

        The top layers serve what the model was pretrained for. Sentiment is clearer below them.
        """
        backbone = cls.pretrained(name)
        backbone.reads_prose = True
        config = backbone.model.config
        layers = backbone.layers()
        if len(layers) == config.num_hidden_layers:
            kept = math.ceil(len(layers) * 3 / 4)
            backbone.pooled = sorted({len(layers) // 2, kept})
            del layers[kept:]
            config.num_hidden_layers = kept
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[:kept]
        return backbone

    @property
    def hidden_size(self) -> int:
        return self.model.config.hidden_size

    @property
    def width(self) -> int:
        return len(self.pooled) * self.hidden_size

    @property
    def padding_id(self) -> int:
        return getattr(self.model.config, "pad_token_id", None) or 0

    def layers(self) -> nn.ModuleList:
        """The layers from the bottom up. ALBERT has only one, which it uses at every depth."""
        config = self.model.config
        count = getattr(config, "num_hidden_groups", config.num_hidden_layers)
        # Each architecture has its own name for the list, so it is found by its length.
        lists = (one for one in self.model.modules() if isinstance(one, nn.ModuleList))
        return next((one for one in lists if len(one) == count), nn.ModuleList())

    def copy(self, thawed: int = 0) -> Self:
        """A copy of a frozen backbone, in which so many top layers can be trained.

        It shares the memory of its other weights, and yet can move to another device alone. Word
        embeddings always stay frozen, so that languages stay aligned.
        """
        aliases: dict[int, object] = {id(self.tokenizer): self.tokenizer}
        for weight in self.parameters():
            aliases[id(weight)] = nn.Parameter(weight.data, requires_grad=False)
        copied = copy.deepcopy(self, memo=aliases)
        layers = copied.layers()
        for i in range(len(layers) - thawed, len(layers)):
            layers[i] = copy.deepcopy(layers[i]).float().requires_grad_()
        return copied

    def freeze(self) -> None:
        weights = self.model.named_parameters()
        self.tuned += [name for name, weight in weights if weight.requires_grad]
        for weight in self.requires_grad_(False).parameters():
            # Without the copy, a small vector would keep the whole downloaded file in memory.
            weight.data = weight.data.bfloat16() if weight.dim() > 1 else weight.data.clone()

    def _cast_for(self, device: torch.device) -> None:
        """Hold the frozen matrices in the narrowest type that the device computes in.

        The word embeddings are most of the weights, and are only looked up, so they stay narrow.
        """
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        embeddings = self.model.get_input_embeddings().weight
        with torch.inference_mode(False):
            for weight in self.parameters():
                is_frozen_matrix = weight.dim() > 1 and not weight.requires_grad
                if is_frozen_matrix and weight is not embeddings and weight.dtype != dtype:
                    weight.data = weight.data.to(dtype)

    def tokens(self, texts: Words) -> Ragged:
        return token_ids(self.tokenizer, self._prose(texts), self.longest)

    def _prose(self, texts: Words) -> pa.Array:
        return prose_of(texts, self.reads_prose, self.joins_unspaced)

    def unknown_share(self, texts: Words) -> float:
        """The share of the tokens that stand for a word which the tokenizer cannot spell.

        Emoji do not count, since many a tokenizer that knows the language has none of them.
        """
        prose = pc.replace_substring_regex(self._prose(texts), r"\p{So}", " ")
        prose = prose.filter(pc.match_substring_regex(prose, r"\pL"))
        tokens = token_ids(self.tokenizer, prose, self.longest)
        unknown = [self.tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>")]
        is_unknown = np.isin(tokens.values, [number for number in unknown if number is not None])
        added = self.tokenizer.num_special_tokens_to_add(False) * len(tokens)
        return float(is_unknown.sum() / max(len(tokens.values) - added, 1))

    def forward(self, tokens: Ragged) -> Tensor:
        """(text, width)"""
        found = torch.empty(len(tokens), self.width, device=self.model.device)
        for rows in progress(self.batches(tokens), "encoding"):
            ids, mask = self.padded(tokens.take(rows))
            vectors = self.pool(self.states(ids, mask), mask)
            found[torch.from_numpy(rows).to(found.device)] = vectors
        return found

    def batches(self, tokens: Ragged) -> list[np.ndarray]:
        """Split the rows into batches of texts of similar length."""
        most = _TOKENS_PER_BATCH[self.model.device.type]
        lengths = tokens.lengths
        left = np.argsort(-lengths, kind="stable")
        batches = []
        while len(left):
            batch, left = np.split(left, [max(most // lengths[left[0]], 1)])
            batches.append(batch)
        return batches

    def padded(self, tokens: Ragged) -> tuple[Tensor, Tensor]:
        """The (text, token) ids, and a mask of those that are not padding."""
        real = np.arange(tokens.lengths.max()) < tokens.lengths[:, None]
        ids = np.full(real.shape, self.padding_id)
        ids[real] = tokens.values
        device = self.model.device
        return torch.from_numpy(ids).to(device), torch.from_numpy(real).to(device)

    def states(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """The (text, token, hidden) states at every depth, from the embeddings up."""
        device = self.model.device
        self._cast_for(device)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            return self.hidden_states(ids, mask)

    def hidden_states(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """The same, in whatever type the weights have."""
        output = self.model(input_ids=ids, attention_mask=mask.long(), output_hidden_states=True)
        return output.hidden_states

    def pool(self, states: tuple[Tensor, ...], mask: Tensor) -> Tensor:
        """(text, width)"""
        share = (mask / mask.sum(dim=1, keepdim=True))[:, None, :]  # (text, 1, token)
        return torch.cat([(share @ states[depth].float())[:, 0] for depth in self.pooled], dim=1)

    @contextmanager
    def starting_from(self, depth: int, states: Tensor) -> Iterator[None]:
        """Within this, the layers up to `depth` compute nothing, and all give these states.

        The architecture's own code still runs the rest, with its masks and its positions.
        """
        layers = self.layers()[:depth]
        output = (states, None) if self._layers_give_tuples else states
        for layer in layers:
            layer.forward = lambda *_, **__: output
        try:
            yield
        finally:
            for layer in layers:
                del layer.forward

    @cached_property
    def _layers_give_tuples(self) -> bool:
        """In some architectures a layer gives its attention weights beside its states."""
        outputs = []
        one_token = Ragged(np.zeros(1, np.int32), np.arange(2))
        with self.layers()[0].register_forward_hook(lambda *call: outputs.append(call[-1])):
            self.states(*self.padded(one_token))
        return isinstance(outputs[0], tuple)

    def save(self) -> State:
        """Whatever is large and is still as it was pretrained can be shared between versions."""
        config = json.loads(self.model.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)
        arrays = {SHARED + _TOKENIZER: np.frombuffer(self.tokenizer.to_str().encode(), np.uint8)}
        for name, weight in self.model.state_dict().items():
            is_shared = weight.dim() > 1 and name not in self.tuned
            arrays[SHARED + name if is_shared else name] = to_array(weight)
        return State({"config": config} | {name: getattr(self, name) for name in _SAVED}, arrays)

    @classmethod
    def load(cls, state: State) -> Self:
        arrays = {name.removeprefix(SHARED): array for name, array in state.arrays.items()}
        # Format 1 kept the tokenizer among the values.
        tokenizer = state.values.get(_TOKENIZER) or arrays.pop(_TOKENIZER).tobytes().decode()
        weights = {name: from_array(array) for name, array in arrays.items()}
        with quiet_transformers() as transformers:
            from tokenizers import Tokenizer

            config = transformers.AutoConfig.for_model(**state.values["config"])
            model = transformers.MODEL_MAPPING[type(config)].from_pretrained(
                None, config=config, state_dict=weights, dtype=torch.bfloat16, **NO_HUB_CODE
            )
        # That rounded every weight to bfloat16, so this puts the vectors' full precision back.
        model.load_state_dict(weights, assign=True)
        backbone = cls(model, Tokenizer.from_str(tokenizer))
        # Format 1's cleaner cuts no script, so every space that it gives was written.
        backbone.joins_unspaced = False
        for name in state.values.keys() & _SAVED:
            setattr(backbone, name, state.values[name])
        return backbone


def _in_full_precision(module: nn.Module, inputs: object, output: Tensor) -> Tensor:
    return output.float()


def to_array(tensor: Tensor) -> np.ndarray:
    """NumPy has no bfloat16, so a matrix's bits are stored as int16."""
    is_matrix = tensor.dim() > 1 and tensor.is_floating_point()
    if is_matrix:
        tensor = tensor.bfloat16().view(torch.int16)
    return tensor.cpu().numpy()


def from_array(array: np.ndarray) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor.view(torch.bfloat16) if tensor.dtype == torch.int16 else tensor
