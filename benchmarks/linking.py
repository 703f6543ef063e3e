"""Entity linking to zhwiki on the mentions of examples/linking: scores beside two baselines, fitting, and speed."""

import argparse
import json
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from kgner import Doc, Span
from kgner.analysis.cooccurrence import CooccurrenceGraph
from kgner.analysis.entities import EntityTable
from kgner.analysis.entities_export import render_graphml, render_neo4j_files
from kgner.analysis.entities_report import render_entity_report
from kgner.base.files import read_text, split_lines
from kgner.base.paths import get_bundled_directory
from kgner.data.catalog import get_catalog_entry
from kgner.linking.features import LinkFeatures
from kgner.linking.lexicon import compute_article_compatibility
from kgner.linking.linker import EntityLinker
from kgner.linking.loading import open_linker
from kgner.text.normalization import normalize_text

EXAMPLES_DIRECTORY = get_bundled_directory("examples") / "linking"
L2_PENALTY = 0.3
MIN_BASELINE_COMPATIBILITY = 0.2


class LabelledMention(NamedTuple):
    doc: Doc
    span: Span
    titles: frozenset[str]  # normalized; empty if the mention has no article


def parse_titles(cell: str) -> frozenset[str]:
    return frozenset() if cell == "-" else frozenset(map(normalize_text, cell.split("|")))


def read_written_mentions(split: str) -> Iterator[LabelledMention]:
    for line in split_lines(read_text(EXAMPLES_DIRECTORY / f"written-{split}.tsv"))[1:]:
        label, titles, text = line.split("\t")
        span = Span(text.index("【"), text.index("】") - 1, label)
        doc = Doc(text.replace("【", "").replace("】", ""), (span,))
        yield LabelledMention(doc, doc.entities[0], parse_titles(titles))


def read_news_mentions(split: str) -> Iterator[LabelledMention]:
    lines_by_file = {path.name: split_lines(read_text(path)) for path in get_catalog_entry("news").fetch()}
    for record in map(json.loads, split_lines(read_text(EXAMPLES_DIRECTORY / f"news-{split}.jsonl"))):
        text = lines_by_file[record["file"]][record["line"] - 1]
        doc = Doc(text, tuple(Span(*entity[:3]) for entity in record["entities"]))
        for span, entity in zip(doc.entities, record["entities"], strict=True):
            yield from (LabelledMention(doc, span, parse_titles(titles)) for titles in entity[3:])


def fit_weights(linker: EntityLinker, mentions: Sequence[LabelledMention]) -> LinkFeatures:
    """Maximize the penalized likelihood of the labelled articles. Row 0 of each matrix stands for no link."""
    samples = []
    for mention in mentions:
        entries, features, _ = linker.extract_features(mention.doc, mention.span)
        is_gold = [normalize_text(entry.name) in mention.titles for entry in entries]
        samples.append((np.array([LinkFeatures(), *features], float), np.array([not any(is_gold), *is_gold])))

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = L2_PENALTY / 2 * weights @ weights, L2_PENALTY * weights
        for matrix, is_gold in samples:
            for sign, rows in ((1, matrix), (-1, matrix[is_gold])):
                log_total = logsumexp(logits := rows @ weights)
                loss += sign * log_total
                gradient += sign * np.exp(logits - log_total) @ rows
        return loss, gradient

    result = minimize(compute_loss, np.zeros(len(LinkFeatures._fields)), jac=True, method="L-BFGS-B", tol=1e-5)
    return LinkFeatures(*result.x.round(2).tolist())


def print_scores(linker: EntityLinker, name: str, mentions: Sequence[LabelledMention], show_errors: bool) -> None:
    def list_senses(mention: LabelledMention) -> list:
        return [entry for entry, _ in linker.knowledge_bases[0].find_candidates(normalize_text(mention.span.text))]

    def predict_link(mention: LabelledMention) -> str | None:
        entities = linker.link_document(mention.doc, add_mentions=False).entities
        return (link := entities[entities.index(mention.span)].link) and link.name

    def predict_prominent(mention: LabelledMention) -> str | None:
        return next((entry.name for entry in list_senses(mention)), None)

    def predict_prominent_of_label(mention: LabelledMention) -> str | None:
        for entry in list_senses(mention):
            if compute_article_compatibility(mention.span.label, entry.types) >= MIN_BASELINE_COMPATIBILITY:
                return entry.name
        return None

    systems: dict[str, Callable[[LabelledMention], str | None]] = {
        "most prominent sense": predict_prominent,
        "most prominent sense of the label": predict_prominent_of_label,
        "linker": predict_link,
    }
    is_ambiguous = np.array([len(list_senses(mention)) > 1 for mention in mentions])
    has_article = np.array([bool(mention.titles) for mention in mentions])
    print(
        f"{name}: {len(mentions)} mentions, {is_ambiguous.sum()} ambiguous, {(~has_article).sum()} without an article"
    )
    for system, predict in systems.items():
        titles = list(map(predict, mentions))
        pairs = list(zip(mentions, titles, strict=True))
        is_correct = np.array(
            [normalize_text(title) in item.titles if title else not item.titles for item, title in pairs]
        )
        is_linked = np.array([title is not None for title in titles])
        subsets = {"accuracy": ..., "ambiguous": is_ambiguous, "precision": is_linked, "recall": has_article}
        print(
            f"  {system:35}", "  ".join(f"{key} {100 * is_correct[rows].mean():.1f}" for key, rows in subsets.items())
        )
    for index in np.flatnonzero(~is_correct) if show_errors else ():
        mention, title = pairs[index]
        print(f"    {mention.span.text}: {title}, expected {'|'.join(mention.titles) or None}")


def print_growth(linker: EntityLinker, docs: Sequence[Doc]) -> None:
    start_time = time.process_time()
    docs = list(map(linker.link_document, docs))
    seconds = time.process_time() - start_time
    print(f"linking with empty caches: {sum(len(doc.text) for doc in docs) / seconds:,.0f} characters a second")

    def write_outputs(count: int) -> CooccurrenceGraph:
        copies = [replace(doc) for doc in islice(cycle(docs), count)]
        graph = CooccurrenceGraph.from_entities(EntityTable(copies, linker=linker).list_entities())
        for render in (render_entity_report, render_graphml, render_neo4j_files):
            render(graph)
        return graph

    write_outputs(1)
    for count in (1000, 10_000):
        start_time = time.process_time()
        graph = write_outputs(count)
        seconds, peak = time.process_time() - start_time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{count:,} documents: {seconds:.1f} s, peak {peak:.0f} MiB, {len(graph.select_main_edges())} edges drawn"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("dev", "test", "fit", "growth"))
    task, linker = parser.parse_args().task, open_linker("zhwiki")
    split = "test" if task == "test" else "dev"
    sets = {"written": list(read_written_mentions(split)), "news": list(read_news_mentions(split))}
    if task == "fit":
        print(fit_weights(linker, [*sets["written"], *sets["news"]]))
    elif task == "growth":
        print_growth(linker, list({mention.doc.text: mention.doc for mention in sets["news"]}.values()))
    else:
        for name, mentions in sets.items():
            print_scores(linker, name, mentions, show_errors=task == "dev")


if __name__ == "__main__":
    main()
