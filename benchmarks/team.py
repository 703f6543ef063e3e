"""Ten annotators label one large project at once, over HTTP; then the server is killed under them.

The time is the worst case for the next sentence: the edit is saved, the queue topped up and the sentence read, one
after another. The editor reads ahead, and so shows it sooner. Each annotator's page is also redrawn after each edit.
"""

import argparse
import os
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import httpx
import psutil

from harness import describe_machine, format_latencies, load_news_sentences, run_app
from kgner import Doc, Fact
from kgner.annotation import facts, labels, team
from kgner.annotation.accounts import AccountStore
from kgner.annotation.importing import import_dataset
from kgner.annotation.project import Project
from kgner.data.catalog import get_catalog_entry
from kgner.data.formats import Dataset, Entry

PASSWORD = "a benchmark's password"


def create_large_project(home: Path, size: int, model: str) -> Project:
    sentences = load_news_sentences()
    texts = (f"{sentences[n % len(sentences)]}{n // len(sentences) or ''}" for n in range(size))
    project = Project.create(home / "projects" / "large.sqlite", "large")
    start_time = time.process_time()
    import_dataset(project, Dataset("news", entries=[Entry(Doc(text), False) for text in texts]))
    print(f"Import of {size:,} sentences: {time.process_time() - start_time:.1f} s of processor time")
    labels.add_labels(project, ["PER"])
    facts.add_terms(project, (Fact(text[2:5], "", "PER") for text in sentences))
    team.set_overlap(project, 20)
    project.set_setting("model", model)
    project.set_setting("learns", "0")
    return project


def run_annotator(http: httpx.Client, project: Project, pause: float) -> tuple[list[float], list[int]]:
    """Annotate until the server exits. Return the latencies in milliseconds, and the ids of the confirmed sentences."""
    address = {"key": "large", "id": project.get_setting("id"), "mine": True}

    def call_action(action: str, **parameters: Any) -> Any:
        body = {"page": "annotate", "action": action, "given": parameters | {"where": address}, "bare": bool(action)}
        reply = http.post("kgner/call", json=body).json()
        assert "problem" not in reply, reply["problem"]
        return reply.get("result")

    def fetch_next_sentence() -> dict[str, Any]:
        return call_action("sentences", ids=[int(call_action("queue").partition(",")[0])])[0]

    latencies, confirmed = [], []
    with suppress(httpx.TransportError):
        sentence = fetch_next_sentence()
        while True:
            call_action("suggest", ids=[sentence["id"]])
            time.sleep(random.uniform(0, 2 * pause))
            after = sentence["answer"] | {
                "status": "done",
                "spans": [{"start": 0, "end": 2, "label": 1, "origin": "made"}],
            }
            start_time = time.perf_counter()
            call_action(
                "save",
                id=sentence["id"],
                text=sentence["text"],
                before=sentence["answer"],
                after=after,
                edit=uuid4().hex,
            )
            confirmed.append(sentence["id"])
            sentence = fetch_next_sentence()
            latencies.append(1000 * (time.perf_counter() - start_time))
            call_action("")
    return latencies, confirmed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--pause", type=float, default=2, help="mean seconds that an annotator takes for a sentence")
    parser.add_argument("--model", default="dictionary", help="the pre-labeller")
    arguments = parser.parse_args()
    print(describe_machine())
    names = [f"annotator-{number}" for number in range(10)]
    with tempfile.TemporaryDirectory() as home:
        project = create_large_project(Path(home), arguments.sentences, arguments.model)
        os.environ |= {"KGNER_MIRROR": str(get_catalog_entry("msra").directory.parent), "KGNER_HOME": home}
        for name in names:
            AccountStore().add_account(name, "annotator", PASSWORD)
        with run_app() as (url, pid), ThreadPoolExecutor(len(names)) as pool:
            server, clients = psutil.Process(pid), [httpx.Client(base_url=url, timeout=120) for _ in names]
            for name, http in zip(names, clients, strict=True):
                http.post("login", data={"username": name, "password": PASSWORD}).raise_for_status()
            while server.cpu_percent(1) > 5:  # it warms its models up after the start
                pass
            idle_cpu_seconds = sum(server.cpu_times()[:2])
            futures = [pool.submit(run_annotator, http, project, arguments.pause) for http in clients]
            time.sleep(arguments.seconds)
            cpu_seconds = sum(server.cpu_times()[:2]) - idle_cpu_seconds
            server.kill()
            results = [item.result() for item in futures]
        print("Next sentence:", format_latencies([item for latencies, _ in results for item in latencies]))
        stored = [
            sentence.annotation.status == "done" and bool(sentence.annotation.spans)
            for name, (_, confirmed) in zip(names, results, strict=True)
            for sentence in Project(project.path, name).get_sentences(confirmed)
        ]
        print(f"The server's processor time for each sentence: {1000 * cpu_seconds / len(stored):.0f} ms")
        print(f"Edits confirmed before the kill: {len(stored):,}; lost: {stored.count(False)}")


if __name__ == "__main__":
    main()
