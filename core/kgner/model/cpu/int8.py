"""Frozen linear layers in 8-bit integers, which an x86 CPU multiplies twice as fast as floats or more.

Each token has a scale of its own, so a text's result does not depend on its batch. Weights keep
7 bits: without VNNI the processor adds pairs of products in 16 bits, and 8 would overflow.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from kgner.inputs.collator import Collator

_MAX_WEIGHT = 63
_NEGLIGIBLE_FRACTION = 2e-4  # of a gradient's squared length
_CALIBRATION_TEXT = (
    "周末我和同事坐高铁去了杭州,参观浙江大学之后,又在西湖边吃了晚饭。"
    "据报道,2024年公司收入增长了12%!患者头痛两天,无发热。"
)


class QuantizedRows(NamedTuple):
    """Rows in 8 bits: `rows ≈ values * step + minimum`."""

    values: Tensor
    step: Tensor
    minimum: Tensor

    @classmethod
    def from_float(cls, rows: Tensor) -> QuantizedRows:
        packed = torch.ops.quantized.embedding_bag_byte_prepack(rows)  # each row ends in its two floats
        step, minimum = packed[:, -8:].contiguous().view(torch.float32).split(1, dim=1)
        return cls(packed[:, :-8], step, minimum)


class QuantizedWeight(NamedTuple):
    """A linear layer in 7 bits: `weight ≈ values * scale[:, None]`."""

    values: Tensor
    scale: Tensor
    row_sums: Tensor  # of the dequantized weight
    bias: Tensor

    @classmethod
    def from_float(
        cls, weight: Tensor, bias: Tensor | None = None, mean_input: Tensor | None = None
    ) -> QuantizedWeight:
        scale = weight.abs().amax(dim=1).clamp_min(1e-12) / _MAX_WEIGHT
        values = (weight / scale[:, None]).round_()
        bias = torch.zeros_like(scale) if bias is None else bias
        if mean_input is not None:  # correcting the bias by the mean rounding error halves the error
            bias = bias + (weight - values * scale[:, None]) @ mean_input
        return cls(values.to(torch.int8).contiguous(), scale, values.sum(dim=1) * scale, bias)


class Int8Linear(nn.Module):
    def __init__(self, weight: QuantizedWeight) -> None:
        super().__init__()
        self.scale, self.row_sums, self.bias = (tensor.clone() for tensor in weight[1:])
        self.zero = torch.zeros(len(self.scale), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack(weight.values, [64, weight.values.shape[1]])

    def _multiply_int8(self, quantized: QuantizedRows) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise(
            quantized.values, 1.0, 0, self.packed, self.scale, self.zero, None, 1.0, 0, torch.float32, "none", [], ""
        )

    def forward(self, states: Tensor, quantized: QuantizedRows | None = None) -> Tensor:
        """`quantized` is `states` in 8 bits, if another layer has computed that already."""
        quantized = quantized or QuantizedRows.from_float(states.flatten(0, -2))
        values = self._multiply_int8(quantized)
        torch.addcmul(self.bias, values, quantized.step, out=values).addcmul_(quantized.minimum, self.row_sums)
        return values.unflatten(0, states.shape[:-1])

    def forward_with_low_rank(self, rows: Tensor, left: Tensor, right: Tensor) -> Tensor:
        """Return the layer's output plus `left @ right`. That product, of low rank, is exact and nearly free."""
        quantized = QuantizedRows.from_float(rows)
        left = torch.cat([left, quantized.minimum, torch.ones_like(quantized.minimum)], dim=1)
        return (
            self._multiply_int8(quantized)
            .mul_(quantized.step)
            .addmm_(left, torch.cat([right, self.row_sums[None], self.bias[None]]))
        )


class _Int8LoraFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, down: Tensor, up: Tensor, layer: Int8Lora) -> Tensor:
        left = rows @ down.T
        context.save_for_backward(rows, left, down, up)
        context.layer = layer
        return layer.forward_layer.forward_with_low_rank(rows, left, up.T)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        rows, left, down, up = context.saved_tensors
        indices = _select_significant_rows(gradients[0])
        gradient = gradients[0].index_select(0, indices)
        projected, input_gradient = gradient @ up, None
        if context.needs_input_grad[0]:
            input_gradient = torch.zeros_like(rows).index_copy_(
                0, indices, context.layer.backward_layer.forward_with_low_rank(gradient, projected, down)
            )
        return input_gradient, projected.T @ rows.index_select(0, indices), (left[indices].T @ gradient).T, None


def _select_significant_rows(gradient: Tensor) -> Tensor:
    """Once most sentences are right, a few tokens carry nearly all of a gradient. The rest are left out."""
    energy, order = torch.linalg.vector_norm(gradient, dim=1).square_().sort()
    cumulative = energy.cumsum(dim=0)
    return order[int((cumulative < cumulative[-1] * _NEGLIGIBLE_FRACTION).sum()) :]


class Int8Lora(nn.Module):
    """Replaces one of peft's layers: the frozen weight in int8 both ways, the adapter in fp32."""

    def __init__(self, layer: Any, mean_input: Tensor) -> None:
        super().__init__()
        self.lora_A, self.lora_B, self.scaling = layer.lora_A, layer.lora_B, layer.scaling["default"]
        weight, bias = layer.base_layer.weight.detach(), layer.base_layer.bias.detach()
        self.forward_layer, self.backward_layer = (
            Int8Linear(QuantizedWeight.from_float(weight, bias, mean_input)),
            Int8Linear(QuantizedWeight.from_float(weight.T)),
        )

    def forward(self, states: Tensor) -> Tensor:
        down, up = self.lora_A["default"].weight, self.lora_B["default"].weight * self.scaling
        return _Int8LoraFunction.apply(states.flatten(0, -2), down, up, self).unflatten(0, states.shape[:-1])


@torch.no_grad()
def measure_mean_inputs(encoder: nn.Module, collator: Collator) -> dict[nn.Module, Tensor]:
    """Return each linear layer's mean input over the calibration text."""
    means: dict[nn.Module, Tensor] = {}
    hooks = [
        layer.register_forward_pre_hook(lambda layer, inputs: means.update({layer: inputs[0][0].mean(dim=0)}))
        for layer in encoder.modules()
        if isinstance(layer, nn.Linear)
    ]
    was_training = encoder.training
    encoder.eval()(torch.tensor([collator.convert_tokens_to_ids(["[CLS]", *_CALIBRATION_TEXT, "[SEP]"])]))
    encoder.train(was_training)
    for hook in hooks:
        hook.remove()
    return means


@torch.no_grad()
def quantize_encoder(encoder: nn.Module, collator: Collator) -> None:
    """Replace each linear layer. One with an adapter can still be trained."""
    mean_inputs = measure_mean_inputs(encoder, collator)
    layers = dict(encoder.named_modules())
    adapted = {name: layer for name, layer in layers.items() if hasattr(layer, "base_layer")}
    for name, layer in (adapted or layers).items():
        if adapted:
            encoder.set_submodule(name, Int8Lora(layer, mean_inputs[layer.base_layer]))  # type: ignore[index]
        elif isinstance(layer, nn.Linear):
            encoder.set_submodule(
                name, Int8Linear(QuantizedWeight.from_float(layer.weight.detach(), layer.bias, mean_inputs[layer]))
            )
