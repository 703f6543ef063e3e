"""Builds the app, runs it, and cleans up after it."""

import json
import os
import signal
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kgner.base.errors import InputError, KgnerError
from kgner_demo.access import AccessPolicy, RequestValidationMiddleware
from kgner_demo.jobs import cancel_all_jobs
from kgner_demo.translation import LANGUAGES, get_interface_strings

if TYPE_CHECKING:
    from kgner_demo.model_registry import ModelRegistry
    from kgner_demo.user_sessions import UserSessions

STATIC_DIRECTORY = Path(__file__).parent / "static"
SHARED_STYLESHEETS = ("result.css", "pages.css")  # loaded before each page's own
FONTS = ("system-ui", "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", "Noto Sans SC", "sans-serif")
CLEANUP_INTERVAL_SECONDS = 60.0


def serve(
    port: int | None = None,
    models: Sequence[str] = (),
    graph: str | None = None,
    search: str | None = None,
    open_browser: bool = False,
    host: str = "127.0.0.1",
    public: bool = False,
) -> None:
    """Run the app until SIGINT or SIGTERM, and then delete its temporary files. Call this on the main thread.

    Wikipedia is fetched in the background, unless `KGNER_FETCH_WIKIPEDIA` is 0.

    Args:
        port: By default `GRADIO_SERVER_PORT`, or else the first free port from 7860.
        models: Taggers to offer besides the shipped checkpoints.
        graph: The default graph.
        search: The default search.
        open_browser: Open the app in a browser.
        host: The address to listen on. A Space listens on all addresses.
        public: Give each user a temporary workspace. Always true on a Space.

    Raises:
        InputError: The address is unavailable, or it would expose the projects without a login.
    """
    access, create_gpu_backend = AccessPolicy.from_environment(host, public), None
    port = _validate_port(access.host, port or os.environ.get("GRADIO_SERVER_PORT"))
    # oneDNN caches a compiled kernel for each batch shape: by default 1,024 of them, in hundreds of MiB.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "96")
    if os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
        from kgner_demo import zero_gpu

        create_gpu_backend = zero_gpu.create_gpu_backend
    from kgner_demo.model_registry import ModelRegistry
    from kgner_demo.temporary_directory import use_private_temporary_directory
    from kgner_demo.wikipedia_fetcher import IndexNotReadyError, is_automatic_fetch_enabled

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with use_private_temporary_directory(access.public), suppress(KeyboardInterrupt):
        registry = ModelRegistry(models, graph, search, access.public, create_gpu_backend)
        try:
            for name in registry.list_startup_snapshots() if is_automatic_fetch_enabled() else ():
                registry.wikipedia.start_fetch(name)
            with suppress(IndexNotReadyError):  # the operator's graph may be a snapshot
                registry.get_tagger(registry.default_model).prepare()
            _run_until_interrupted(registry, port, open_browser, access)
        finally:
            registry.wikipedia.stop_all_fetches()


def _run_until_interrupted(registry: ModelRegistry, port: int | None, open_browser: bool, access: AccessPolicy) -> None:
    from kgner_demo.transfers import delete_expired_transfers
    from kgner_demo.user_sessions import UserSessions

    user_sessions = UserSessions() if access.public else None
    app = launch(registry, port, open_browser, access, user_sessions)
    try:
        print(f"kgner is running at {app.local_url}", flush=True)
        threading.Thread(target=_warm_up_fusion, args=[registry], daemon=True).start()
        while True:
            time.sleep(CLEANUP_INTERVAL_SECONDS)
            delete_expired_transfers()
            if user_sessions:
                user_sessions.delete_idle_sessions()
    finally:
        app.close(verbose=False)
        cancel_all_jobs()


def _validate_port(host: str, port: int | str | None) -> int | None:
    """Fail before any model is loaded."""
    if not port:
        return None
    try:
        socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError, ValueError) as error:
        raise InputError(
            f"{host}:{port} is taken or is not an address of this machine. Choose another with --port or --host."
        ) from error
    return int(port)


def _warm_up_fusion(registry: ModelRegistry) -> None:
    """The first use of fusion takes seconds of imports and indexing. An error is reported when a user selects it."""
    from kgner.knowledge.keywords import build_search_query

    with suppress(KgnerError):
        registry.get_tagger("general-fusion").prepare()
        build_search_query("预热分词")


def _render_head() -> str:
    """Inline every script and stylesheet of `STATIC_DIRECTORY`, and the strings that the scripts display."""
    from kgner.text.aligned import STYLESHEET_PATH

    shared_paths = [STATIC_DIRECTORY / name for name in SHARED_STYLESHEETS]
    page_paths = sorted(set(STATIC_DIRECTORY.glob("*.css")) - {*shared_paths, STATIC_DIRECTORY / "shell.css"})
    styles = "".join(path.read_text("utf-8") for path in (STYLESHEET_PATH, *shared_paths, *page_paths))
    strings = {language: get_interface_strings(language, "script_") for language in LANGUAGES}
    scripts = "".join(path.read_text("utf-8") for path in sorted(STATIC_DIRECTORY.glob("*.js")))
    prelude = f"window.kgner = {{ pages: {{}}, extensions: {{}}, strings: {json.dumps(strings)} }};"
    return f"<style>{styles}</style><script>{prelude}{scripts}</script>"


def launch(
    registry: ModelRegistry,
    port: int | None,
    open_browser: bool = False,
    access: AccessPolicy | None = None,
    user_sessions: UserSessions | None = None,
) -> Any:
    """Start the HTTP server in a thread and return the `gradio.Blocks`. A public `registry` needs `user_sessions`."""
    access = access or AccessPolicy(public=registry.public)
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    import gradio as gr
    import pyvis
    from starlette.middleware import Middleware
    from starlette.routing import Mount
    from starlette.staticfiles import StaticFiles

    from kgner_demo import pages
    from kgner_demo.api.gradio_endpoint import add_tag_endpoint
    from kgner_demo.api.routes import create_api_mount
    from kgner_demo.frame.dispatcher import PageDispatcher
    from kgner_demo.frame.http import create_page_route
    from kgner_demo.login import LoginPageMiddleware, LoginRateLimiter, SessionRevocationMiddleware, create_login_route
    from kgner_demo.pages.wikipedia_status import WikipediaStatusPage
    from kgner_demo.transfers import create_transfer_routes

    with gr.Blocks(title="kgner", analytics_enabled=False, fill_width=True) as app:
        pages.add_page_components(registry.limits, registry.public)
        add_tag_endpoint(app, registry)
    app.queue(max_size=256)

    rate_limiter = LoginRateLimiter()
    vis_directory = next((Path(pyvis.__file__).parent / "templates" / "lib").glob("vis-9.1*"))
    status_dispatcher = PageDispatcher(registry, {"wikipedia": WikipediaStatusPage}, access, user_sessions)
    routes = [  # these take precedence over Gradio's
        Mount("/kgner/vis", StaticFiles(directory=vis_directory)),
        create_page_route(PageDispatcher(registry, pages.PAGES, access, user_sessions)),
        create_page_route(status_dispatcher, "/kgner/status"),
        create_api_mount(registry, access, rate_limiter),
        *create_transfer_routes(access, registry.limits),
        *([create_login_route(access, rate_limiter)] if access.requires_login else []),
    ]
    middleware = [
        Middleware(RequestValidationMiddleware, access=access, limits=registry.limits),
        Middleware(SessionRevocationMiddleware, access=access),
        Middleware(LoginPageMiddleware, access=access),
    ]
    app.launch(
        server_name=access.host,
        # Enables Gradio's session checks. Only our login route may create a session.
        auth=(lambda username, password: False) if access.requires_login else None,
        max_threads=64,
        server_port=port,
        share=False,
        quiet=True,
        inbrowser=open_browser,
        prevent_thread_lock=True,
        theme=gr.themes.Base(
            primary_hue="violet", neutral_hue="zinc", font=FONTS, font_mono=("ui-monospace", "monospace")
        ),
        css_paths=[STATIC_DIRECTORY / "shell.css"],
        head=_render_head(),
        favicon_path=STATIC_DIRECTORY / "icon.svg",
        app_kwargs={"routes": routes, "middleware": middleware},
        footer_links=["api"],
        max_file_size=registry.limits.upload_bytes,
        run_history=False,
        ssr_mode=False,
        state_session_capacity=2000,
    )
    return app
