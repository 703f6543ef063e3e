"""Measures how often the search `zhwiki` returns a name's own article, and the time that `wiki-kgner` takes."""

import argparse
import time
from statistics import mean, median

import kgner
from harness import describe_machine, load_news_sentences
from kgner.knowledge.retrieval import retrieve_passages
from kgner.knowledge.sources import open_search
from kgner.knowledge.wikipedia import open_wikipedia_index

PASSAGE_COUNT = 3
ROUND_COUNT = 3


def measure_article_recall(data: str) -> str:
    """Of the gold entities that are a name in the index, return the share for which one of its articles is read."""
    index, search, hits = open_wikipedia_index("zhwiki"), open_search("zhwiki").source, []
    for doc in kgner.load_data(data).docs:
        retrieved_titles = {passage.source for passage in retrieve_passages(doc.text, search, PASSAGE_COUNT).passages}
        for span in doc.entities:
            if titles := {index.get_entity(sense.entity_index).title for sense in index.find_senses(span.text)}:
                hits.append(not titles.isdisjoint(retrieved_titles))
    return f"{mean(hits):.1%} of {len(hits)} names"


def measure_time_ratio(texts: list[str]) -> float:
    """Return the median ratio of `wiki-kgner`'s processor time to `general-bert`'s. Each round has other texts."""
    taggers, ratios = [kgner.load(name) for name in ("wiki-kgner", "general-bert")], []
    for round_index in range(ROUND_COUNT + 1):
        durations = []
        for tagger in taggers:
            start_time = time.process_time()
            tagger.tag_many(texts[round_index :: ROUND_COUNT + 1])
            durations.append(time.process_time() - start_time)
        ratios.append(durations[0] / durations[1])
    return median(ratios[1:])  # the first round warms up


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(describe_machine())
    for data in ("multiconer2:test", "youku:test:500", "weibo:test"):
        print(f"own article, {data}: {measure_article_recall(data)}", flush=True)
    titles = [doc.text for doc in kgner.load_data("youku:dev:600").docs]
    for name, texts in (("news", load_news_sentences()[:240]), ("video titles", titles)):
        print(f"time against general-bert, {name}: {measure_time_ratio(texts):.2f}", flush=True)


if __name__ == "__main__":
    main()
