"""A transformer's matrices as they are stored, in bfloat16, and as its graph takes them."""

import numpy as np

# A graph takes a quantized matrix as two weights, whose names have these endings.
INTEGERS = ":integers"
SCALES = ":scales"
# A CPU without VNNI adds pairs of products in 16 bits, which larger integers would overflow.
_LARGEST = 64


def as_float(stored: np.ndarray) -> np.ndarray:
    """A matrix is stored as int16: the bits of a bfloat16, which are a float32's upper half."""
    if stored.dtype != np.int16:
        return stored
    return (stored.astype(np.int32) << 16).view(np.float32)


def quantized(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An (output, input) matrix as (input, output) integers, and a scale for each output."""
    scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _LARGEST
    integers = np.rint(matrix / scales[:, None]).astype(np.int8)
    return np.ascontiguousarray(integers.T), scales
