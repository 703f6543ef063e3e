"""Trains the two classifiers of the Wikipedia index, and writes their weights to OUTPUT.

Types are learned from Wikipedia itself: the noun that ends a definition labels its article. Name probabilities are
learned from the matches in the training splits of public sets.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import save_file
from sklearn.metrics import precision_recall_fscore_support
from sklearn.neural_network import MLPClassifier

from kgner.knowledge.dictionaries import read_jieba_words
from kgner.knowledge.segmenter_cache import load_segmenter
from kgner.knowledge.wikipedia.articles import Article, parse_article
from kgner.knowledge.wikipedia.builder import SenseCollector
from kgner.knowledge.wikipedia.entity_types import CONCEPT, load_entity_types
from kgner.knowledge.wikipedia.index import MIN_NAME_PROBABILITY
from kgner.knowledge.wikipedia.name_matcher import NameMatcher
from kgner.knowledge.wikipedia.snapshots import read_snapshot
from kgner.knowledge.wikipedia.type_classifier import (
    BUCKET_COUNT,
    LEAD_WIDTH,
    extract_clauses,
    extract_first_list_item,
    extract_type_features,
)
from kgner.text.normalization import normalize_text, normalize_with_offsets
from wiki_corpora import load_public_corpus

MAX_EXAMPLES_PER_TYPE = 9000
TYPE_INDEX = {entity_type.name: index for index, entity_type in enumerate(load_entity_types())}
TYPE_BY_NOUN = {noun: entity_type.name for entity_type in load_entity_types() for noun in entity_type.nouns}
NAME_CORPORA = {"multiconer2": 9000, "cluener": 6000, "media": 6000, "msra": 6000, "weibo": 3000}  # sentence counts


def find_type_by_suffix(phrase: str) -> str | None:
    return next((TYPE_BY_NOUN[phrase[-size:]] for size in range(6, 1, -1) if phrase[-size:] in TYPE_BY_NOUN), None)


def label_article(article: Article, common_words: set[str]) -> str | None:
    """Return the type that the qualifier or the first clause names, or that of a person in a later clause."""
    clause_types = [find_type_by_suffix(clause) for clause in extract_clauses(article)[:4]] or [None]
    categories = [type_name and load_entity_types()[TYPE_INDEX[type_name]].category for type_name in clause_types]
    qualifier_type = find_type_by_suffix(article.qualifier)
    if qualifier_type and load_entity_types()[TYPE_INDEX[qualifier_type]].category not in ("location", "concept"):
        return qualifier_type
    if article.lead.startswith("《"):
        return next((name for name, kind in zip(clause_types, categories, strict=True) if kind == "work"), None)
    is_common_word = article.name in common_words and not article.qualifier
    if is_common_word and categories[0] not in ("goods", "medical", "other"):
        return CONCEPT
    item_type = find_type_by_suffix(extract_first_list_item(extract_clauses(article)))
    if item_type and "person" in categories[:2] and load_entity_types()[TYPE_INDEX[item_type]].category == "person":
        return item_type
    if clause_types[0] or "人，" not in article.lead[:50]:
        return clause_types[0]
    return next((name for name, kind in zip(clause_types, categories, strict=True) if kind == "person"), None)


def train_type_classifier(snapshot: str) -> NDArray[np.float32]:
    common_words = {
        word for word, count, tag in read_jieba_words() if count >= 30 and tag[:2] not in ("nr", "ns", "nt", "nz", "j")
    }
    rng, articles, labels = np.random.default_rng(0), [], []
    for raw_article in read_snapshot(snapshot, []):
        if isinstance(page := parse_article(raw_article), Article) and (label := label_article(page, common_words)):
            articles.append(page._replace(names={}))
            labels.append(TYPE_INDEX[label])
    counts = Counter(labels)
    # Articles generated from templates are numerous and short.
    is_sampled = [
        rng.random() < MAX_EXAMPLES_PER_TYPE / counts[label] * (2 if article.length > 800 else 0.7)
        for article, label in zip(articles, labels, strict=True)
    ]
    indices = rng.permutation(np.flatnonzero(is_sampled))
    features = torch.from_numpy(extract_type_features([articles[index] for index in indices])).long()
    targets = torch.tensor(labels)[indices]
    torch.manual_seed(0)
    model = torch.nn.EmbeddingBag(BUCKET_COUNT, len(TYPE_INDEX), mode="sum", padding_idx=0)
    torch.nn.init.zeros_(model.weight)
    optimizer = torch.optim.AdamW(model.parameters(), 0.02, weight_decay=0.02, eps=1e-5, fused=True)
    held_out_count = len(targets) // 50
    batches = [
        batch
        for _ in range(4)
        for batch in (torch.randperm(len(targets) - held_out_count) + held_out_count).split(1024)
    ]
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / len(batches))
        # Hiding the suffixes that gave the label forces the classifier to learn from the rest of the lead.
        is_visible = torch.rand(len(batch), features.shape[1]) > 0.3
        is_visible[torch.rand(len(batch)) < 0.4, LEAD_WIDTH + 3 :] = False
        torch.nn.functional.cross_entropy(model(features[batch] * is_visible), targets[batch]).backward()
        optimizer.step()
        optimizer.zero_grad()
    accuracy = (model(features[:held_out_count]).argmax(1) == targets[:held_out_count]).float().mean()
    print(f"types: {len(labels):,} labelled by rule, {len(targets):,} sampled; held-out agreement {accuracy:.1%}")
    return model.weight.detach().numpy()


def train_name_classifier(snapshot: str, type_weights: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    collector, segmenter = SenseCollector(type_weights), load_segmenter()
    for batch in batched(read_snapshot(snapshot, []), 5000, strict=False):
        collector.add_articles(batch)
    names, senses, extractor = collector.build_senses(segmenter)
    matcher = NameMatcher.from_names(names, segmenter)
    offsets = np.searchsorted(senses["name"], np.arange(len(names) + 1))
    categories = [entity_type.category for entity_type in load_entity_types()]

    def label_senses(corpus_name: str, sentence_count: int) -> Iterator[tuple[int, bool]]:
        corpus, name_counts = load_public_corpus(corpus_name), Counter[int]()
        for doc in corpus.docs[:sentence_count]:
            sentence, text_offsets = normalize_with_offsets(doc.text, 0, len(doc.text))
            gold = {normalize_text(span.text): corpus.categories.get(span.label) for span in doc.entities}
            for (start, end, name_id), _ in matcher.find_candidates(sentence, text_offsets):
                name = sentence[start:end]
                name_counts[name_id] += 1
                if name_counts[name_id] > 8 or (name not in gold and any(name in entity for entity in gold)):
                    continue  # a frequent name would dominate, and part of an entity is no evidence either way
                for index in range(offsets[name_id], min(offsets[name_id + 1], offsets[name_id] + 12)):
                    if (category := categories[senses["type"][index]]) in corpus.categories.values():
                        yield index, gold.get(name) == category

    examples: Sequence[tuple[int, bool]] = [row for item in NAME_CORPORA.items() for row in label_senses(*item)]
    indices, targets = np.array(examples).T
    features, is_held_out = extractor.extract(indices), senses["name"][indices] % 10 == 0
    model = MLPClassifier(
        (32,),
        alpha=0.01,
        batch_size=512,
        learning_rate_init=0.005,
        max_iter=200,
        tol=1e-3,
        n_iter_no_change=6,
        random_state=0,
    )
    model.fit(features[~is_held_out], targets[~is_held_out])
    for threshold in (MIN_NAME_PROBABILITY, 0.3, 0.6):
        predictions = model.predict_proba(features[is_held_out])[:, 1] >= threshold
        precision, recall, *_ = precision_recall_fscore_support(targets[is_held_out], predictions, average="binary")
        print(f"senses of held-out names at {threshold}: precision {precision:.1%}, recall {recall:.1%}")
    layers = zip(("name.hidden", "name.output"), model.coefs_, model.intercepts_, strict=True)
    return {key: value for name, weight, bias in layers for key, value in ((name, weight), (f"{name}_bias", bias))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--snapshot", default="zhwiki")
    arguments = parser.parse_args()
    type_weights = train_type_classifier(arguments.snapshot)
    scale = np.array([np.abs(type_weights).max() / 127], np.float32)
    quantized = np.round(type_weights / scale).astype(np.int8)
    name_weights = train_name_classifier(arguments.snapshot, quantized * scale)
    save_file({"types": quantized, "types.scale": scale, **name_weights}, arguments.output)


if __name__ == "__main__":
    main()
