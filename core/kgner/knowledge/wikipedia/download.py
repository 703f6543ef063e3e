"""Downloads immutable files in parallel. An interrupted download resumes at the byte where it stopped."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

import httpx
from tenacity import Retrying, retry_if_exception, stop_after_attempt, stop_when_event_set, wait_exponential

_THREAD_COUNT = 6
_TIMEOUT = httpx.Timeout(30, connect=10)  # seconds without a byte
_ATTEMPT_COUNT = 4
_RETRY_DELAY = 1.0  # seconds; it doubles with each attempt
_REPORT_INTERVAL = 0.2  # seconds


class DownloadError(Exception):
    """The request for `url` failed."""

    def __init__(self, url: str, error: httpx.HTTPError | httpx.InvalidURL) -> None:
        super().__init__(url)
        self.url, self.cause = url, type(error).__name__
        if isinstance(error, httpx.HTTPStatusError):
            self.cause = f"HTTP {error.response.status_code}"


def download_files(url_by_path: Mapping[Path, str], report_fraction: Callable[[float], None]) -> None:
    """Download each path that does not exist. Until a file is complete, its bytes are in `PATH.part`.

    Args:
        url_by_path: The content of a URL must never change.
        report_fraction: Receives the completed fraction, on the calling thread.

    Raises:
        DownloadError: A request failed on every attempt.
        OSError: A file cannot be written.
    """
    fractions = {path: float(path.is_file()) for path in url_by_path}
    stop_event = threading.Event()

    def download_file(path: Path) -> None:
        retrying = Retrying(
            retry=retry_if_exception(_is_transient),
            stop=stop_after_attempt(_ATTEMPT_COUNT) | stop_when_event_set(stop_event),
            wait=wait_exponential(_RETRY_DELAY),
            sleep=stop_event.wait,  # type: ignore[arg-type]
            reraise=True,
        )
        try:
            for attempt in retrying:
                with attempt:
                    for fraction in _resume_download(client, url_by_path[path], path):
                        fractions[path] = fraction
                        if stop_event.is_set():
                            return
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise DownloadError(url_by_path[path], error) from error

    with httpx.Client(follow_redirects=True, timeout=_TIMEOUT) as client, ThreadPoolExecutor(_THREAD_COUNT) as executor:
        try:
            pending = {executor.submit(download_file, path) for path in url_by_path if not fractions[path]}
            while pending:
                finished, pending = wait(pending, _REPORT_INTERVAL, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                report_fraction(sum(fractions.values()) / len(fractions))
        finally:
            stop_event.set()
            executor.shutdown(cancel_futures=True)


def _resume_download(client: httpx.Client, url: str, path: Path) -> Iterator[float]:
    """Append the missing bytes to `PATH.part` and rename it, yielding the completed fraction after each chunk."""
    partial_path = path.with_name(f"{path.name}.part")
    offset = partial_path.stat().st_size if partial_path.exists() else 0
    # The partial file holds decoded bytes, so a range must refer to the uncompressed content.
    headers = {"Range": f"bytes={offset}-", "Accept-Encoding": "identity"} if offset else {}
    yield 0.0
    with client.stream("GET", url, headers=headers) as response:
        if offset and response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial_path.unlink()
            yield from _resume_download(client, url, path)
            return
        if response.raise_for_status().status_code != httpx.codes.PARTIAL_CONTENT:
            offset = 0
        total_size = offset + int(response.headers.get("Content-Length", 0))
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial_path.open("ab" if offset else "wb") as file:
            for chunk in response.iter_bytes():
                file.write(chunk)
                received_size = offset + response.num_bytes_downloaded
                yield received_size / total_size if received_size <= total_size else 0.0
    partial_path.replace(path)
    yield 1.0


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code == httpx.codes.TOO_MANY_REQUESTS
    return isinstance(error, httpx.TransportError)
