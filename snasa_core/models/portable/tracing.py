"""Exporting the networks of `neural` as ONNX graphs, which needs PyTorch and onnxscript.

After a change to the `snasa` network, run this module to write that network's graph again.
"""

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
from snasa_core.models.neural.network import Network
from snasa_core.models.portable.classifier import OUTPUTS
from snasa_core.models.portable.snasa import GRAPH

OPSET = 20
_PREFIX = "network."


class _Scoring(nn.Module):
    """Gives the OUTPUTS of a network, from the method that turns its inputs into vectors."""

    def __init__(self, network: Network, vectors: Callable[..., Tensor]) -> None:
        super().__init__()
        self.network = network
        self.vectors = vectors

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        vectors = self.vectors(*inputs)
        return self.network.probabilities(vectors), nn.functional.normalize(vectors)


def traced(scoring: _Scoring, example: dict[str, Tensor], free_axes: list[list[int]]) -> Any:
    """Export a graph that takes inputs like the example, of any size along each one's free axes."""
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
    # Each node carries a stack trace, with the paths of the machine that exported it.
    return ClearMetadataAndDocStringPass()(program.model).model


def snasa_graph() -> bytes:
    """The `snasa` network from its words' vectors on, with the weights among its inputs."""
    network = snasa.Network(np.arange(1, dtype=np.uint64), classes=3)
    example = {
        "table": torch.zeros(5, network.directions[0].input_size),
        "group": torch.zeros(2, 3, 4, dtype=torch.int32),
    }
    model = traced(_Scoring(network, network.read_group), example, free_axes=[[0], [1, 2]])
    graph = model.graph
    for name, weight in list(graph.initializers.items()):
        if name.startswith(_PREFIX):
            del graph.initializers[name]
            weight.const_value = None
            weight.name = name.removeprefix(_PREFIX)
            if weight.uses():
                graph.inputs.append(weight)
    _forget_shapes(graph)
    optimize(model)
    return ir.to_proto(model).SerializeToString()


def _forget_shapes(graph: Any) -> None:
    """The widths of the table and the weights depend on a model's number of classes."""
    for value in [*graph.inputs, *(output for node in graph for output in node.outputs)]:
        if value.shape is not None:
            value.shape = ir.Shape([None] * value.shape.rank())
        value.metadata_props.clear()


if __name__ == "__main__":
    GRAPH.write_bytes(snasa_graph())
