"""Changes to an exported graph that leave what it computes as it is, but for rounding."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.convenience import replace_all_uses_with

from snasa_core.models.portable.quantizing import INTEGERS, SCALES

_MICROSOFT = "com.microsoft"  # This domain has ONNX Runtime's own operators.


def forget_shapes(graph: ir.Graph) -> None:
    """Let the graph take inputs of other sizes than those that it was traced with."""
    for value in [*graph.inputs, *(output for node in graph for output in node.outputs)]:
        if value.shape is not None:
            value.shape = ir.Shape([None] * value.shape.rank())
        value.metadata_props.clear()


def read_in_bfloat16(table: ir.Value) -> None:
    """Take this table of embeddings as it is stored, and convert only the rows that are read."""
    table.dtype = ir.DataType.BFLOAT16
    table.shape = ir.Shape([None, None])
    for look_up in table.consumers():
        rows = look_up.outputs[0]
        cast = ir.node("Cast", [None], {"to": ir.DataType.FLOAT})
        replace_all_uses_with(rows, cast.outputs[0])
        cast.replace_input_with(0, rows)
        rows.dtype = ir.DataType.BFLOAT16
        look_up.append(cast)


def multiply_in_integers(graph: ir.Graph, weights: Iterable[ir.Value]) -> list[str]:
    """Quantize those of the weights that are a linear layer's matrix, and give their names.

    Each token's vector is scaled by its own largest value. ONNX Runtime's usual way has one scale
    for a whole batch, which is less exact, and makes a text's score depend on its neighbours.
    """
    graph.opset_imports[_MICROSOFT] = 1
    integers = _Integers(graph)
    names = []
    for weight in weights:
        transposes = [node for node in weight.consumers() if node.op_type == "Transpose"]
        uses = [use for node in transposes for use in node.outputs[0].uses()]
        if uses and all(node.op_type == "MatMul" and side == 1 for node, side in uses):
            for product, _ in uses:
                integers.replace(product, weight)
            graph.remove(transposes, safe=True)
            names.append(str(weight.name))
    return names


class _Integers:
    """It replaces products one by one, in the graph's order."""

    def __init__(self, graph: ir.Graph) -> None:
        self.graph = graph
        self.last_axis = self._constant("last axis", np.array([-1]))
        self.step = self._constant("step", np.array(1 / 127, np.float32))
        self.zero = self._constant("zero point", np.array(128, np.uint8))
        self.least = self._constant("least scale", np.array(1e-12, np.float32))
        # The queries, keys and values have one input, which is quantized once.
        self.quantized: dict[Any, tuple[ir.Value, ir.Value]] = {}

    def replace(self, product: ir.Node, weight: Any) -> None:
        tape = ir.tape.Tape()
        vectors = product.inputs[0]
        if vectors not in self.quantized:
            largest = tape.op("ReduceMax", [tape.op("Abs", [vectors]), self.last_axis])
            largest = tape.op("Max", [largest, self.least])
            scaled = tape.op("Mul", [vectors, tape.op("Reciprocal", [largest])])
            rounded = tape.op("QuantizeLinear", [scaled, self.step, self.zero])
            self.quantized[vectors] = rounded, largest
        rounded, largest = self.quantized[vectors]
        outputs, inputs = weight.shape
        matrix = _external(self.graph, weight.name + INTEGERS, ir.DataType.INT8, [inputs, outputs])
        scales = _external(self.graph, weight.name + SCALES, ir.DataType.FLOAT, [outputs])
        factors = [rounded, matrix, self.step, scales, self.zero]
        unscaled = tape.op("MatMulIntegerToFloat", factors, domain=_MICROSOFT)
        replace_all_uses_with(product.outputs[0], tape.op("Mul", [unscaled, largest]))
        self.graph.insert_before(product, tape.nodes)
        self.graph.remove(product, safe=True)

    def _constant(self, name: str, array: np.ndarray) -> ir.Value:
        value = ir.val(name, const_value=ir.tensor(array))
        self.graph.register_initializer(value)
        return value


def make_constant(graph: ir.Graph, weights: Iterable[Any]) -> None:
    """Take these inputs once, when a session starts, so that it can arrange them for speed."""
    for weight in weights:
        graph.inputs.remove(weight)
        if weight.uses():
            constant = _external(graph, weight.name, weight.dtype, list(weight.shape))
            replace_all_uses_with(weight, constant)
    graph.sort()


def _external(graph: ir.Graph, name: str, dtype: ir.DataType, shape: list[int]) -> ir.Value:
    """A constant whose values are not in the graph. `start_session` is given them."""
    if name not in graph.initializers:
        tensor = ir.ExternalTensor("weights", None, None, dtype, shape=ir.Shape(shape), name=name)
        graph.register_initializer(ir.val(name, const_value=tensor))
    return graph.initializers[name]
