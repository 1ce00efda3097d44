"""A pretend CUDA card: CPU tensors with real values, whose storage is marked as on the card.

Like CUDA, it refuses to mix devices and to give NumPy a tensor of the card, and while a graph runs
it refuses to copy between the host and the card. It knows nothing of kernels, memory or speed.
"""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CARD, HOST = torch.device("cuda", 0), torch.device("cpu")
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}
_READS = {"item", "tolist", "__bool__", "__int__", "__float__", "nonzero"}


def on_card(tensor):
    return getattr(_storage(tensor), "on_card", False)


def _storage(tensor):
    with torch._C.DisableTorchFunction():
        return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def _tensors(values):
    return [one for one in tree_leaves(values) if isinstance(one, Tensor)]


def _put_on_card(values):
    for tensor in _tensors(values):
        _storage(tensor).on_card = True
    return values


class _Card(TorchFunctionMode):
    in_graph = False

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        tensors = _tensors(args[:1] if name == "__deepcopy__" else (args, kwargs))
        there = any(map(on_card, tensors))
        if there and name == "__get__" and func.__self__.__name__ == "device":
            return CARD
        if there and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if there and name in _READS:
            self._copy_across()
        if name == "pin_memory":
            return args[0].clone()
        if name == "cpu":
            return self._move(args[0], HOST, None)
        if name == "to":
            kwargs.pop("copy", None)
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            if len(args) > 1 and isinstance(args[1], Tensor) and on_card(args[1]):
                device = CARD
            return self._move(args[0], device, dtype)
        if kwargs.get("device") is not None:
            there = torch.device(kwargs["device"]).type == "cuda"
            kwargs["device"] = HOST if there else kwargs["device"]
        elif there and name not in _MAY_MIX:
            # A tensor of the card may be indexed by one of the host, and used with its scalars.
            if name in ("__getitem__", "__setitem__") and on_card(args[0]):
                tensors = _tensors(args[2:])
            if any(tensor.dim() and not on_card(tensor) for tensor in tensors):
                raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        found = func(*args, **kwargs)
        return _put_on_card(found) if there and name != "copy_" else found

    def _move(self, tensor, device, dtype):
        was_there = on_card(tensor)
        goes_there = was_there if device is None else device.type == "cuda"
        # PyTorch's C++ takes these tensors for the host's, and so asks to move scalars there.
        if goes_there != was_there and tensor.dim():
            self._copy_across()
        moved = tensor.to(dtype or tensor.dtype, copy=goes_there != was_there)
        return _put_on_card(moved) if goes_there else moved

    def _copy_across(self):
        if self.in_graph:
            raise RuntimeError("operation not permitted when stream is capturing")


class _Recorder:
    """Its graph is the recorded function, which like a real one sees only the tensors it had."""

    def __init__(self, card):
        self.card = card

    def rehearse(self, work):
        return work()

    def record(self, work):
        def run():
            with patch.object(self.card, "in_graph", True):
                return work()

        results = [run()]  # it cannot record without running, so this run is the first replay
        return lambda: results.pop() if results else run()


@contextmanager
def pretend_card():
    card, autocast = _Card(), torch.autocast
    stream = SimpleNamespace(is_capturing=lambda: card.in_graph)
    replacements = {
        "torch.accelerator.current_stream": lambda: stream,
        "torch.cuda.is_available": lambda: True,
        "torch.cuda.is_bf16_supported": lambda **_: False,
        "torch.cuda.is_current_stream_capturing": lambda: card.in_graph,
        "torch.cuda.current_device": lambda: 0,
        "torch.cuda.get_device_capability": lambda device=None: (9, 0),
        "torch.cuda.get_rng_state": lambda device=0: None,
        "torch.cuda.set_rng_state": lambda state, device=0: None,
        "torch.autocast": lambda device_type, *rest, **named: autocast("cpu", *rest, **named),
        "snasa_core.models.neural.replay.Recorder": lambda: _Recorder(card),
    }
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(patch(name, replacement))
        stack.enter_context(card)
        yield
