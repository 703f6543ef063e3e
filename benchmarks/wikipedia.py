"""Measures what Wikipedia adds to the models, beside no knowledge and beside shuffled knowledge.

Each finished cell is stored in OUTPUT, so the same command resumes, and several processes may share the directory.
"""

import argparse
import json
import random
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean, stdev
from typing import NamedTuple

from filelock import FileLock, Timeout

import kgner
from kgner import Doc
from kgner.base.paths import get_bundled_directory
from kgner.draw.tables import format_markdown_table
from kgner.knowledge.wikipedia import open_wikipedia_index
from kgner.knowledge.wikipedia.entity_types import load_entity_types
from kgner.model.checkpoint import CARD_FILE, Checkpoint
from kgner.text.labels import map_doc_labels
from term_catalogue import LABEL_DESCRIPTIONS

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
from wiki_corpora import COARSE_LABELS, MULTICONER_LABELS

TASKS = ("multiconer2", "youku-100", "youku-names", "everyday", "msra", "weibo")
TRAINED_TASKS = ("multiconer2", "youku-100")
SOURCES = ("zhwiki", "none", "shuffled:zhwiki")
WEIBO_MAPPING = {"PER.NAM": "PER", "ORG.NAM": "ORG", "LOC.NAM": "LOC", "GPE.NAM": "LOC"}
WEIBO_MAPPING |= {label.replace("NAM", "NOM"): "" for label in WEIBO_MAPPING}


class Cell(NamedTuple):
    task: str
    model: str  # for multiconer2 an architecture, and otherwise a checkpoint
    source: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.task}_{Path(self.model).name}_{self.source.replace(':', '-')}_{self.seed}"


def list_cells(arguments: argparse.Namespace) -> Iterator[Cell]:
    for seed in range(arguments.seeds):
        for task in arguments.tasks or TASKS:
            models = ("fusion", "kgner") if task == "multiconer2" else arguments.models or ("wiki-kgner",)
            for model, source in ((model, source) for model in models for source in arguments.sources or SOURCES):
                # Without evidence both architectures are plain BERT.
                if (seed == 0 or task in TRAINED_TASKS) and (model, source) != ("fusion", "none"):
                    yield Cell(task, model, source, seed)


def load_tagger(cell: Cell, directory: Path, precision: str) -> kgner.Tagger:
    arch = cell.model if cell.task == "multiconer2" else Checkpoint.open(cell.model).config.arch
    settings = {"graph" if arch == "kgner" else "search": cell.source}
    if cell.task not in TRAINED_TASKS:
        labels = LABEL_DESCRIPTIONS["youku"] if cell.task == "youku-names" else None
        return kgner.load(cell.model, labels=labels, precision=precision, **settings)
    if cell.task == "multiconer2":
        docs, labels = "multiconer2:train", {label: words.split()[1] for label, words in MULTICONER_LABELS.items()}
        settings |= {"start": "general-open", "arch": arch, "dev": "multiconer2:dev", "listen": 0.0}
        settings |= {"epochs": 4, "batch_size": 32, "lr": 1e-3, "named_lr": 1e-3}
    else:
        docs, labels = (
            random.Random(cell.seed).sample(kgner.load_data("youku:train").docs, 100),
            LABEL_DESCRIPTIONS["youku"],
        )
        settings |= {"start": cell.model}
    if not (directory / CARD_FILE).exists():
        kgner.train(docs, directory, labels=labels, seed=cell.seed, progress=False, **settings)
    return kgner.load(directory, precision=precision)


def measure_split(cell: Cell, tagger: kgner.Tagger, split: str, sample_size: int | None) -> dict[str, float]:
    data_name = cell.task.partition("-")[0]
    spec = (
        get_bundled_directory("examples") / "everyday" / f"{split}.jsonl"
        if data_name == "everyday"
        else f"{data_name}:{split}"
    )
    gold = [map_doc_labels(doc, WEIBO_MAPPING) for doc in kgner.load_data(spec).docs]
    if sample_size and sample_size < len(gold):
        gold = random.Random(0).sample(gold, sample_size)
    predicted = tagger.tag_many(doc.text for doc in gold)
    if data_name in ("msra", "weibo"):
        predicted = [map_doc_labels(doc, {"WORK": "", "PRODUCT": ""}) for doc in predicted]
    metrics = {"F1": kgner.score(gold, predicted).f1} | measure_recall_by_coverage(gold, predicted)
    if data_name == "everyday":
        literal_docs = [doc for gold_doc, doc in zip(gold, predicted, strict=True) if not gold_doc.entities]
        metrics["literal uses left alone"] = 100 * mean(not doc.entities for doc in literal_docs)
    return metrics


def measure_recall_by_coverage(gold: Sequence[Doc], predicted: Sequence[Doc]) -> dict[str, float]:
    """A name has an article if it has a sense in the index, which for a default label must be of its category."""
    index, hits = open_wikipedia_index("zhwiki"), defaultdict(list)
    label_by_type = {entity_type.name: COARSE_LABELS.get(entity_type.category) for entity_type in load_entity_types()}
    label_by_type |= {"食物": "PRODUCT", "饮料": "PRODUCT"}
    for gold_doc, doc in zip(gold, predicted, strict=True):
        for span in gold_doc.entities:
            labels = {label_by_type[sense.type_name] for sense in index.find_senses(span.text)}
            has_article = span.label in labels if span.label in COARSE_LABELS.values() else bool(labels)
            hits["with an article" if has_article else "without an article"].append(span in doc.entities)
    recalls = {f"recall {coverage}": 100 * mean(values) for coverage, values in hits.items()}
    return recalls | {f"names {coverage}": len(values) for coverage, values in hits.items()}


def get_result_path(cell: Cell, arguments: argparse.Namespace) -> Path:
    return arguments.output / cell.name / f"{arguments.split}-{arguments.sample or 'all'}-{arguments.precision}.json"


def render_report(arguments: argparse.Namespace) -> str:
    values: dict[tuple[str, str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for cell in list_cells(arguments):
        if (path := get_result_path(cell, arguments)).exists():
            for metric, value in json.loads(path.read_bytes()).items():
                values[cell.task, Path(cell.model).name, metric][cell.source].append(value)

    def format_values(seeds: list[float]) -> str:
        return f"{mean(seeds):.1f} ± {stdev(seeds):.1f} (n={len(seeds)})" if len(seeds) > 1 else f"{seeds[0]:.1f}"

    rows = [[*key, *(format_values(row[s]) if s in row else "–" for s in SOURCES)] for key, row in values.items()]
    return format_markdown_table([["task", "model", "metric", *SOURCES], *rows])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--task", dest="tasks", action="append", choices=TASKS)
    parser.add_argument("--model", dest="models", action="append")
    parser.add_argument("--source", dest="sources", action="append", choices=SOURCES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--sample", type=int, help="score a random sample of this many sentences")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--report", action="store_true", help="only print what is finished")
    arguments = parser.parse_args(argv)
    for cell in () if arguments.report else list_cells(arguments):
        directory = arguments.output / cell.name
        directory.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(directory / "lock", timeout=0):
                if not (path := get_result_path(cell, arguments)).exists():
                    tagger = load_tagger(cell, directory / "model", arguments.precision)
                    path.write_text(json.dumps(measure_split(cell, tagger, arguments.split, arguments.sample)))
        except Timeout:
            continue
    print(render_report(arguments))


if __name__ == "__main__":
    main()
