"""Measures the precision of a graph's person, location and organisation matches against gold entities."""

import argparse
import time
from collections import Counter

import kgner
from kgner.knowledge.dictionaries import LOCATION, ORGANISATION, PERSON
from kgner.knowledge.graph import query_graphs
from kgner.knowledge.sources import open_graph
from kgner.text.normalization import normalize_with_offsets

LABEL_BY_TYPE = {PERSON: "PER", LOCATION: "LOC", ORGANISATION: "ORG"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=["default-1", "default"])
    parser.add_argument("--data", default="msra:dev:1500")
    arguments = parser.parse_args()
    docs = kgner.load_data(arguments.data).docs
    for name in arguments.graphs:
        graph = open_graph(name)
        assert graph
        match_counts: Counter[str] = Counter()
        hit_counts: Counter[str] = Counter()
        start_time = time.process_time()
        for doc in docs:
            sentence, offsets = normalize_with_offsets(doc.text, 0, len(doc.text))
            for match in query_graphs(sentence, offsets, [graph.source], 1):
                if label := LABEL_BY_TYPE.get(match.facts[0].tail):
                    match_counts[label] += 1
                    hit_counts[label] += (
                        kgner.Span(offsets[match.start], offsets[match.end - 1] + 1, label) in doc.entities
                    )
        milliseconds = (time.process_time() - start_time) / len(docs) * 1000
        precisions = ", ".join(
            f"{label} {hit_counts[label] / match_counts[label]:.0%}" for label in sorted(match_counts)
        )
        print(
            f"{name}: {hit_counts.total():,} of {match_counts.total():,} are correct, "
            f"{hit_counts.total() / match_counts.total():.1%} "
            f"({precisions}); {graph.summary.size:,} facts; {milliseconds:.2f} ms a sentence"
        )


if __name__ == "__main__":
    main()
