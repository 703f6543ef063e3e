import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from kgner import Doc, Span

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
DOCS = [
    Doc(f"{person}{verb}{place}的{firm}", (Span(0, 2, "PER"), Span(3, 5, "LOC"), Span(6, 8, "ORG")))
    for person, verb, place, firm in product(["李明", "王芳"], "在去", ["杭州", "北京", "成都"], ["华为", "腾讯"])
] + [Doc("今天真热"), Doc("我在杭州", (Span(2, 4, "LOC"),))]


def triples(doc):
    return [(span.text, span.label) for span in doc.entities]


@contextmanager
def local_server(answer):
    """A server on loopback. `answer(request)` gives a body, or (status, body) or (status, body, headers)."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            params = json.loads(sent) if sent else dict(parse_qsl(url.query))
            requests.append(SimpleNamespace(method=self.command, path=url.path, params=params, headers=self.headers))
            reply = answer(requests[-1])
            status, body, headers, *_ = (*reply, {}) if isinstance(reply, tuple) else (200, reply, {})
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
    finally:
        server.shutdown()
        server.server_close()


def parse_markup(markup, **fields):
    """Build a document from a text such as 我在[杭州/LOC]."""
    text, spans = "", []
    for index, part in enumerate(re.split(r"\[(.*?/[\w.]+)\]", markup)):
        name, label = part.rsplit("/", 1) if index % 2 else (part, "")
        spans += [Span(len(text), len(text) + len(name), label)] if label else []
        text += name
    return Doc(text, tuple(spans), fields=fields)


def write_jsonl(path, docs):
    path.write_text("".join(json.dumps(doc.to_dict()) + "\n" for doc in docs))
    return path


def downloaded(page, control):
    """The file that a click on this control saves."""
    with page.expect_download() as download:
        control.click()
    return Path(download.value.path())
