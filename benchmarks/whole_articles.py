"""Scores a model with and without `consistent`, on articles that join consecutive sentences of a split."""

import argparse
from collections.abc import Iterable, Iterator

import kgner
from kgner import Doc, Span
from kgner.tagging.loading import list_settings
from term_catalogue import LABEL_DESCRIPTIONS


def join_into_articles(sentences: Iterable[Doc], min_length: int = 1000) -> Iterator[Doc]:
    text, spans = "", []
    for doc in sentences:
        spans += [Span(span.start + len(text), span.end + len(text), span.label) for span in doc.entities]
        text += doc.text + "\n"
        if len(text) >= min_length:
            yield Doc(text, tuple(spans))
            text, spans = "", []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", nargs="+", help="splits whose sentences are in document order")
    arguments = parser.parse_args()
    base_tagger = kgner.load(arguments.model)
    for data in arguments.data:
        gold = list(join_into_articles(kgner.load_data(data).docs))
        labels = LABEL_DESCRIPTIONS.get(data.partition(":")[0]) if "labels" in list_settings(arguments.model) else None
        taggers = (base_tagger.using(labels=labels, consistent=is_consistent) for is_consistent in (False, True))
        f1_without, f1_with = (kgner.score(gold, tagger.tag_many(doc.text for doc in gold)).f1 for tagger in taggers)
        print(
            f"{arguments.model}\t{data}\t{len(gold)} articles\t{f1_without:.2f} without\t{f1_with:.2f} with", flush=True
        )


if __name__ == "__main__":
    main()
