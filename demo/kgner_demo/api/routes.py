"""`POST /api/v1/tag` and its OpenAPI page."""

import hmac
import json
import os
from typing import Annotated, Any

import anyio
from fastapi import Depends, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from starlette.routing import Mount

from kgner.base.errors import InputError, KgnerError, SourceError
from kgner_demo.access import AccessPolicy
from kgner_demo.api.schemas import ErrorResponse, TagRequest, TagResponse
from kgner_demo.api.tagging import ApiError, tag_texts
from kgner_demo.frame.http import CLIENT_CLOSED_REQUEST, run_while_connected
from kgner_demo.jobs import ServerBusyError, WorkCancelledError
from kgner_demo.login import RATE_LIMIT_MESSAGE, LoginRateLimiter
from kgner_demo.model_registry import ModelRegistry
from kgner_demo.translation import remove_directories
from kgner_demo.wikipedia_fetcher import IndexNotReadyError

MAX_QUEUED_REQUESTS = 256
LARGE_REQUEST_CHARACTERS = 2000  # larger requests have their own threads, so that they never starve small ones
_BEARER = HTTPBearer(auto_error=False, description="KGNER_TOKEN or KGNER_PASSWORD, where the app has passwords.")
_STATUS_BY_ERROR_TYPE = {ServerBusyError: 429, InputError: 422, SourceError: 502, IndexNotReadyError: 503}
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}


def create_api_mount(registry: ModelRegistry, access: AccessPolicy, rate_limiter: LoginRateLimiter) -> Mount:
    """Return the API. A wrong bearer token counts as a failed login in `rate_limiter`."""
    api = FastAPIOffline(title="kgner", version="1", redoc_url=None, swagger_ui_parameters={"validatorUrl": None})
    small_limiter, large_limiter = anyio.CapacityLimiter(64), anyio.CapacityLimiter(4)
    valid_tokens = list(filter(None, (os.environ.get("KGNER_TOKEN"), None if access.accounts else access.password)))

    def verify_token(request: Request, credentials: HTTPAuthorizationCredentials | None) -> None:
        if not valid_tokens and not access.requires_login:
            return
        if credentials:
            if rate_limiter.is_blocked(request):
                raise ApiError(429, RATE_LIMIT_MESSAGE, "Authorization")
            header_bytes = credentials.credentials.encode("latin-1")
            if any(hmac.compare_digest(header_bytes, token.encode()) for token in valid_tokens):
                return
            rate_limiter.record_failure(request)
        raise ApiError(401, "send Bearer and the token that the operator has set in KGNER_TOKEN.", "Authorization")

    @api.post(
        "/tag",
        name="tag",
        response_model=TagResponse,
        responses={"4XX": {"model": ErrorResponse}},
        openapi_extra={
            "requestBody": {
                "required": True,
                "content": {"application/json": {"schema": TagRequest.model_json_schema()}},
            }
        },
    )
    async def handle_tag_request(
        request: Request, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]
    ) -> Response:
        """Find the named entities of Chinese texts."""
        try:
            verify_token(request, credentials)
            tag_request = _parse_request(await request.body())
            is_large = sum(map(len, tag_request.texts)) > LARGE_REQUEST_CHARACTERS
            limiter = large_limiter if is_large else small_limiter
            if limiter.statistics().tasks_waiting >= (MAX_QUEUED_REQUESTS // 8 if is_large else MAX_QUEUED_REQUESTS):
                raise ServerBusyError
            return await run_while_connected(
                request, lambda: _create_json_response({"results": tag_texts(registry, tag_request)}), limiter
            )
        except WorkCancelledError:
            return Response(status_code=CLIENT_CLOSED_REQUEST)
        except ApiError as error:
            status, message, field = error.status, str(error), error.field
        except KgnerError as error:
            status, message, field = _STATUS_BY_ERROR_TYPE.get(type(error), 500), str(error), None
        return _create_json_response(
            {"error": remove_directories(message, registry.private_directories), "field": field}, status
        )

    return Mount("/api/v1", api)


def _parse_request(body: bytes) -> TagRequest:
    """Ignores Content-Type, since curl sends that of a form by default."""
    try:
        return TagRequest.model_validate_json(body)
    except ValidationError as error:
        first_error = error.errors(include_input=False)[0]
        name, *subscripts = first_error["loc"] or ["body"]
        field = f"{name!s:.60}" + "".join(f"[{index}]" for index in subscripts if isinstance(index, int))
        remedy = f"The fields are {', '.join(TagRequest.model_fields)}; /api/v1/docs describes them."
        status = 400 if first_error["type"] == "json_invalid" else 422
        raise ApiError(status, f"{first_error['msg']}. {remedy}", field) from None


def _create_json_response(body: dict[str, Any], status: int = 200) -> Response:
    content = json.dumps(body, ensure_ascii=False).encode("utf-8", "replace")
    return Response(content, status, _HEADERS_BY_STATUS.get(status), "application/json")
