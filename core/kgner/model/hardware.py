"""Chooses the device, and the precision that is fast on it."""

import torch

from kgner.base.errors import InputError
from kgner.model.cpu.features import has_bf16, has_int8


def select_device(name: str | None = None) -> torch.device:
    """Return the device `name`, or the fastest one. Raise `InputError` if this machine lacks it."""
    fastest = torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu")
    try:
        device = torch.device(name) if name else fastest
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", fastest.type):
        raise InputError(
            'this machine has no device "{name}". Leave it out to use {type}.', name=name, type=fastest.type
        )
    return device


def select_training_dtype(device: torch.device, is_frozen: bool, precision: str) -> torch.dtype:
    """Return int8 for a frozen backbone on an x86 CPU, or else bf16 where the hardware computes in it."""
    if precision == "fp32":
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    if device.type == "cpu" and is_frozen and has_int8():
        return torch.int8
    return torch.bfloat16 if device.type == "cpu" and has_bf16() else torch.float32


def select_inference_dtype(device: torch.device, precision: str | None) -> torch.dtype:
    """Return the dtype of `precision`: by default fp16 on CUDA, int8 on an x86 CPU, and fp32 elsewhere."""
    dtypes = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
    if device.type == "cpu" and has_int8():
        dtypes["int8"] = torch.int8
    if precision is None:
        return torch.float16 if device.type == "cuda" else dtypes.get("int8", torch.float32)
    if precision not in dtypes:
        raise InputError(
            'there is no precision "{precision}" on this device. Choose from: {dtypes}.',
            precision=precision,
            dtypes=", ".join(dtypes),
        )
    return dtypes[precision]
