"""A rate-limited, retrying HTTP client for one web service. It caches responses, so that a run replays offline."""

import json
import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl

import httpx
import tenacity

from kgner.base.errors import RequestRejectedError, SourceError
from kgner.base.messages import format_message
from kgner.knowledge.web.response_cache import ResponseCache

MAX_ATTEMPTS = 3
MAX_RETRY_DELAY = 10.0  # seconds; a longer Retry-After starts a cooldown instead of a retry
COOLDOWN = 30.0  # seconds without requests after a failure, so that a long run neither floods the service nor hangs
MAX_RESPONSE_BYTES = 50 * 2**20
_REJECTION_STATUSES = (400, 413, 422, 451)  # caused by one request's content
_MAX_REASON_LENGTH = 300  # characters
_MIN_SECRET_LENGTH = 4  # characters; a shorter query value, such as a version number, is not redacted


class ServiceUnavailableError(SourceError):
    """A failure that starts a cooldown once the retries are used up."""

    def __init__(self, message: str, retry_after: float | None = None, may_depend_on_request: bool = False) -> None:
        super().__init__(message)
        self.retry_after, self.may_depend_on_request = retry_after, may_depend_on_request


def append_url_path(url: str, path: str) -> str:
    """Return `url` with its path ending in `path`. The query string is preserved."""
    base, separator, query = url.partition("#")[0].partition("?")
    return base.rstrip("/").removesuffix(path) + path + separator + query


class ServiceClient:
    """Sends JSON requests to one URL. No error message or cache entry contains a header or a query value of `url`.

    Args:
        name: The service's name in messages and in the cache.
        url: The endpoint.
        min_interval: Seconds between the starts of two requests.
        headers: Additional request headers, such as an API key.
        remedies: For an HTTP status that means a configuration error, the remedy to show.
        timeout: Seconds to wait for a response.
        concurrency: The maximum number of simultaneous requests.
        tolerated_failures: How many consecutive requests may fail with HTTP 403 or 5xx before the service counts as
            unavailable. Until then, each failure is attributed to its own request.
    """

    def __init__(
        self,
        name: str,
        url: str,
        min_interval: float,
        headers: Mapping[str, str] = {},
        remedies: Mapping[int, str] = {},
        timeout: float = 10,
        concurrency: int = 1,
        tolerated_failures: int = 0,
    ) -> None:
        contact = os.environ.get("KGNER_CONTACT", "").encode("ascii", "ignore").decode().strip()
        user_agent = f"kgner/0.1 ({contact})" if contact else "kgner/0.1"
        self.name, self.url, self.min_interval, self._remedies = name, url, min_interval, remedies
        self.response_cache = ResponseCache(name, url)
        self._headers = {"User-Agent": user_agent, "Accept": "application/json", **headers}
        self._secrets = [value.removeprefix("Bearer ") for value in headers.values()]
        self._secrets += [value for _, value in parse_qsl(url.partition("?")[2])]
        self._http = httpx.Client(timeout=timeout, follow_redirects=False)
        self._semaphore = threading.Semaphore(concurrency)
        self._next_request_time = self._cooldown_end_time = 0.0
        self._cooldown_message = ""
        self._tolerated_failures, self._consecutive_failures = tolerated_failures, 0

    def disable_requests(self, message: str) -> None:
        """Serve cached responses only, and fail with `message` on a cache miss."""
        self._cooldown_message, self._cooldown_end_time = message, float("inf")

    def fetch[T](self, parse: Callable[[Any], T], request: Mapping[str, Any], use_post: bool = False) -> T:
        """Return the cached or freshly parsed response to `request`.

        Args:
            parse: Converts the response's JSON to JSON-serialisable data, or raises. Only its result is cached.
            request: The query parameters, or with `use_post` the JSON body.
            use_post: Whether to send POST instead of GET.

        Raises:
            RequestRejectedError: The service failed on this request; others may succeed.
            SourceError: The service is unavailable or misconfigured.
        """
        try:
            result = self.response_cache.get(request)
        except KeyError:
            with self._semaphore:
                result = self._send_with_retries(parse, request, use_post)
            self.response_cache.put(request, result)
        self._consecutive_failures = 0
        return result

    def _send_with_retries[T](self, parse: Callable[[Any], T], request: Mapping[str, Any], use_post: bool) -> T:
        if time.monotonic() < self._cooldown_end_time:
            raise SourceError(self._cooldown_message)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, ServiceUnavailableError) and _get_retry_delay(error) <= MAX_RETRY_DELAY
            ),
            wait=lambda state: _get_retry_delay(state.outcome and state.outcome.exception(), state.attempt_number),
            stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
            reraise=True,
        )
        try:
            return retrying(self._send, parse, request, use_post)
        except ServiceUnavailableError as error:
            self._consecutive_failures += 1
            if error.may_depend_on_request and self._consecutive_failures <= self._tolerated_failures:
                raise RequestRejectedError(str(error)) from None
            self._cooldown_message = str(error)
            self._cooldown_end_time = time.monotonic() + max(COOLDOWN, error.retry_after or 0)
            raise

    def _send[T](self, parse: Callable[[Any], T], request: Mapping[str, Any], use_post: bool) -> T:
        time.sleep(max(0.0, self._next_request_time - time.monotonic()))
        self._next_request_time = time.monotonic() + self.min_interval
        body = bytearray()
        try:
            url = httpx.URL(self.url) if use_post else httpx.URL(self.url).copy_merge_params(request)
            method, json_body = ("POST", request) if use_post else ("GET", None)
            with self._http.stream(method, url, headers=self._headers, json=json_body) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise SourceError("{name} sent more than 50 MiB. Check its URL.", name=self.name)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            # The exception's own message may quote a header.
            raise ServiceUnavailableError(
                format_message(
                    "{name} could not be reached ({error_name}). Check the connection.",
                    name=self.name,
                    error_name=type(error).__name__,
                )
            ) from None
        if response.status_code != 200:
            self._raise_for_status(response, body)
        try:
            return parse(json.loads(body))
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            raise SourceError(
                "{name} sent a response that is not its documented JSON. Check its URL.", name=self.name
            ) from None

    def _raise_for_status(self, response: httpx.Response, body: bytearray) -> None:
        status = response.status_code
        # A 401 response often quotes part of the key, which redaction would miss.
        reason = "" if status == 401 else self._extract_reason(body)
        detail = f"{status}: {reason}" if reason else status
        if status == 429 or status >= 500:
            cause = (
                format_message("limits the rate of requests") if status == 429 else format_message("had a server error")
            )
            message = format_message(
                "{name} {cause} (HTTP {detail}). Try again later.", name=self.name, cause=cause, detail=detail
            )
            raise ServiceUnavailableError(message, _parse_retry_after(response.headers), status != 429)
        if status in self._remedies:
            message = format_message(
                "{name} refused the request (HTTP {detail}). {remedy}",
                name=self.name,
                detail=detail,
                remedy=self._remedies[status],
            )
            raise ServiceUnavailableError(message, COOLDOWN, status == 403)
        if status in _REJECTION_STATUSES:
            raise RequestRejectedError(
                "{name} rejected the content of the request (HTTP {detail}).", name=self.name, detail=detail
            )
        raise SourceError("{name} refused the request (HTTP {detail}). Check its URL.", name=self.name, detail=detail)

    def _extract_reason(self, body: bytearray) -> str:
        """Return the message of an error response as one printable line, with secrets redacted."""
        reason: Any = body.decode(errors="replace")
        with suppress(ValueError, RecursionError):
            reason = json.loads(reason)
        while isinstance(reason, dict):
            reason = next((reason[key] for key in ("error", "message", "detail", "code") if reason.get(key)), "")
        reason = str(reason)
        if reason.lstrip().startswith("<"):  # an HTML error page
            return ""
        for secret in self._secrets:
            if len(secret) >= _MIN_SECRET_LENGTH:
                reason = reason.replace(secret, "***")
        return "".join(filter(str.isprintable, " ".join(reason[:_MAX_REASON_LENGTH].split())))


def _get_retry_delay(error: Any, attempt: int = 1) -> float:
    return 0.5 * 2 ** (attempt - 1) if error.retry_after is None else error.retry_after


def _parse_retry_after(headers: httpx.Headers) -> float | None:
    """Return the delay from `Retry-After` (seconds or a date), or the reset time of Brave's exhausted rate limit.

    A prepaid Brave plan has no monthly quota, which it reports as a limit of 0 with 0 remaining.
    """
    with suppress(KeyError, ValueError):
        if "Retry-After" in headers:
            value = headers["Retry-After"].strip()
            return float(value) if value.isdecimal() else max(0, parsedate_to_datetime(value).timestamp() - time.time())
        columns = (map(int, headers[f"X-RateLimit-{name}"].split(",")) for name in ("Limit", "Remaining", "Reset"))
        return max(reset for limit, remaining, reset in zip(*columns, strict=True) if limit > 0 and remaining == 0)
    return None
