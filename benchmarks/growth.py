"""Measures the time and peak memory of the `kgner` process, on an input and on one ten times as large."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from itertools import cycle, islice
from pathlib import Path

from harness import describe_machine, load_news_sentences
from kgner.base.files import read_text, split_lines
from kgner.data import load_data
from kgner.data.catalog import get_catalog_entry
from kgner.data.formats.writers import WRITERS

# A child's peak RSS starts at its parent's RSS, so a small launcher process starts it.
LAUNCHER = """
import resource, subprocess, sys
print(subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_command(*arguments: str) -> str:
    start_time = time.perf_counter()
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "kgner", *arguments]
    exit_status, peak_kib = map(int, subprocess.check_output(command).split())
    return f"{time.perf_counter() - start_time:.1f} s, {peak_kib >> 10} MiB" + (" (refused)" if exit_status else "")


def main() -> None:
    tag_command, index_command = ["tag", "--model", "general-fast"], ["data", "index"]
    cases: dict[str, tuple[int, list[str], Callable[[int], Iterable[str]]]] = {
        "characters": (10_000, tag_command, lambda count: ["".join(sentences)[:count]]),
        "sentences": (200, tag_command, lambda count: sentences[:count]),
        "rows of BIO": (
            200_000,
            ["convert", "--to", "jsonl"],
            lambda count: islice(
                cycle(split_lines("".join(WRITERS["bio"](load_data("msra:test").docs, [])) + "\n")), count
            ),
        ),
        "records": (
            20_000,
            ["convert", "--to", "bio"],
            lambda count: islice(cycle(split_lines("".join(WRITERS["jsonl"](load_data("msra:test").docs, [])))), count),
        ),
        "triples": (
            500_000,
            [*index_command, "--graph"],
            lambda count: (f"{titles[row % len(titles)]}\t相关\t{rng.choice(titles)}" for row in range(count)),
        ),
        "passages": (
            50_000,
            [*index_command, "--search"],
            lambda count: (rng.choice(titles) + rng.choice(sentences)[:100] for _ in range(count)),
        ),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=cases)
    selected_case = parser.parse_args().only
    print(describe_machine())
    sentences, rng = load_news_sentences(), random.Random(0)
    titles = [title for path in get_catalog_entry("wiki-titles").fetch() for title in split_lines(read_text(path))]
    with tempfile.TemporaryDirectory() as directory:
        os.environ["KGNER_HOME"], path = directory, Path(directory) / "input.txt"
        for name, text in (("one sentence", "我在杭州\n"), ("a line of 30,000,000 characters", "山" * 30_000_000)):
            if selected_case is None:
                path.write_text(text, encoding="utf-8")
                print(name, measure_command(*tag_command, str(path)), sep="\t")
        for name, (base_count, command, generate_lines) in cases.items():
            for count in (base_count, 10 * base_count) if selected_case in (None, name) else ():
                with path.open("w", encoding="utf-8") as file:
                    file.writelines(f"{line}\n" for line in generate_lines(count))
                measurements = [
                    measure_command(*command, str(path)) for _ in range(2 if command[:2] == index_command else 1)
                ]
                print(f"{count:,} {name}", "; reopened: ".join(measurements), sep="\t", flush=True)


if __name__ == "__main__":
    main()
