"""An HTTP client for the app, and an app on loopback to point it at."""

import json
import time
from contextlib import contextmanager

import httpx

from helpers import DOCS
from kgner_demo.server import launch

LABELLED_JSONL = "".join(json.dumps(doc.to_dict()) + "\n" for doc in DOCS)


class AppClient:
    def __init__(self, url, session_key=None):
        self.http, self.session_key = httpx.Client(base_url=url, timeout=120), session_key

    def log_in(self, username, password):
        return self.http.post("login", data={"username": username, "password": password}).status_code

    def call_page(self, page, action="", state=None, **arguments):
        """The argument `path` is sent as both `file` and `files`."""
        arguments |= {"file": arguments["path"], "files": [arguments["path"]]} if "path" in arguments else {}
        body = {"page": page, "action": action, "state": state or {}, "given": arguments, "visitor": self.session_key}
        return self.http.post("kgner/call", json=body).raise_for_status().json()

    def post_file(self, file_name, content):
        return self.http.post("gradio_api/upload", files={"files": (file_name, content.encode())})

    def upload_file(self, file_name, content):
        return self.post_file(file_name, content).raise_for_status().json()[0]

    def download_file(self, path):
        return self.http.get(f"gradio_api/file={path}")


@contextmanager
def run_app(registry, access, user_sessions=None):
    app = launch(registry, None, access=access, user_sessions=user_sessions)
    try:
        yield app.local_url
    finally:
        app.close()


def wait_until(condition, timeout=300):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)
