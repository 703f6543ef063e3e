"""Runs all inference on one thread, and merges concurrent requests into shared batches."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from kgner.inputs.config import InferenceOptions
from kgner.inputs.grouping import group_by_length
from kgner.inputs.window_input import WindowInput
from kgner.model.backend import InferenceBackend, WindowScores
from kgner_demo.jobs import raise_if_cancelled


@dataclass(eq=False)
class InferenceRequest:
    backend: InferenceBackend
    options: InferenceOptions
    inputs: list[WindowInput]
    sequence_length: int  # of the longest input, in tokens
    future: Future[list[WindowScores]] = field(default_factory=Future)


class RequestQueue:
    """A thread-safe FIFO queue whose consumer takes compatible requests together."""

    def __init__(self) -> None:
        self._requests: deque[InferenceRequest] = deque()
        self._condition = threading.Condition()

    def put(self, request: InferenceRequest) -> None:
        with self._condition:
            self._requests.append(request)
            self._condition.notify()

    def take_batch(self) -> list[InferenceRequest]:
        """Wait for the oldest request. Add those with its backend and options, nearest in length first, that fit."""
        with self._condition:
            self._condition.wait_for(lambda: self._requests)
            oldest = self._requests.popleft()
            batch, row_count, padded_length = [oldest], len(oldest.inputs), oldest.sequence_length
            candidates = [
                request
                for request in self._requests
                if request.backend is oldest.backend and request.options == oldest.options
            ]
            for request in sorted(candidates, key=lambda other: abs(other.sequence_length - oldest.sequence_length)):
                new_row_count = row_count + len(request.inputs)
                new_padded_length = max(padded_length, request.sequence_length)
                if new_row_count * new_padded_length <= oldest.backend.batch_limits[0]:
                    self._requests.remove(request)
                    batch.append(request)
                    row_count, padded_length = new_row_count, new_padded_length
            return batch


class InferenceScheduler:
    """Owns the inference thread."""

    def __init__(self) -> None:
        self.queue = RequestQueue()
        threading.Thread(target=self._process_requests, name="kgner-model", daemon=True).start()

    def forward(
        self, backend: InferenceBackend, inputs: Sequence[WindowInput], options: InferenceOptions
    ) -> list[WindowScores]:
        """Return the scores of each of `inputs`, in order.

        The caller enqueues one batch at a time, so a long text does not block other callers' short ones.

        Raises:
            WorkCancelledError: The caller was cancelled between two batches.
        """
        scores: dict[int, WindowScores] = {}
        lengths = [len(window_input.tree.tokens) for window_input in inputs]
        for indices in group_by_length(lengths, *backend.batch_limits):
            raise_if_cancelled()
            max_length = max(lengths[index] for index in indices)
            request = InferenceRequest(backend, options, [inputs[index] for index in indices], max_length)
            self.queue.put(request)
            scores.update(zip(indices, request.future.result(), strict=True))
        return [scores[index] for index in range(len(inputs))]

    def _process_requests(self) -> None:
        while True:
            _run_batch(self.queue.take_batch())


def _run_batch(batch: list[InferenceRequest]) -> None:
    """If a shared batch fails, its requests are retried separately, so that each gets only its own error."""
    inputs = [window_input for request in batch for window_input in request.inputs]
    try:
        scores = iter(batch[0].backend.forward(inputs, batch[0].options))
    except Exception as error:
        if len(batch) == 1:
            return batch[0].future.set_exception(error)
        for request in batch:
            _run_batch([request])
    else:
        for request in batch:
            request.future.set_result([next(scores) for _ in request.inputs])
