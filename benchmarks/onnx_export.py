"""Measures an ONNX export's agreement with kgner in fp32, its size and its throughput."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import kgner
from kgner.cli import main as run_command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="general-kgner")
    parser.add_argument("--data", default="msra:dev")
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--longest", type=int, default=200, help="characters in a sentence")
    parser.add_argument("--int8", action="store_true")
    arguments = parser.parse_args()
    texts = [doc.text for doc in kgner.load_data(arguments.data).docs if len(doc.text) <= arguments.longest]
    texts = texts[: arguments.sentences]
    with TemporaryDirectory() as directory:
        options = ["--int8"] if arguments.int8 else []
        if run_command(["export", "--model", arguments.model, "--to", "onnx", directory, *options]):
            sys.exit(1)
        size = sum(path.stat().st_size for path in Path(directory).glob("model.onnx*"))
        start_time = time.perf_counter()
        lines = subprocess.check_output(
            [sys.executable, Path(directory, "example.py")], input="\n".join(texts).encode()
        )
        seconds = time.perf_counter() - start_time
    exported_spans = [
        {(span["start"], span["end"], span["label"]) for span in json.loads(line)["entities"]}
        for line in lines.splitlines()
    ]
    docs = kgner.load(arguments.model, precision="fp32", consistent=False).tag_many(texts)
    expected_spans = [{(span.start, span.end, span.label) for span in doc.entities} for doc in docs]
    match_count = sum(expected == actual for expected, actual in zip(expected_spans, exported_spans, strict=True))
    print(
        f"{match_count:,} of {len(texts):,} sentences have the same entities ({sum(map(len, expected_spans)):,} in all)"
    )
    print(f"{size / 1e6:.0f} MB; the example tags {sum(map(len, texts)) / seconds:,.0f} characters a second")


if __name__ == "__main__":
    main()
