"""Exporting the networks of `neural` as ONNX graphs that have no weights. It needs onnxscript.

After a change to the `snasa` network, run this module to write that network's graph again.
"""

import copy
import logging
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript.optimizer import optimize
from torch import Tensor, nn

from snasa_core.models.neural import snasa
from snasa_core.models.neural.encoder_network import EncoderNetwork
from snasa_core.models.neural.network import Network
from snasa_core.models.portable import rewriting
from snasa_core.models.portable.classifier import OUTPUTS
from snasa_core.models.portable.snasa import GRAPH
from snasa_core.models.state import State

OPSET = 20
_PREFIX = "network."
# A graph depends only on the architecture, which a model's encoders and versions have in common.
_traced_encoders: dict[str, Any] = {}


class _Scoring(nn.Module):
    """Gives the OUTPUTS of a network, from the function that turns its inputs into vectors."""

    def __init__(self, network: Network, vectors: Callable[..., Tensor]) -> None:
        super().__init__()
        self.network = network
        self.vectors = vectors

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        vectors = self.vectors(*inputs)
        return self.network.probabilities(vectors), nn.functional.normalize(vectors)


def snasa_graph() -> bytes:
    """The `snasa` network from its words' vectors on, for any number of classes."""
    network = snasa.Network(np.arange(1, dtype=np.uint64), classes=3)
    lstm: Any = network.directions[0]
    example = {
        "table": torch.zeros(5, lstm.input_size),
        "group": torch.zeros(2, 3, 4, dtype=torch.int32),
    }
    model = _traced(_Scoring(network, network.read_group), example, free_axes=[[0], [1, 2]])
    rewriting.forget_shapes(model.graph)
    optimize(model)
    return ir.to_proto(model).SerializeToString()


def encoder_graph(network: EncoderNetwork, in_integers: bool) -> State:
    """The network from (text, token) ids with no padding, and the names of what else it takes."""
    backbone = network.backbone
    key = f"{backbone.model.config.to_json_string()} {backbone.pooled} {network.head}"
    if key not in _traced_encoders:
        _traced_encoders[key] = _traced_encoder(network)
    model = ir.from_proto(copy.deepcopy(_traced_encoders[key]))
    assert isinstance(model, ir.Model)

    table = backbone.model.get_input_embeddings().weight
    table_name = next(name for name, weight in network.named_parameters() if weight is table)
    weights = {str(one.name): one for one in model.graph.inputs[1:]}
    rewriting.read_in_bfloat16(weights.pop(table_name))
    quantized = []
    if in_integers:
        matrices = [one for name, one in weights.items() if name.startswith("backbone.")]
        quantized = rewriting.multiply_in_integers(model.graph, matrices)
    rewriting.make_constant(model.graph, weights.values())
    values = {
        "longest": backbone.longest,
        "word_embeddings": table_name,
        "quantized": quantized,
        "floats": [name for name in weights if name in model.graph.initializers],
    }
    content = ir.to_proto(model).SerializeToString()
    return State(values, {"onnx": np.frombuffer(content, np.uint8)})


def _traced_encoder(original: EncoderNetwork) -> Any:
    """It traces a copy in float32, whose table of words is cut short to save gigabytes."""
    backbone = original.backbone.copy()
    table = backbone.model.get_input_embeddings().weight
    table.data = table.data[: backbone.padding_id + 2]
    network = copy.deepcopy(original, memo={id(original.backbone): backbone}).cpu().float()

    def vectors(ids: Tensor) -> Tensor:
        mask = torch.ones_like(ids, dtype=torch.bool)
        return network.top(backbone.pool(backbone.hidden_states(ids, mask), mask))

    example = {"ids": torch.zeros(2, 3, dtype=torch.int64)}
    model = _traced(_Scoring(network, vectors), example, free_axes=[[0, 1]])
    optimize(model)
    return ir.to_proto(model)


def _traced(scoring: _Scoring, example: dict[str, Tensor], free_axes: list[list[int]]) -> ir.Model:
    """A graph that takes inputs like the example, of any size on their free axes, then weights."""
    shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in free_axes)
    # The exporter warns of its own internals, and of torchvision's operators.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            scoring.eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=OUTPUTS,
            dynamic_shapes=(shapes,),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    for name in scoring.network.state_dict():
        weight = graph.initializers.pop(_PREFIX + name, None)
        if weight is not None and weight.uses():
            weight.const_value = None
            weight.name = name
            graph.inputs.append(weight)
    # Each node carries a stack trace, with the paths of the machine that exported it.
    return ClearMetadataAndDocStringPass()(program.model).model


if __name__ == "__main__":
    GRAPH.write_bytes(snasa_graph())
