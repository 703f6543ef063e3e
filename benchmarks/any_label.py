"""Scores label descriptions, term lists, unlabelled texts and 100 sentences on datasets that general-open never saw.

Each finished trial is stored in DIR, so a rerun resumes, and several processes may share the work.
Settings are chosen with `--split dev`, whose catalogue comes from the training split alone.
A covering catalogue also has nine in ten of the scored split's names. It is used in inference only.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean
from typing import Any

from filelock import FileLock, Timeout

import kgner
from kgner import Doc, Fact, Span
from kgner.analysis.breakdown import ErrorBreakdown
from kgner.analysis.error_fixes import derive_safe_facts
from kgner.analysis.prediction import Prediction
from kgner.draw.tables import format_markdown_table
from kgner.knowledge.graph import MAX_HEAD_LENGTH
from kgner.model.checkpoint import CARD_FILE
from kgner.tagging.model_tagger import ModelTagger
from kgner.training.settings import parse_setting
from term_catalogue import LABEL_DESCRIPTIONS, build_catalogue, build_glossary, write_term_list

NOISY_GRAPHS = {"youku": "screen-titles", "medical": "medical-kg"}
# Each row is a method and a term list.
ROWS = (
    "matching catalogue",
    "matching glossary",
    "names none",
    "names catalogue",
    "names glossary",
    "names shuffled:catalogue",
    "sentences catalogue",
    "sentences none",
    "unlabelled glossary",
    "sentences noisy",
    "fusion none",
    "sentences shuffled:catalogue",
    "unlabelled shuffled:glossary",
    "sentences shuffled:noisy",
)
PASSAGE_TEMPLATE = "我查了一下，{head}是{tail}中的一个。"  # not among the training templates


@dataclass(frozen=True)
class AnyLabelTrial:
    row: str
    dataset: str
    seed: int
    arguments: argparse.Namespace

    @property
    def directory(self) -> Path:
        row_name = self.row.replace(" ", "-").replace(":", "-")
        return self.arguments.output_directory / f"{self.dataset}-{row_name}-{self.seed}"

    @property
    def result_path(self) -> Path:
        return self.directory / "result.json"

    @property
    def method(self) -> str:
        return self.row.split()[0]

    @cached_property
    def train_sample(self) -> list[Doc]:
        """100 labelled sentences, then 1,000 unlabelled ones, then 1,000 for the glossary."""
        return random.Random(self.seed).sample(kgner.load_data(f"{self.dataset}:train").docs, 2100)

    @cached_property
    def graph(self) -> str:
        prefix, _, name = self.row.split()[1].rpartition(":")
        if name in ("catalogue", "glossary"):
            splits = ("train", "dev") if self.arguments.split == "test" else ("train",)
            is_catalogue = name == "catalogue"
            entries = (
                build_catalogue(self.dataset, splits) if is_catalogue else build_glossary(self.train_sample[1100:])
            )
            name = str(write_term_list(entries, self.directory / "list.jsonl"))
        return f"{prefix}:{NOISY_GRAPHS[self.dataset] if name == 'noisy' else name}".removeprefix(":")

    def create_tagger(self) -> Any:
        start, labels = self.arguments.start, LABEL_DESCRIPTIONS[self.dataset]
        settings, model_directory = dict(self.arguments.settings), self.directory / "model"
        if self.method == "matching":
            return kgner.load("dictionary", graph=self.graph)
        if self.method == "names":
            return kgner.load(start, labels=labels, graph=self.graph, **settings)
        if not (model_directory / CARD_FILE).exists():
            settings |= {"arch": "fusion"} if self.method == "fusion" else {"graph": self.graph}
            if self.method == "unlabelled":
                settings["unlabelled"] = [doc.text for doc in self.train_sample[100:1100]]
            docs = None if self.method == "unlabelled" else self.train_sample[:100]
            kgner.train(docs, model_directory, start=start, labels=labels, seed=self.seed, progress=False, **settings)
        return kgner.load(model_directory)

    def compute_metrics(self) -> dict[str, float]:
        gold, start_time = kgner.load_data(f"{self.dataset}:{self.arguments.split}").docs, time.process_time()
        if self.arguments.split == "dev":
            gold = random.Random(0).sample(gold, 300)
        tagger, texts = self.create_tagger(), [doc.text for doc in gold]
        metrics = {"CPU seconds": time.process_time() - start_time}
        predicted = tagger.tag_many(texts)
        score = kgner.score(gold, predicted)
        metrics |= {"F1": score.f1, "precision": score.precision, "recall": score.recall}
        if self.row.endswith(" catalogue"):
            entries = build_catalogue(self.dataset, ("train", self.arguments.split))
            path = write_term_list(entries, self.directory / "covering.jsonl")
            metrics["F1, covering catalogue"] = kgner.score(gold, tagger.using(graph=path).tag_many(texts)).f1
        if self.method in ("sentences", "fusion") and "shuffled" not in self.row:
            misses = list(find_missed_entities(gold, predicted))
            if self.method == "fusion":
                metrics["% fixed"] = self._measure_fix_rate(
                    misses, lambda fact: tagger.with_evidence(passages=[PASSAGE_TEMPLATE.format_map(fact._asdict())])
                )
            else:
                metrics["% fixed"] = self._measure_fix_rate(misses, lambda fact: tagger.with_evidence(facts=[fact]))
                metrics["% fixed by a global fact"] = self._measure_fix_rate(
                    misses, lambda fact: tagger.knowing([fact])
                )
        if self.row in ("sentences none", "sentences catalogue"):
            metrics |= self._score_with_derived_facts(tagger, gold, predicted)
        return metrics

    def _create_fact(self, span: Span) -> Fact:
        return Fact(span.text, "类别", LABEL_DESCRIPTIONS[self.dataset][span.label])

    def _measure_fix_rate(self, misses: list[tuple[Doc, Span]], add_evidence: Callable[[Fact], Any]) -> float:
        """Return the percentage of up to 100 `misses` that are found once the tagger has their correct fact."""
        sample = random.Random(0).sample(misses, min(len(misses), 100))
        return 100 * mean(span in add_evidence(self._create_fact(span)).tag(doc.text).entities for doc, span in sample)

    def _score_with_derived_facts(
        self, tagger: ModelTagger, gold: list[Doc], predicted: list[Doc]
    ) -> Iterator[tuple[str, float]]:
        """Yield F1 with facts for the misses in 300 sentences of dev, or of train when dev is the scored split."""
        is_test = self.arguments.split == "test"
        candidates = kgner.load_data(f"{self.dataset}:dev").docs if is_test else self.train_sample[100:]
        review_gold = random.Random(0).sample(candidates, 300)
        review_predicted = tagger.tag_many(doc.text for doc in review_gold)
        outcomes = ErrorBreakdown(review_gold, [Prediction(doc) for doc in review_predicted]).outcomes
        misses = find_missed_entities(review_gold, review_predicted)
        facts_by_metric = {
            "F1 with dev's facts, as Errors derives them": list(derive_safe_facts(review_gold, outcomes, tagger, {})),
            "F1 with dev's facts, unchecked": [self._create_fact(span) for _, span in misses],
        }
        for metric, facts in facts_by_metric.items():
            tagger_with_facts = tagger.knowing(facts)
            affected_texts = [
                doc.text
                for doc in predicted
                if list(tagger_with_facts.preprocess(doc.text)) != [window.input for window in doc.readings]
            ]
            updated_docs = dict(zip(affected_texts, tagger_with_facts.tag_many(affected_texts), strict=True))
            yield metric, kgner.score(gold, [updated_docs.get(doc.text, doc) for doc in predicted]).f1


def find_missed_entities(gold: list[Doc], predicted: list[Doc]) -> Iterator[tuple[Doc, Span]]:
    for gold_doc, predicted_doc in zip(gold, predicted, strict=True):
        for span in gold_doc.entities:
            if span not in predicted_doc.entities and len(span.text) <= MAX_HEAD_LENGTH:
                yield gold_doc, span


def generate_trials(arguments: argparse.Namespace) -> Iterator[AnyLabelTrial]:
    """A shuffled control has one seed, and so has a row that samples nothing."""
    for seed in range(arguments.draws):
        for row in arguments.rows or ROWS:
            is_deterministic = row.split()[0] in ("matching", "names") and "glossary" not in row
            if seed == 0 or not (is_deterministic or "shuffled" in row):
                for dataset in arguments.data or LABEL_DESCRIPTIONS:
                    if "noisy" not in row or dataset in NOISY_GRAPHS:
                        yield AnyLabelTrial(row, dataset, seed, arguments)


def format_report(arguments: argparse.Namespace) -> str:
    results: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for trial in generate_trials(arguments):
        if trial.result_path.exists():
            for metric, value in json.loads(trial.result_path.read_bytes()).items():
                results[metric, trial.row][trial.dataset].append(value)
    table = [["metric", "row", *LABEL_DESCRIPTIONS, "mean"]]
    for (metric, row), values in sorted(results.items(), key=lambda item: item[0][0]):
        cells = (
            f"{mean(values[dataset]):.1f} (n={len(values[dataset])})" if dataset in values else "–"
            for dataset in LABEL_DESCRIPTIONS
        )
        table.append([metric, row, *cells, f"{mean(map(mean, values.values())):.1f}"])
    return format_markdown_table(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path, metavar="DIR")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--draws", type=int, default=3, help="the number of seeds")
    parser.add_argument("--row", dest="rows", action="append", choices=ROWS)
    parser.add_argument("--data", action="append", choices=LABEL_DESCRIPTIONS)
    parser.add_argument("--from", dest="start", default="general-open")
    parser.add_argument("--set", dest="settings", type=parse_setting, action="append", default=[])
    parser.add_argument("--report", action="store_true", help="only print the finished trials")
    arguments = parser.parse_args()
    for trial in () if arguments.report else generate_trials(arguments):
        trial.directory.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(trial.directory / "lock", timeout=0):
                if not trial.result_path.exists():
                    trial.result_path.write_text(json.dumps(metrics := trial.compute_metrics()))
                    print(trial.directory.name, {name: round(value, 1) for name, value in metrics.items()}, flush=True)
        except Timeout:
            continue
    print(format_report(arguments))


if __name__ == "__main__":
    main()
