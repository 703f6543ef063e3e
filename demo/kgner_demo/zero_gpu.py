"""Inference on ZeroGPU, where the GPU exists only inside a decorated function that runs in a forked process.

Import this module before anything initializes CUDA. Knowledge look-ups stay outside the decorated function.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import spaces
from spaces.zero.errors import ZeroGPUException, ZeroGPUQuotaExceeded

from kgner.base.errors import SourceError
from kgner.base.messages import format_message
from kgner.inputs.config import InferenceOptions
from kgner.inputs.window_input import WindowInput
from kgner.model.backend import BackendWrapper, InferenceBackend, WindowScores
from kgner.model.cascade import open_backend
from kgner.model.checkpoint import Checkpoint
from kgner_demo.jobs import ServerBusyError, raise_if_cancelled

# Filled before the app starts, so that the forked process inherits the weights and receives only a name.
_BACKENDS: dict[str, InferenceBackend] = {}


@spaces.GPU(duration=15)
def _forward_on_gpu(model_name: str, inputs: Sequence[WindowInput], options: InferenceOptions) -> list[WindowScores]:
    return _BACKENDS[model_name].forward(inputs, options)


@dataclass(frozen=True, eq=False)
class _ZeroGpuBackend(BackendWrapper):
    model_name: str

    def prepare(self, options: InferenceOptions) -> None:
        """Do nothing: `create_gpu_backend` has loaded the weights."""

    def forward(self, inputs: Sequence[WindowInput], options: InferenceOptions) -> list[WindowScores]:
        raise_if_cancelled()
        try:
            return _forward_on_gpu(self.model_name, inputs, options)
        except ZeroGPUQuotaExceeded:
            raise ServerBusyError(
                format_message("your ZeroGPU quota is spent. Sign in to Hugging Face for more, or try again later.")
            ) from None
        except ZeroGPUException as error:
            title = error.detail["title"]
            raise SourceError("{title}: the GPU could not be used. Try again in a minute.", title=title) from None


def create_gpu_backend(model_name: str, checkpoint: Checkpoint) -> InferenceBackend:
    """Load `checkpoint` in fp32, so that one copy also serves scoring. Call this on the importing thread."""
    backend = _BACKENDS[model_name] = open_backend(checkpoint, "cuda", "fp32")
    backend.prepare(checkpoint.config.options)
    return _ZeroGpuBackend(backend, model_name)
