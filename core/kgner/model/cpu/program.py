"""An encoder that runs a recorded list of torch's operations, in int8. It needs neither transformers nor any floats
of the linear layers, so it starts quickly and is small. The list is data: nothing in it is evaluated or unpickled."""

import json
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from kgner.model.cpu.int8 import Int8Linear, QuantizedRows, QuantizedWeight
from kgner.model.cpu.unpadded import Attend

INPUTS, TOKENS = ("vectors", "positions"), "tokens"  # the names that a step may use before any has a result
LINEAR, ATTENTION = "linear.default", "scaled_dot_product_attention.default"
_STEPS_FILE, _WEIGHTS_FILE, _CONSTANTS_FILE = "steps.json", "products.safetensors", "constants.safetensors"


class TracedOperation(NamedTuple):
    operation: str  # one of aten's, with its overload
    args: list[Any]  # {"tensor": NAME} stands for an input, a constant or an earlier result
    kwargs: dict[str, Any]
    result: str


class EncoderTrace(NamedTuple):
    steps: list[TracedOperation]
    output: str
    shape: dict[str, int]
    embeddings: Tensor
    constants: dict[str, Tensor]
    linear_layers: dict[str, QuantizedWeight]  # by the result of the step that uses each

    def save(self, directory: Path) -> None:
        (directory / _STEPS_FILE).write_text(json.dumps(self[:3]))
        constants = self.constants | {"embeddings": self.embeddings}
        save_file({name: item.contiguous() for name, item in constants.items()}, directory / _CONSTANTS_FILE)
        parts = ((name, *part) for name, item in self.linear_layers.items() for part in item._asdict().items())
        save_file({f"{name}.{field}": tensor for name, field, tensor in parts}, directory / _WEIGHTS_FILE)

    @classmethod
    def load(cls, directory: Path) -> EncoderTrace:
        """The files are mapped, so only the embeddings in use take memory."""
        steps, output, shape = json.loads((directory / _STEPS_FILE).read_bytes())
        constants, parts = load_file(directory / _CONSTANTS_FILE), load_file(directory / _WEIGHTS_FILE)
        linear_layers = {
            name: QuantizedWeight(*(parts[f"{name}.{field}"] for field in QuantizedWeight._fields))
            for name in {key.partition(".")[0] for key in parts}
        }
        return cls(
            [TracedOperation(*step) for step in steps],
            output,
            shape,
            constants.pop("embeddings"),
            constants,
            linear_layers,
        )


class TracedEncoder(nn.Module):
    def __init__(self, trace: EncoderTrace) -> None:
        super().__init__()
        self.config = SimpleNamespace(**trace.shape)
        self.embeddings = nn.Embedding.from_pretrained(trace.embeddings)
        self.steps, self.output, self.constants = trace.steps, trace.output, trace.constants
        self.linear_layers = {name: Int8Linear(weight) for name, weight in trace.linear_layers.items()}
        last_use = {
            name: step.result for step in self.steps for name in _list_tensor_names([*step.args, *step.kwargs.values()])
        }
        self.expired_names = {
            step.result: [name for name, result in last_use.items() if result == step.result] for step in self.steps
        }

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings

    def forward(self, inputs_embeds: Tensor, position_ids: Tensor, attend: Attend) -> SimpleNamespace:
        values: dict[str, Any] = dict(zip(INPUTS, (inputs_embeds, position_ids), strict=True))
        values |= self.constants | {TOKENS: inputs_embeds.shape[1]}
        last_input = quantized = None
        for step in self.steps:
            args, kwargs = (
                _resolve_argument(step.args, values),
                {key: _resolve_argument(item, values) for key, item in step.kwargs.items()},
            )
            if step.operation == LINEAR:
                if args[0] is not last_input:  # query, key and value share theirs
                    last_input, quantized = args[0], QuantizedRows.from_float(args[0].flatten(0, -2))
                values[step.result] = self.linear_layers[step.result](last_input, quantized)
            elif step.operation == ATTENTION:
                values[step.result] = attend(*args[:3], **kwargs)
            else:
                name, _, overload = step.operation.partition(".")
                values[step.result] = getattr(getattr(torch.ops.aten, name), overload)(*args, **kwargs)
            for name in self.expired_names[step.result]:
                del values[name]
        return SimpleNamespace(last_hidden_state=values[self.output])


def _list_tensor_names(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _list_tensor_names(item)
    elif isinstance(value, dict) and "tensor" in value:
        yield value["tensor"]


def _resolve_argument(value: Any, values: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_resolve_argument(item, values) for item in value]
    if isinstance(value, dict):
        return values[value["tensor"]] if "tensor" in value else getattr(torch, value["torch"])
    return value
