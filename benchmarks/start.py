"""Times the first output of `kgner tag` against importing BertModel, and measures each model's memory in the app."""

import argparse
import subprocess
import sys
import time
from statistics import median

import httpx
import psutil

from harness import describe_machine, load_news_sentences, run_app
from kgner.model.checkpoint import list_shipped_models

COMMANDS = {
    "kgner tag": ["-m", "kgner", "tag"],
    "importing BertModel": ["-c", "from transformers import BertModel; print(flush=True)"],
}


def time_first_output(arguments: list[str]) -> float:
    start_time = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdin.write("李明在杭州工作\n".encode())
        process.stdin.close()
        process.stdout.readline()
        return time.perf_counter() - start_time


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(describe_machine())
    rounds = [[time_first_output(arguments) for arguments in COMMANDS.values()] for _ in range(6)][1:]
    for name, durations in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {median(durations):.2f} s")
    texts = load_news_sentences()[:20]
    with run_app() as (url, pid), httpx.Client(base_url=url, timeout=None, trust_env=False) as client:
        server = psutil.Process(pid)
        while server.cpu_percent(1) > 5:  # the app is preloading the models of its examples
            pass
        print(f"The app: {server.memory_info().rss >> 20} MiB")
        for model in list_shipped_models():
            initial_rss = server.memory_info().rss
            client.post("api/v1/tag", json={"texts": texts, "model": model}).raise_for_status()
            print(f"{model}: {(server.memory_info().rss - initial_rss) >> 20:+} MiB", flush=True)


if __name__ == "__main__":
    main()
