"""Where PyTorch computes: choosing the CPU or a GPU, seeds, threads, and clear GPU errors."""

import getpass
import hashlib
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock
from threadpoolctl import ThreadpoolController

from snasa_core.base.errors import SnasaError

CPU = torch.device("cpu")
CUDA = torch.device("cuda")
_USE_THE_CPU = 'set device = "cpu" in the model\'s [training] table, or score with --device cpu'
# CUDA, cuBLAS and cuDNN each report a full card in words of their own.
_NO_MEMORY = ("out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED")
_FROM_THE_CARD = ("CUDA error", "cuDNN error")
log = logging.getLogger(__name__)


class GpuMemoryError(SnasaError):
    pass


def choose_device(name: str) -> torch.device:
    """The device for "cpu", "cuda" or "auto", which takes a GPU if there is one that works.

    Workers pass "spare". It acts as "auto" for one process on a machine, and as "cpu" for the rest.
    """
    if name not in ("auto", "cpu", "cuda", "spare"):
        raise SnasaError(f'There is no device {name!r}. The choices are "auto", "cpu" and "cuda".')
    if name == "cpu":
        return CPU
    if not torch.cuda.is_available():
        if name == "cuda":
            raise SnasaError('The device is "cuda", but PyTorch sees no CUDA card. Choose "auto".')
        return CPU
    if name == "spare" and not _claim_card():
        return CPU
    fault = _card_fault()
    if fault is None:
        return CUDA
    problem = (
        f"PyTorch {torch.__version__} cannot compute on this GPU ({fault}). If the card is old, "
        "install a build that supports it, from https://pytorch.org/get-started/locally/"
    )
    if name == "cuda":
        raise SnasaError(f'{problem}. Or set device = "auto".')
    _warn_once(f"{problem}. The CPU is used instead.")
    return CPU


def _card_fault() -> str | None:
    """PyTorch calls a card available even if it has no kernels for it, so one is tried."""
    try:
        torch.ones(1, device=CUDA).add(1).item()
    except RuntimeError as error:
        return _first_line(error)
    return None


def _claim_card() -> bool:
    """A process keeps some of the card's memory until it ends, and so it keeps the claim too."""
    try:
        lock = _card_lock(os.getpid())
        if not lock.is_locked:
            lock.acquire(blocking=False)
    except (OSError, KeyError):
        # Another process has the lock, or the user has no name to find it by.
        return False
    return True


@cache
def _card_lock(process: int) -> BaseFileLock:
    """`process` only keys the cache, so that a forked child does not inherit its parent's claim."""
    whose = f"{getpass.getuser()} {os.environ.get('CUDA_VISIBLE_DEVICES')}"
    name = f"snasa-gpu-{hashlib.sha256(whose.encode()).hexdigest()[:16]}.lock"
    return FileLock(Path(tempfile.gettempdir(), name), thread_local=False)


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


def move_together(modules: list[torch.nn.Module], name: str) -> None:
    """If the card cannot hold all the modules, they all stay on the CPU."""
    device = choose_device(name)
    try:
        with explaining_gpu_errors():
            for module in modules:
                module.to(device)
    except GpuMemoryError:
        for module in modules:
            module.cpu()
        if name == "cuda":
            raise
        _warn_once("The GPU has too little free memory for the model, so the CPU scores.")


def release_memory(device: torch.device) -> None:
    """A worker lives on after training, and other processes need the card's memory."""
    if device.type == "cuda":
        torch.cuda.empty_cache()


def keeping_random_state() -> AbstractContextManager:
    """Building a network draws initial weights, which must not move the caller's generator."""
    return torch.random.fork_rng(devices=[])


@contextmanager
def seeded(device: torch.device, seed: int) -> Iterator[None]:
    """Seed the generators of the CPU and the device, and leave the caller's as they were."""
    cards = [torch.cuda.current_device()] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=cards):
        torch.default_generator.manual_seed(seed)
        if cards:
            torch.cuda.manual_seed(seed)
        yield


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in it. Elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def threads(most: int | None) -> AbstractContextManager:
    """Limit PyTorch's threads, for the calling thread alone. None leaves them as they are."""
    # PyTorch sets its own number on its first use in a thread, which would overrule the limit.
    torch.get_num_threads()
    return _openmp().limit(limits=most)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def explaining_gpu_errors() -> Iterator[None]:
    """Turn the GPU's errors into ones that say what to do, and let all others pass."""
    try:
        yield
    except RuntimeError as error:
        message = _first_line(error)
        from_the_card = isinstance(error, torch.AcceleratorError) or message.startswith(
            _FROM_THE_CARD
        )
        no_memory = from_the_card and any(words in message for words in _NO_MEMORY)
        if no_memory or isinstance(error, torch.OutOfMemoryError):
            raise GpuMemoryError(
                f"The GPU ran out of memory. Stop other programs that use it, or {_USE_THE_CPU}. "
                "In training an encoder, lowering `tuned_layers` also helps."
            ) from None
        if from_the_card:
            raise SnasaError(
                f"The GPU failed ({message}). Check it with nvidia-smi and start again, or "
                f"{_USE_THE_CPU}."
            ) from error
        raise


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
