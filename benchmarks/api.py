"""32 clients send single sentences to `POST /api/v1/tag` on loopback, against `tag_many` on the same sentences."""

import argparse
import asyncio
import json
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import psutil

import kgner
from harness import describe_machine, format_latencies, get_span_tuples, load_news_sentences, run_app

CLIENT_COUNT = 32


async def send_requests(port: int, model: str, texts: list[str]) -> tuple[dict[str, Any], list[float]]:
    """Return each text's record and the latencies in ms. Raw sockets keep the clients' CPU use low."""
    records, latencies = {}, []

    async def run_client(remaining_texts: Iterator[str]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for text in remaining_texts:
            body, send_time = json.dumps({"texts": [text], "model": model}).encode(), time.perf_counter()
            writer.write(
                b"POST /api/v1/tag HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n" % len(body) + body
            )
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            content_length = int(headers.partition(b"content-length:")[2].split()[0])
            (records[text],) = json.loads(await reader.readexactly(content_length))["results"]
            latencies.append(1000 * (time.perf_counter() - send_time))
        writer.close()

    remaining_texts = iter(texts)
    await asyncio.gather(*(run_client(remaining_texts) for _ in range(CLIENT_COUNT)))
    return records, latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="general-kgner")
    parser.add_argument("--sentences", type=int, default=1000, help="in each round; no round repeats one")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print(describe_machine())
    sentences, tagger, sentence_count = load_news_sentences(), kgner.load(arguments.model), arguments.sentences
    with run_app() as (url, pid):
        port, server = urlsplit(url).port or 80, psutil.Process(pid)
        tagger.tag_many(sentences[-100:])
        asyncio.run(send_requests(port, arguments.model, sentences[-100:]))
        while server.cpu_percent(1) > 5:  # the app is preloading its other models
            pass
        for round_index in range(arguments.rounds):
            texts = sentences[round_index * sentence_count : (round_index + 1) * sentence_count]
            start_time, start_cpu = time.perf_counter(), time.process_time()
            docs = tagger.tag_many(texts)
            direct_seconds, direct_cpu = time.perf_counter() - start_time, time.process_time() - start_cpu
            start_time, start_cpu = time.perf_counter(), sum(server.cpu_times()[:2])
            records, latencies = asyncio.run(send_requests(port, arguments.model, texts))
            api_seconds, api_cpu = time.perf_counter() - start_time, sum(server.cpu_times()[:2]) - start_cpu
            equal_count = sum(get_span_tuples(doc.to_dict()) == get_span_tuples(records[doc.text]) for doc in docs)
            print(
                f"tag_many {sentence_count / direct_seconds:.0f}/s, API {sentence_count / api_seconds:.0f}/s: "
                f"{direct_seconds / api_seconds:.0%} "
                f"({direct_cpu / api_cpu:.0%} by CPU time); {format_latencies(latencies)}; "
                f"{server.memory_info().rss >> 20} MiB; {equal_count} of {sentence_count} equal",
                flush=True,
            )


if __name__ == "__main__":
    main()
