"""32 clients call `/tag` on loopback, mixing models and lengths, while one more sends 50,000 characters."""

import argparse
import json
import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from threading import Thread
from typing import Any

import httpx
import psutil

import kgner
from harness import describe_machine, format_latencies, get_span_tuples, load_news_sentences, run_app

MODELS = ("general-bert", "general-kgner", "general-fusion", "general-fast")


def call_tag_endpoint(client: httpx.Client, text: str, model: str) -> Any:
    """Return the JSON record, or the error message."""
    response = client.post("gradio_api/call/tag", json={"data": [text, model]})
    if response.is_error:
        return response.text
    *_, event, data = client.get(f"gradio_api/call/tag/{response.json()['event_id']}").text.strip().split("\n")
    return json.loads(data.removeprefix("data: "))[0] if event == "event: complete" else data


def get_text_and_spans(record: dict[str, Any]) -> tuple[str, list[tuple[int, int, str]]]:
    return record["text"], get_span_tuples(record)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300)
    seconds = parser.parse_args().seconds
    print(describe_machine())
    sentences = load_news_sentences()
    texts = [*sentences[:60], "".join(sentences[60:70]), "".join(sentences[70:90])]
    expected = {
        (doc.text, model): get_text_and_spans(doc.to_dict())
        for model in MODELS
        for doc in kgner.load(model).tag_many(texts)
    }
    outcomes: Counter[str] = Counter()
    latencies = defaultdict(list)
    with run_app() as (url, pid), httpx.Client(base_url=url, timeout=None, trust_env=False) as client:
        for model in MODELS:
            call_tag_endpoint(client, texts[0], model)
        start_time = time.monotonic()

        def run_client(seed: int) -> None:
            rng = random.Random(seed)
            while (send_time := time.monotonic()) < start_time + seconds:
                text, model = rng.choice(list(expected))
                record = call_tag_endpoint(client, text, model)
                is_error = isinstance(record, str)
                outcomes[record if is_error else f"correct: {get_text_and_spans(record) == expected[text, model]}"] += 1
                if len(text) <= 120:
                    phase = "during the long request" if long_request.is_alive() else "otherwise"
                    latencies[phase].append(time.monotonic() - send_time)

        long_request = Thread(
            target=lambda: outcomes.update([f"long: {type(call_tag_endpoint(client, long_text, MODELS[1])).__name__}"])
        )
        long_text = "".join(sentences[100:])[:50_000]
        with ThreadPoolExecutor(32) as pool:
            client_results = pool.map(run_client, range(32))
            for interval in range(5):
                time.sleep(seconds / 5)
                print(
                    f"{time.monotonic() - start_time:.0f} s: {psutil.Process(pid).memory_info().rss >> 20} MiB",
                    flush=True,
                )
                if interval == 2:
                    long_request.start()
            list(client_results)
        long_request.join()
    print(dict(outcomes))
    for name, durations in latencies.items():
        print(f"A sentence, {name}:", format_latencies([1000 * duration for duration in durations]))


if __name__ == "__main__":
    main()
