"""Data-parallel training under `accelerate launch`. Each process takes a shard of every batch."""

import atexit
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor


class WorkerGroup:
    """The processes of one run. Without a launcher, this process is the only one."""

    def __init__(self, device: torch.device) -> None:
        self.rank, self.world_size, self.device = 0, 1, device
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            from accelerate import PartialState

            state = PartialState(cpu=device.type == "cpu")
            atexit.register(state.destroy_process_group)
            # The group's thread needs the interpreter to free its last tensor, and aborts if that has shut down.
            atexit.register(time.sleep, 0.5)
            self.rank, self.world_size, self.device = state.process_index, state.num_processes, state.device

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def reduce_sum(self, value: Tensor | float) -> Tensor:
        """Return the sum of `value` over all processes. This blocks until each has called it."""
        tensor = torch.as_tensor(value, device=self.device)
        if self.world_size == 1:
            return tensor
        from accelerate.utils import reduce

        return reduce(tensor, "sum")

    def reduce_gradients(self, parameters: Sequence[Tensor]) -> None:
        """Replace the gradient of each of `parameters` by its sum over all processes."""
        if self.world_size > 1:
            gradients = [torch.zeros_like(item) if item.grad is None else item.grad for item in parameters]
            total = self.reduce_sum(torch.cat([gradient.flatten() for gradient in gradients]))
            for parameter, gradient in zip(parameters, total.split([item.numel() for item in parameters]), strict=True):
                parameter.grad = gradient.view_as(parameter)

    @contextmanager
    def open_output_directory(self, directory: Path) -> Iterator[Path]:
        """Yield `directory` in the main process and a temporary one in the others, between two barriers."""
        self.reduce_sum(0.0)
        with TemporaryDirectory() as temporary_directory:
            yield directory if self.is_main else Path(temporary_directory)
        self.reduce_sum(0.0)
