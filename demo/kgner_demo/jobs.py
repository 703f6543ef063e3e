"""Cancellable background work. A job runs in a thread, and pages poll its progress."""

import atexit
import logging
import math
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any
from weakref import WeakSet

from cachetools import LRUCache

from kgner.base.errors import KgnerError
from kgner.base.messages import format_message

ProgressCallback = Callable[[int, int], None]  # takes the completed count and the total count
DetachedJobKey = tuple[str, Hashable]  # the kind of job, and its target
POLL_TIMEOUT_SECONDS = 10.0  # a subscribed job is cancelled this long after its last poll
CANCEL_TIMEOUT_SECONDS = 10.0
_JOB_SLOTS = threading.BoundedSemaphore(16)  # for the whole process
_CANCELLATION_CHECK: ContextVar[Callable[[], bool]] = ContextVar("cancellation check", default=lambda: False)


class ServerBusyError(KgnerError):
    """The server is at capacity. The same request may succeed later."""

    def __init__(self, message: str = format_message("the app is busy. Try again in a minute.")) -> None:
        super().__init__(message)


class WorkCancelledError(Exception):
    """The job was cancelled, or the client of the request disconnected."""


@contextmanager
def cancel_when(is_cancelled: Callable[[], bool]) -> Iterator[None]:
    """Make `raise_if_cancelled` consult `is_cancelled` within this block."""
    token = _CANCELLATION_CHECK.set(is_cancelled)
    try:
        yield
    finally:
        _CANCELLATION_CHECK.reset(token)


def raise_if_cancelled() -> None:
    """A cancellation point, to call between the steps of long work."""
    if _CANCELLATION_CHECK.get()():
        raise WorkCancelledError


def wrap_unexpected_error(error: Exception) -> KgnerError:
    """Return an error that is safe to show to a user: it names only the type of `error`."""
    return KgnerError(
        "this failed unexpectedly ({error_name}). The server's log says where.", error_name=type(error).__name__
    )


class Job[T]:
    """Runs `work` in a new thread.

    Args:
        work: Receives a progress callback, which is also a cancellation point.
        poll_timeout: Seconds without a call to `poll_result` after which the job is cancelled.

    Raises:
        ServerBusyError: Every job slot is in use.
    """

    def __init__(self, work: Callable[[ProgressCallback], T], poll_timeout: float = math.inf) -> None:
        if not _JOB_SLOTS.acquire(blocking=False):
            raise ServerBusyError
        self.completed_count = self.total_count = 0
        self.end_event = threading.Event()
        self.error: KgnerError | None = None
        self.was_cancelled = False
        self._is_cancel_requested = False
        self._poll_timeout, self._last_poll_time = poll_timeout, time.monotonic()
        self._result: T | None = None
        _ALL_JOBS.add(self)
        # The request's context holds the user's ZeroGPU token.
        threading.Thread(target=copy_context().run, args=[self._run, work], daemon=True).start()

    def cancel(self) -> None:
        """Stop the job at its next cancellation point."""
        self._is_cancel_requested = True

    def poll_result(self, timeout: float = 0.8) -> T | None:
        """Return the result or raise the job's error. Return None if it still runs after `timeout` seconds."""
        self._last_poll_time = time.monotonic()
        if self.end_event.wait(timeout) and self.error:
            raise self.error
        return self._result

    def _should_stop(self) -> bool:
        return self._is_cancel_requested or time.monotonic() - self._last_poll_time >= self._poll_timeout

    def _run(self, work: Callable[[ProgressCallback], T]) -> None:
        try:
            with cancel_when(self._should_stop):
                self._result = work(self._report_progress)
        except WorkCancelledError:
            self.was_cancelled = True
        except KgnerError as error:
            self.error = error
        except Exception as error:
            if threading.main_thread().is_alive():  # errors during interpreter shutdown are expected
                logging.getLogger("kgner").exception("A job failed")
            self.error = wrap_unexpected_error(error)
        finally:
            _JOB_SLOTS.release()
            self.end_event.set()

    def _report_progress(self, completed_count: int, total_count: int) -> None:
        self.completed_count, self.total_count = completed_count, total_count
        raise_if_cancelled()


_ALL_JOBS: WeakSet[Job[Any]] = WeakSet()


def _cancel_and_wait(jobs: Iterable[Job[Any]]) -> None:
    jobs, deadline = list(jobs), time.monotonic() + CANCEL_TIMEOUT_SECONDS
    for job in jobs:
        job.cancel()
    for job in jobs:
        job.end_event.wait(max(deadline - time.monotonic(), 0))


@atexit.register
def cancel_all_jobs() -> None:
    """Cancel every job and wait for it. A thread that is inside torch at interpreter exit aborts the process."""
    _cancel_and_wait(_ALL_JOBS)


class JobManager:
    """The jobs of one workspace, by a key that identifies what they compute.

    A subscribed job runs while a page polls it, and its result is cached. A detached job runs until it ends or is
    cancelled.
    """

    def __init__(self, cache_size: int = 24) -> None:
        self._subscribed_jobs: LRUCache[Hashable, Job[Any]] = LRUCache(cache_size)
        self._key_by_subscriber: LRUCache[str, Hashable] = LRUCache(100)
        self._detached_jobs: dict[DetachedJobKey, Job[Any]] = {}
        self._lock = threading.Lock()

    def subscribe[T](self, subscriber: str, key: Hashable, work: Callable[[ProgressCallback], T]) -> Job[T]:
        """Return the job for `key`, starting `work` if needed, in place of the subscriber's previous job.

        A failed job is returned once, and the next call starts it again.
        """
        with self._lock:
            previous_key, self._key_by_subscriber[subscriber] = self._key_by_subscriber.get(subscriber), key
            self._cancel_if_unsubscribed(previous_key)
            if key not in self._subscribed_jobs or self._subscribed_jobs[key].was_cancelled:
                self._subscribed_jobs[key] = Job(work, POLL_TIMEOUT_SECONDS)
            job = self._subscribed_jobs[key]
            if job.error:
                del self._subscribed_jobs[key]
            return job

    def unsubscribe(self, subscriber: str) -> None:
        """Cancel the job of `subscriber`, unless it has another subscriber."""
        with self._lock:
            self._cancel_if_unsubscribed(self._key_by_subscriber.pop(subscriber, None))

    def get_cached_result(self, key: Hashable) -> Any:
        """Return the result of the subscribed job for `key` if it has succeeded, and None otherwise."""
        with self._lock:
            job = self._subscribed_jobs.get(key)
        return job.poll_result(0) if job and job.end_event.is_set() and not job.error else None

    def start_detached(
        self, key: DetachedJobKey, work: Callable[[ProgressCallback], Any], exclusive: bool = False
    ) -> None:
        """Start `work`, unless the job for `key` is running or, if `exclusive`, any job of the same kind."""
        with self._lock:
            running_keys = [other_key for other_key, job in self._detached_jobs.items() if not job.end_event.is_set()]
            if key not in running_keys and not (exclusive and any(kind == key[0] for kind, _ in running_keys)):
                self._detached_jobs[key] = Job(work)

    def get_detached(self, key: DetachedJobKey) -> Job[Any] | None:
        """Return the detached job for `key`. One that has ended is returned once, so that its error is shown once."""
        with self._lock:
            job = self._detached_jobs.get(key)
            return self._detached_jobs.pop(key) if job and job.end_event.is_set() else job

    def cancel_detached(self, key: DetachedJobKey) -> None:
        """Cancel the detached job for `key`, if any, and wait for it to end."""
        _cancel_and_wait(filter(None, [self._detached_jobs.get(key)]))

    def cancel_all(self) -> None:
        """Cancel every job and wait for it to end."""
        with self._lock:
            jobs = [*self._subscribed_jobs.values(), *self._detached_jobs.values()]
        _cancel_and_wait(jobs)

    def _cancel_if_unsubscribed(self, key: Hashable) -> None:
        job = self._subscribed_jobs.get(key)
        if job and key not in self._key_by_subscriber.values() and not job.end_event.is_set():
            self._subscribed_jobs.pop(key).cancel()
