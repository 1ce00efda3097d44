"""Starting ONNX Runtime, and telling whether PyTorch should look for a GPU instead."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from snasa_core.base.errors import require_full_install

# Linux has one of these for an NVIDIA card, for an AMD card, and for any card under WSL.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


def onnxruntime() -> Any:
    """The library, which must be imported through here: by default it reports to Microsoft."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def start_session(graph: bytes) -> Any:
    """A session that computes in its caller's thread, so several threads can use it at once.

    With no threads of its own, it also goes on working in a forked process.
    """
    options = onnxruntime().SessionOptions()
    options.intra_op_num_threads = 1
    # Planning memory pays only if the same shapes come again.
    options.enable_mem_pattern = False
    return onnxruntime().InferenceSession(graph, options, providers=["CPUExecutionProvider"])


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
