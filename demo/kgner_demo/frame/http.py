"""The one route of all pages. It bypasses Gradio's queue, which would add latency to every click."""

import asyncio
import json
from collections.abc import Callable

import anyio
import gradio as gr
from gradio.context import LocalContext
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from kgner_demo.frame.dispatcher import PageDispatcher, PageRequest
from kgner_demo.jobs import WorkCancelledError, cancel_when

CLIENT_CLOSED_REQUEST = 499


async def run_while_connected[T](request: Request, work: Callable[[], T], limiter: anyio.CapacityLimiter) -> T:
    """Run `work` in a thread of `limiter`. The body of `request` must have been read.

    Raises:
        WorkCancelledError: The client disconnected, and `work` reached a cancellation point.
    """
    disconnect = asyncio.ensure_future(request.receive())

    def run_work() -> T:
        LocalContext.request.set(gr.Request(request))  # ZeroGPU reads the user's quota token from here
        with cancel_when(disconnect.done):
            return work()

    try:
        return await anyio.to_thread.run_sync(run_work, limiter=limiter)
    finally:
        disconnect.cancel()


def create_page_route(dispatcher: PageDispatcher, path: str = "/kgner/call") -> Route:
    limiter = anyio.CapacityLimiter(64)

    async def handle_request(request: Request) -> Response:
        if not await request.app.is_authenticated(request):
            return PlainTextResponse("Log in first.", 401)
        try:
            page_request = PageRequest.model_validate_json(await request.body())
        except ValidationError:
            return PlainTextResponse("The body is not a page request.", 400)
        username = await request.app.get_current_user(request)
        if page_request.user not in (None, username):  # never apply one user's queued actions as another user
            return PlainTextResponse("Another user has logged in.", 401)
        try:
            body = await run_while_connected(
                request,
                lambda: json.dumps(dispatcher.handle_request(page_request, username), ensure_ascii=False),
                limiter,
            )
        except WorkCancelledError:
            return Response(status_code=CLIENT_CLOSED_REQUEST)
        return Response(body.encode("utf-8", "replace"), media_type="application/json")

    return Route(path, handle_request, methods=["POST"])
