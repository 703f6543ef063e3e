"""Measures the cascade's recall of the full model's entities, on posts, titles and questions."""

import argparse

import kgner
from kgner.data.catalog import get_catalog_entry, list_catalog_names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=["weibo", "youku", "media"], help="datasets; dev is scored")
    parser.add_argument("--texts", type=int, default=400)
    parser.add_argument("--model", default="general-kgner")
    parser.add_argument("--doubt", type=float, nargs="+", default=[0.1, 0.35])
    arguments = parser.parse_args()
    tagger = kgner.load(arguments.model, consistent=False)
    print("data\ttexts\tentities\tdoubt\trecall\tF1")
    for data in arguments.data:
        split = f"{data}:dev" if data in list_catalog_names("labelled") else get_catalog_entry(data).fetch()[1]
        texts = [doc.text for doc in kgner.load_data(split).docs[: arguments.texts]]
        expected = tagger.using(doubt=0).tag_many(texts)
        for threshold in arguments.doubt:
            score = kgner.score(expected, tagger.using(doubt=threshold).tag_many(texts))
            print(f"{data}\t{len(texts)}\t{score.gold}\t{threshold}\t{score.recall:.1f}\t{score.f1:.1f}", flush=True)


if __name__ == "__main__":
    main()
