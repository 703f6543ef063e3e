"""Scores general-open from label descriptions alone: with no term list, with an unfiltered one, and with the filter.

Each sample is drawn with seed 0 from the sentences of at most 150 characters. The filter's rules were chosen with
`--split dev`. The simulated catalogues are below the filter's size threshold; their rows show what it would cost.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import kgner
from kgner import Doc, Fact, Span
from kgner.base.files import read_text, split_lines
from kgner.knowledge.graph import MAX_HEAD_LENGTH
from kgner.knowledge.sources import open_graph
from ordinary_text import WEIBO_LABEL_MAPPING
from term_catalogue import LABEL_DESCRIPTIONS, build_catalogue, write_term_list

GENERAL_LABELS = {"PER": "人名", "LOC": "地名", "ORG": "机构"}
LABELS = LABEL_DESCRIPTIONS | {
    "msra": GENERAL_LABELS,
    "weibo": GENERAL_LABELS,
    "agcner": {"CRO": "作物", "DIS": "病害", "PET": "害虫", "DRUG": "农药"},
}
# Agriculture_KnowledgeGraph's classes for animals, plants, chemicals and diseases.
AGRICULTURAL_TYPES = {"5": "害虫", "6": "作物", "7": "农药", "10": "病害"}
TERM_LISTS = {
    "youku": ("screen-titles", "catalogue"),
    "medical": ("medical-kg", "medical-kg terms", "catalogue"),
    "msra": ("gazetteers",),
    "weibo": ("gazetteers",),
    "agcner": ("agricultural terms",),
}


def sample_gold_docs(dataset: str, arguments: argparse.Namespace) -> list[Doc]:
    """Sample sentences, and keep the entities that have a label in `LABELS`."""
    data = arguments.agcner / f"{arguments.split}.txt" if dataset == "agcner" else f"{dataset}:{arguments.split}"
    docs = [doc for doc in kgner.load_data(data).docs if len(doc.text) <= 150]
    random.Random(0).shuffle(docs)
    labels = WEIBO_LABEL_MAPPING if dataset == "weibo" else {label: label for label in LABELS[dataset]}
    return [
        Doc(
            doc.text,
            tuple(Span(span.start, span.end, labels[span.label]) for span in doc.entities if span.label in labels),
        )
        for doc in docs[: arguments.sentences]
    ]


def read_agricultural_terms(path: Path) -> Iterator[Fact]:
    for line in split_lines(read_text(path)):
        term, _, class_id = line.strip().rpartition(" ")
        if class_id in AGRICULTURAL_TYPES and 0 < len(term) <= MAX_HEAD_LENGTH:
            yield Fact(term, "", AGRICULTURAL_TYPES[class_id])


def prepare_term_list(name: str, dataset: str, path: Path, arguments: argparse.Namespace) -> str | Path:
    """Return the name of a built-in graph, or write the term list to `path` and return that."""
    match name:
        case "catalogue":
            splits = ("train", "dev") if arguments.split == "test" else ("train",)
            return write_term_list(build_catalogue(dataset, splits), path)
        case "medical-kg terms":  # its triples as gazetteer entries, instead of asserted facts
            return write_term_list(open_graph("medical-kg").source, path)
        case "agricultural terms":
            return write_term_list(read_agricultural_terms(arguments.agcner / "predict_labels.txt"), path)
    return name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--sentences", type=int, default=250, help="of each dataset")
    parser.add_argument("--data", action="append", choices=TERM_LISTS)
    parser.add_argument(
        "--agcner",
        type=Path,
        metavar="DIR",
        help="has AgCNER's dev.txt and test.txt, and Agriculture_KnowledgeGraph's predict_labels.txt",
    )
    arguments = parser.parse_args()
    datasets = arguments.data or [dataset for dataset in TERM_LISTS if dataset != "agcner" or arguments.agcner]
    if "agcner" in datasets and not arguments.agcner:
        parser.error("--data agcner requires --agcner DIR")
    model = kgner.load("general-open")
    print("data\tentities\tlist\tterms\tfilter\tF1\tprecision\trecall\tspurious")
    for dataset in datasets:
        gold = sample_gold_docs(dataset, arguments)
        tagger = model.using(labels=LABELS[dataset]).with_cache({}, {})  # equal windows are encoded once
        for name in ("none", *TERM_LISTS[dataset]):
            with tempfile.TemporaryDirectory() as directory:
                graph = prepare_term_list(name, dataset, Path(directory) / "terms.jsonl", arguments)
                tagger = tagger.using(graph=graph)
            term_count = len(tagger.source.source.heads.trie) if tagger.source else 0
            for is_filtered in (False, True) if term_count else (False,):
                predicted = tagger.using(filter_min_terms=int(is_filtered)).tag_many(doc.text for doc in gold)
                score = kgner.score(gold, predicted)
                metrics = (f"{value:.1f}" for value in (score.f1, score.precision, score.recall))
                spurious_count = score.to_dict()["errors"]["spurious"]
                print(
                    dataset, score.gold, name, term_count, is_filtered, *metrics, spurious_count, sep="\t", flush=True
                )


if __name__ == "__main__":
    main()
