"""Frozen linear layers in floats, laid out for the processor."""

import torch
from torch import Tensor, nn


class PackedLinear(nn.Module):
    """A frozen linear layer in oneDNN's layout. Torch's default, MKL, leaves AVX-512 unused on AMD."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 64)
        self.bias = layer.bias

    def forward(self, states: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(states, self.weight, self.bias, "none", [], "")


def pack_encoder(encoder: nn.Module) -> None:
    for name, layer in list(encoder.named_modules()):
        if isinstance(layer, nn.Linear):
            encoder.set_submodule(name, PackedLinear(layer))
