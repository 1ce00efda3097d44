"""Starting ONNX Runtime, and telling whether PyTorch should look for a GPU instead."""

import os
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from snasa_core.base.errors import require_full_install

# Linux has one of these for an NVIDIA card, for an AMD card, and for any card under WSL.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_ERRORS_ONLY = 3
_BFLOAT16 = 16  # This is the type's number in ONNX.


def onnxruntime() -> Any:
    """The library, which must be imported through here: by default it reports to Microsoft."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


@cache
def has_onnxruntime() -> bool:
    return find_spec("onnxruntime") is not None


def start_session(graph: bytes, weights: dict[str, np.ndarray] | None = None) -> Any:
    """A session that computes in its caller's thread, so several threads can use it at once.

    With no threads of its own, it also goes on working in a forked process. `weights` are the
    constants that the graph names but does not hold.
    """
    library = onnxruntime()
    options = library.SessionOptions()
    options.intra_op_num_threads = 1
    # Planning memory pays only if the same shapes come again.
    options.enable_mem_pattern = False
    options.log_severity_level = _ERRORS_ONLY
    values = {name: library.OrtValue.ortvalue_from_numpy(x) for name, x in (weights or {}).items()}
    if values:
        options.add_external_initializers(list(values), list(values.values()))
    session = library.InferenceSession(
        graph,
        options,
        providers=["CPUExecutionProvider"],
        # On a CPU, that fused operator is slower than the two which it replaces.
        disabled_optimizers=["SkipLayerNormFusion"],
    )
    # The session may go on reading their memory.
    session.weights = values
    return session


def bfloat16_value(bits: np.ndarray) -> Any:
    """An input of bfloat16 values, from their bits as int16. It shares the array's memory."""
    return onnxruntime().OrtValue.ortvalue_from_numpy_with_onnx_type(bits, _BFLOAT16)


def may_be_gpu(device: str) -> bool:
    """Whether this choice of device is worth the seconds that it takes to import PyTorch."""
    if device == "cpu":
        return False
    if device not in ("auto", "spare"):
        require_full_install("torch", f"Scoring on the device {device!r}")
        return True
    if find_spec("torch") is None:
        return False
    if "torch" in sys.modules or sys.platform != "linux":
        return True
    return any(Path(driver).exists() for driver in _GPU_DRIVERS)
