"""Logins: the rate limit, the route that creates a session, and the middleware that revokes one and asks for one.

Gradio's routes accept any cookie whose token is a key of `app.tokens`, so deleting the key ends a session on all of
them. A token is `RANDOM.CREDENTIAL_VERSION`.
"""

import secrets
import time
from collections.abc import Callable
from typing import Any

import anyio
from cachetools import TTLCache
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from kgner.base.messages import format_message
from kgner_demo.access import AccessPolicy
from kgner_demo.render.login import render_login_page
from kgner_demo.translation import Words

MAX_FAILURES_PER_ACCOUNT, MAX_FAILURES_PER_ADDRESS = 5, 30
LOCKOUT_SECONDS = 300
RATE_LIMIT_MESSAGE = format_message("too many failed logins from this address. Try again in 5 minutes.")


class LoginRateLimiter:
    """Counts failed logins by client address. A count expires `LOCKOUT_SECONDS` after its last failure.

    Not thread-safe: call it from the event loop.
    """

    def __init__(self, timer: Callable[[], float] = time.monotonic) -> None:
        self._failure_counts: TTLCache[tuple[str, ...], int] = TTLCache(100_000, LOCKOUT_SECONDS, timer)

    def is_blocked(self, request: HTTPConnection, account_name: str = "") -> bool:
        """An empty `account_name` stands for the shared password and the API token."""
        return any(self._failure_counts.get(key, 0) >= limit for key, limit in _get_limits(request, account_name))

    def record_failure(self, request: HTTPConnection, account_name: str = "") -> None:
        for key, _ in _get_limits(request, account_name):
            self._failure_counts[key] = self._failure_counts.get(key, 0) + 1


def _get_limits(request: HTTPConnection, account_name: str) -> list[tuple[tuple[str, ...], int]]:
    address = request.client.host if request.client else ""
    return [((address,), MAX_FAILURES_PER_ADDRESS), ((address, account_name.lower()[:64]), MAX_FAILURES_PER_ACCOUNT)]


def _get_cookie_names(app: Any) -> tuple[str, str]:
    return f"access-token-{app.cookie_id}", f"access-token-unsecure-{app.cookie_id}"


def create_login_route(access: AccessPolicy, rate_limiter: LoginRateLimiter) -> Route:
    """Return a replacement for Gradio's `POST /login`, which has no rate limit and never revokes a session."""
    verification_lock = anyio.Lock()  # concurrent attempts must not pass the limit together

    async def log_in(request: Request) -> Response:
        async with request.form(max_files=0) as form:
            username, password = str(form.get("username", "")).strip(), str(form.get("password", ""))
        account_name = username if access.accounts else ""
        async with verification_lock:
            if rate_limiter.is_blocked(request, account_name):
                return JSONResponse({"detail": RATE_LIMIT_MESSAGE}, 429, {"Retry-After": str(LOCKOUT_SECONDS)})
            # Read before verifying, so that a password change in between invalidates this session.
            credential_version = await anyio.to_thread.run_sync(access.get_credential_version, username)
            if not await anyio.to_thread.run_sync(access.verify_password, username, password):
                rate_limiter.record_failure(request, account_name)
                return JSONResponse({"success": False}, 400)
        token = f"{secrets.token_urlsafe(16)}.{credential_version}"
        request.app.tokens[token] = username
        response = JSONResponse({"success": True})
        # The frame of a Space needs SameSite=None, which browsers accept only over HTTPS.
        is_https = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        response.set_cookie(
            _get_cookie_names(request.app)[0],
            token,
            httponly=True,
            secure=is_https,
            samesite="none" if is_https else "lax",
        )
        return response

    return Route("/login", log_in, methods=["POST"])


class SessionRevocationMiddleware:
    """Ends the session of a request if its account was removed or its password changed after the login."""

    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.access.accounts and scope["type"] != "lifespan":
            await self._revoke_stale_tokens(HTTPConnection(scope))
        await self.app(scope, receive, send)

    async def _revoke_stale_tokens(self, connection: HTTPConnection) -> None:
        for cookie_name in _get_cookie_names(connection.app):
            token = connection.cookies.get(cookie_name, "")
            if (username := connection.app.tokens.get(token)) is not None:
                credential_version = await anyio.to_thread.run_sync(self.access.get_credential_version, username)
                if token.rpartition(".")[2] != credential_version:
                    connection.app.tokens.pop(token, None)


class LoginPageMiddleware:
    """Answers `GET /` without a session with the login page, in the language of `?language=` or the browser."""

    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = None
        if self.access.requires_login and scope.get("method") == "GET" and scope["path"] == "/":
            response = self._get_login_page(Request(scope))
        await (response or self.app)(scope, receive, send)

    def _get_login_page(self, request: Request) -> Response | None:
        if any(request.cookies.get(name) in request.app.tokens for name in _get_cookie_names(request.app)):
            return None
        words = Words.for_browser(request.query_params.get("language") or request.headers.get("accept-language", ""))
        return HTMLResponse(render_login_page(bool(self.access.accounts), words), headers={"Cache-Control": "no-store"})
