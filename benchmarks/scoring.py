"""Times `kgner eval --predictions` and nervaluate, each as a whole process, on ten copies of MSRA's test split."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kgner
from harness import describe_machine
from kgner.data.formats.writers import WRITERS

NERVALUATE = """
import json, sys
from nervaluate import Evaluator
def read_entities(path):
    return [[{"label": e["label"], "start": e["start"], "end": e["end"] - 1} for e in json.loads(line)["entities"]]
            for line in open(path, encoding="utf-8")]
result = Evaluator(*map(read_entities, sys.argv[1:]), tags=["PER", "ORG", "LOC"], loader="dict").evaluate()
print(json.dumps({"f1": 100 * result["overall"]["strict"].f1}))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("predictions", help="a model's output for msra:test")
    sources = ("msra:test", parser.parse_args().predictions)
    print(describe_machine())
    with tempfile.TemporaryDirectory() as directory:
        gold, predicted = (str(Path(directory) / name) for name in ("gold.jsonl", "predicted.jsonl"))
        for path, data in zip((gold, predicted), sources, strict=True):
            Path(path).write_text("".join(WRITERS["jsonl"](kgner.load_data(data).docs, [])) * 10, encoding="utf-8")
        commands = {
            "kgner": ["-m", "kgner", "eval", "--predictions", predicted, gold, "--json"],
            "nervaluate": ["-c", NERVALUATE, gold, predicted],
        }
        for name, arguments in [*commands.items()] * 2:
            start_time = time.perf_counter()
            f1 = json.loads(subprocess.check_output([sys.executable, *arguments]))["f1"]
            print(f"{name}: {time.perf_counter() - start_time:.2f} s, F1 {f1:.2f}")


if __name__ == "__main__":
    main()
