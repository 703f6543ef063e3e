"""Feature detection for this processor and torch release. A private call that is missing or has changed is unused."""

import ctypes
import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import torch

from kgner.model.cpu.int8 import Int8Linear, QuantizedWeight
from kgner.model.cpu.packing import PackedLinear


def _matches_reference(create_layer: Callable[[torch.nn.Linear], Callable[[torch.Tensor], torch.Tensor]]) -> bool:
    """Whether a fast layer agrees with the plain one."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    with torch.random.fork_rng([]), torch.no_grad(), torch.autocast("cpu", enabled=False):
        layer, rows = torch.nn.Linear(64, 8, bias=False), torch.randn(4, 64)
        try:
            return torch.allclose(create_layer(layer)(rows), layer(rows), atol=0.1)
        except AttributeError, RuntimeError, TypeError:
            return False


@cache
def has_int8() -> bool:
    return _matches_reference(lambda layer: Int8Linear(QuantizedWeight.from_float(layer.weight)))


@cache
def has_bf16() -> bool:
    """Whether bf16 is native. Emulated, it is several times slower than fp32."""
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


@cache
def has_packing() -> bool:
    """oneDNN's layout pays with AVX-512, which is also what it needs for bf16."""
    return _matches_reference(PackedLinear) and getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", bool)()


def keep_freed_memory() -> None:
    """Stop glibc from returning each layer's buffers to the system, whose page faults cost a sixth of the time.

    It keeps up to twice the largest block below 32 MiB that it has seen freed.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


def return_freed_memory() -> None:
    """Make glibc release the memory of a model's float weights, once it runs in int8."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
