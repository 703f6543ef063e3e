"""Times each feature through Python, the command line and HTTP, on a small input and a large one.

benchmarks/pages.py times the browser. A model's first row is its warm-up.
Over HTTP a model uses its default graph instead of the term list.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import httpx

import kgner
from harness import describe_machine, load_news_sentences, run_app, time_call
from kgner import Doc
from kgner.data.formats.tables import to_csv
from kgner.data.formats.writers import WRITERS
from kgner.knowledge.sources import open_graph

LABELS = "影视作品,人名,地名,机构"


def format_duration(function: Callable[[], object]) -> str:
    return f"{time_call(function):.2f}"


def create_command(*arguments: object) -> Callable[[], object]:
    return partial(
        subprocess.run, [sys.executable, "-m", "kgner", *map(str, arguments)], capture_output=True, check=True
    )


def benchmark_tagging(directory: Path, client: httpx.Client) -> None:
    sentences = iter(random.Random(1).sample(load_news_sentences(), 2000))
    for model, labels in (("general-kgner", None), ("general-open", LABELS), ("dictionary", "影视作品")):
        settings = {"labels": labels, "graph": str(directory / "terms.csv")} if labels else {}
        tagger, options = kgner.load(model, **settings), [f"--{name}={value}" for name, value in settings.items()]
        for count, explain in ((1, False), (1, False), (300, False), (100, True)):
            texts = list(islice(sentences, count))
            (directory / "texts.txt").write_text("\n".join(texts), encoding="utf-8")
            body = {"texts": texts, "model": model, "explain": explain} | (
                {"labels": labels.split(",")} if labels else {}
            )

            def tag_in_python(texts: list[str] = texts, explain: bool = explain, tagger: kgner.Tagger = tagger) -> None:
                docs = tagger.tag_many(texts)
                list(tagger.explain_many(docs if explain else []))

            runners = (
                tag_in_python,
                create_command("tag", "--model", model, *options, *["--explain"] * explain, directory / "texts.txt"),
                lambda body=body: client.post("api/v1/tag", json=body).raise_for_status(),
            )
            print(
                f"{model}, {count} sentences{', explained' * explain}",
                *map(format_duration, runners),
                sep="\t",
                flush=True,
            )


def benchmark_files(directory: Path) -> None:
    gold = kgner.load_data("msra:test").docs
    for count in (100, 50_000):
        docs = [Doc(f"{doc.text}{index}", doc.entities) for index, doc in enumerate(islice(cycle(gold), count))]
        perturbed_docs = [Doc(doc.text, doc.entities[index % 7 == 0 :]) for index, doc in enumerate(docs)]
        first_path, second_path, bio_path, table_path = (
            directory / name for name in ("a.jsonl", "b.jsonl", "a.bio", "texts.csv")
        )
        for path, format_name, file_docs in (
            (first_path, "jsonl", docs),
            (second_path, "jsonl", perturbed_docs),
            (bio_path, "bio", docs),
        ):
            path.write_text("".join(WRITERS[format_name](file_docs, [])), encoding="utf-8")
        table_path.write_text(
            to_csv([["id", "text"], *([str(index), doc.text] for index, doc in enumerate(docs))]), encoding="utf-8"
        )
        cases = {
            "read JSON Lines": (
                partial(kgner.load_data, first_path),
                create_command("convert", "--to", "bio", first_path),
            ),
            "read BIO": (partial(kgner.load_data, bio_path), create_command("convert", "--to", "jsonl", bio_path)),
            "read a table": (
                partial(kgner.load_data, table_path, allow_unlabelled=True),
                create_command("tag", "--model", "dictionary", table_path),
            ),
            "compare": (
                lambda paths=(first_path, second_path): kgner.compare(*paths, data=paths[0]).to_dict(),
                create_command("compare", first_path, second_path, "--data", first_path),
            ),
            "compare without gold": (None, create_command("compare", first_path, second_path, "--data", table_path)),
            "entity table": (None, create_command("entities", first_path)),
            "agreement": (None, create_command("agree", first_path, second_path)),
        }
        for name, runners in cases.items():
            print(
                f"{name}, {count:,} sentences",
                *(format_duration(runner) if runner else "–" for runner in runners),
                sep="\t",
                flush=True,
            )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(describe_machine(), "Python", "command", "HTTP", sep="\t")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        titles = [[fact.head, "影视作品"] for fact in open_graph("screen-titles").source]
        (directory / "terms.csv").write_text(to_csv([["word", "type"], *titles]), encoding="utf-8")
        with run_app() as (url, _), httpx.Client(base_url=url, timeout=None, trust_env=False) as client:
            benchmark_tagging(directory, client)
        benchmark_files(directory)


if __name__ == "__main__":
    main()
