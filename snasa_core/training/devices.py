"""Where PyTorch computes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

from snasa_core.errors import SnasaError


class GpuMemoryError(SnasaError):
    pass


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise SnasaError(f'There is no device {name!r}. The choices are "auto", "cpu" and "cuda".')
    if name == "cuda" and not torch.cuda.is_available():
        raise SnasaError('device = "cuda", but PyTorch sees no CUDA card. Set device = "auto".')
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in it. Elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    able = torch.cpu.get_capabilities()
    return any(able.get(name) for name in ("avx512_bf16", "amx_bf16"))


def threads(most: int | None) -> AbstractContextManager:
    """Limit PyTorch's threads, for the calling thread alone. None leaves them as they are."""
    torch.get_num_threads()  # on its first use in a thread, PyTorch would overrule the limit
    return _openmp().limit(limits=most)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def explaining_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise GpuMemoryError(
            'The GPU ran out of memory. Stop other programs that use it, or set device = "cpu" in '
            "the model's [training] table. With an encoder, lowering `tuned_layers` also helps."
        ) from None
