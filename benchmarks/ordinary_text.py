"""Scores general-* models on Weibo and MSRA, with the default knowledge source, with none, and with it shuffled."""

import argparse

import kgner
from kgner import Doc, Span
from kgner.analysis.prediction_cache import predict_cached
from kgner.model.checkpoint import Checkpoint
from kgner.tagging.loading import open_tagger

WEIBO_LABEL_MAPPING = {"PER.NAM": "PER", "ORG.NAM": "ORG", "LOC.NAM": "LOC", "GPE.NAM": "LOC"}


def load_weibo_names() -> list[Doc]:
    """Load Weibo's dev split without its nominal mentions, and with the labels PER, ORG and LOC."""
    return [
        Doc(
            doc.text,
            tuple(
                Span(span.start, span.end, WEIBO_LABEL_MAPPING[span.label])
                for span in doc.entities
                if span.label in WEIBO_LABEL_MAPPING
            ),
        )
        for doc in kgner.load_data("weibo:dev").docs
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--msra", default="msra:dev", help="such as msra:dev:1000, for its first 1,000 sentences")
    arguments = parser.parse_args()
    datasets = {"Weibo dev, names": load_weibo_names(), "MSRA dev": kgner.load_data(arguments.msra).docs}
    for model in arguments.models:
        kind = Checkpoint.open(model).config.knowledge_kind
        for title, gold in datasets.items():
            for source in ("default", "none", "shuffled:default") if kind else ("none",):
                tagger = open_tagger(model, precision=arguments.precision, **({kind: source} if kind else {}))
                result = kgner.score(
                    gold, [prediction.doc for prediction in predict_cached(tagger, [doc.text for doc in gold])]
                )
                print(f"{model}\t{title}\t{source}\t{result.f1:.2f}", flush=True)


if __name__ == "__main__":
    main()
