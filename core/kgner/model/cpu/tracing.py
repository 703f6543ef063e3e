"""Records the operations that transformers' encoder runs, as plain data. See `program` for running them again."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from torch.utils._python_dispatch import TorchDispatchMode

from kgner.inputs.collator import Collator
from kgner.model.cpu import unpadded
from kgner.model.cpu.int8 import QuantizedWeight, measure_mean_inputs
from kgner.model.cpu.program import INPUTS, LINEAR, TOKENS, EncoderTrace, TracedOperation

_LENGTHS = 7, 11  # of the two traced inputs; an argument that equals both in turn is the token count


class TracingError(Exception):
    """The encoder does something that a list of steps cannot hold."""


class _Recorder(TorchDispatchMode):
    def __init__(self, inputs: list[Tensor]) -> None:
        super().__init__()
        self.tensors = dict(zip(INPUTS, inputs, strict=True))
        self.names = {id(tensor): name for name, tensor in self.tensors.items()}
        self.steps: list[TracedOperation] = []
        self.constants: list[str] = []

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        arguments = (
            self._serialize_argument(args),
            {name: self._serialize_argument(value) for name, value in (kwargs or {}).items()},
        )
        result = operation(*args, **kwargs or {})
        if operation.namespace != "aten" or not isinstance(result, Tensor):
            raise TracingError(str(operation))
        if id(result) not in self.names or operation._schema.is_mutable:  # dropout returns its input
            self.steps.append(TracedOperation(operation.__name__, *arguments, self._register_tensor(result)))
        return result

    def _register_tensor(self, tensor: Tensor) -> str:
        self.names[id(tensor)] = name = str(len(self.tensors))
        self.tensors[name] = tensor
        return name

    def _serialize_argument(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._serialize_argument(item) for item in value]
        if isinstance(value, Tensor):
            if id(value) not in self.names:
                self.constants.append(self._register_tensor(value))
            return {"tensor": self.names[id(value)]}
        if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
            return {"torch": str(value).removeprefix("torch.")}
        return str(value) if isinstance(value, torch.device) else value


def _record_operations(encoder: Any, token_count: int) -> tuple[_Recorder, str]:
    embeddings = torch.zeros(1, token_count, encoder.get_input_embeddings().embedding_dim)
    positions = torch.arange(token_count)[None]
    with _Recorder([embeddings, positions]) as recorder:
        output = encoder(inputs_embeds=embeddings, position_ids=positions, attend=scaled_dot_product_attention)
    return recorder, recorder.names[id(output.last_hidden_state)]


def _generalize_length(first: Any, second: Any) -> Any:
    if isinstance(first, list | tuple) and len(first) == len(second):
        return [_generalize_length(*pair) for pair in zip(first, second, strict=True)]
    if (first, second) == _LENGTHS:
        return {"tensor": TOKENS}
    if first != second:
        raise TracingError(f"{first} becomes {second}")
    return first


@torch.inference_mode()
def trace_encoder(encoder: Any, collator: Collator) -> EncoderTrace:
    """Trace an fp32 encoder and quantize its linear layers. Raise `TracingError` if it cannot be traced."""
    mean_inputs = {id(layer.weight): mean for layer, mean in measure_mean_inputs(encoder, collator).items()}
    if not unpadded.enable_unpadded_attention(encoder):
        raise TracingError("it takes no other attention")
    (recorder, output), (longer, _) = (_record_operations(encoder, token_count) for token_count in _LENGTHS)
    steps = [TracedOperation(*step) for step in _generalize_length(recorder.steps, longer.steps)]
    constants, linear_layers = {name: recorder.tensors[name] for name in recorder.constants}, {}
    for step in steps:
        if step.operation == LINEAR:
            weight, *bias = (constants.pop(item["tensor"]) for item in step.args[1:] if item)
            linear_layers[step.result] = QuantizedWeight.from_float(
                weight, bias[0] if bias else None, mean_inputs[id(weight)]
            )
            del step.args[1:]
    embeddings: nn.Embedding = encoder.get_input_embeddings()
    sizes = ("hidden_size", "intermediate_size", "num_hidden_layers", "vocab_size")
    shape = {name: getattr(encoder.config, name) for name in sizes}
    return EncoderTrace(steps, output, shape, embeddings.weight, constants, linear_layers)
