"""A client for the chat completions endpoint of an OpenAI-compatible server."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from kgner.base.errors import InputError, RequestRejectedError
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.messages import format_message
from kgner.knowledge.web.client import ServiceClient, append_url_path

MAX_CONCURRENT_REQUESTS = 4
TIMEOUT = 180  # seconds per response
TOLERATED_FAILURES = 8  # consecutive HTTP 403 or 5xx responses, which some servers send for a single text
_REMEDIES = dict.fromkeys((401, 403), "Check KGNER_LLM_API_KEY.") | {
    404: format_message(
        "Check the model's name, and that KGNER_LLM_URL is the server's documented base URL, which often ends in /v1."
    ),
}


@dataclass(frozen=True)
class ChatClient:
    client: ServiceClient
    options: Mapping[str, Any]  # additional fields for each request

    @classmethod
    def from_environment(cls) -> ChatClient:
        """Configure a client from the `KGNER_LLM_*` variables. Raises `InputError` if they are unset or invalid."""
        url, api_key, options_json = (
            os.environ.get(f"KGNER_LLM_{name}", "").strip() for name in ("URL", "API_KEY", "OPTIONS")
        )
        if not url.startswith(("http://", "https://")):
            raise InputError(
                "the language model is disabled until you configure the server that receives your text. "
                "Set KGNER_LLM_URL to its OpenAI-compatible address, such as http://localhost:8000/v1."
            )
        with suppress(ValueError):
            if isinstance(options := json.loads(options_json or "{}"), dict):
                return cls(_get_service_client(append_url_path(url, "/chat/completions"), api_key), options)
        raise InputError('KGNER_LLM_OPTIONS is not a JSON object. Write it as {"max_tokens": 4000}.')

    def get_cache_id(self) -> str:
        return compute_fingerprint(self.client.response_cache.get_cache_id(), self.options)

    def complete[T](self, model: str, system_prompt: str, user_message: str, parse: Callable[[str], T]) -> T:
        """Return `parse` of the completion's text. A failure is not cached.

        Raises:
            RequestRejectedError: The server rejected `user_message`, or truncated or refused the completion.
            SourceError: The server is unavailable or misconfigured.
        """

        def parse_response(response: Any) -> T:
            choice = response["choices"][0]
            if choice.get("finish_reason") == "length":
                raise RequestRejectedError(
                    "llm truncated the completion at its token limit. Raise max_tokens in KGNER_LLM_OPTIONS."
                )
            if choice.get("finish_reason") == "content_filter" or choice["message"].get("refusal"):
                raise RequestRejectedError("llm declined to answer. Remove the text, or choose another model.")
            return parse(choice["message"]["content"] or "")

        user_message = user_message.encode(errors="replace").decode()  # a lone surrogate cannot be sent
        messages = [{"role": "system", "content": system_prompt}, {"role": "user", "content": user_message}]
        fields = {"temperature": 0, **self.options, "model": model, "messages": messages, "stream": False}
        request = {name: value for name, value in fields.items() if value is not None}
        return self.client.fetch(parse_response, request, use_post=True)


@cache
def _get_service_client(url: str, api_key: str) -> ServiceClient:
    """Return one client per process, so that all callers share the concurrency limit."""
    headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
    return ServiceClient("llm", url, 0, headers, _REMEDIES, TIMEOUT, MAX_CONCURRENT_REQUESTS, TOLERATED_FAILURES)
