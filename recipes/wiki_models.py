"""Trains wiki-kgner, or a fusion model on the same data, into OUTPUT. The same command resumes a stopped run."""

import argparse
import random
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, starmap
from pathlib import Path

import torch

import kgner
from episodes import DatasetEpisodeSampler
from kgner.base.paths import get_bundled_directory
from kgner.inputs.config import ModelConfig
from kgner.inputs.factory import open_preprocessor
from kgner.inputs.preprocessor import Preprocessor
from kgner.knowledge.wikipedia import open_wikipedia_index
from kgner.knowledge.wikipedia.index import WikipediaIndex
from kgner.model.checkpoint import Checkpoint, save_checkpoint
from kgner.text.normalization import normalize_text
from kgner.training.examples import Example
from kgner.training.fitting import fit_model
from kgner.training.settings import TrainingSettings
from kgner.training.setup import TrainingSetup
from open_sets import DescribedDataset, generate_template_dataset
from wiki_corpora import COARSE_DESCRIPTIONS, TrainingCorpus, load_public_corpus
from wiki_episodes import SENTENCE_COUNT, USER_EVIDENCE_COUNT, EpisodeSampler
from wiki_sentences import CATEGORY_BY_TYPE, SentenceGenerator

LORA_RANK = 16
FILTER_MIN_TERMS = 10_000  # as in general-open; it applies to a user's term list, and has no effect on training
EPISODES_PER_CHUNK = 250  # each chunk has its own random generator, so chunks are independent
GENERATED_SENTENCES_PER_EPISODE = 12
# For each corpus: its weight among the episodes, and the share of those under the default labels.
CORPUS_MIX = {
    "generated": (27, 0.6),
    "msra": (14, 0.85),
    "multiconer2": (13, 0.3),
    "cluener": (12, 0.5),
    "media": (7, 0.4),
    "weibo": (5, 0.8),
    "cmeee": (4, 0.0),
    "voice-commands": (2, 0.0),
    "kinds": (2, 0.0),
    "drug-leaflets": (1, 0.0),
    "literature": (1, 0.0),
}
TERM_LIST_SHARE = 0.14  # of the episodes of wiki-kgner are those of general-open, so that a user's list still works
DATA = (
    "msra:train, weibo:train, multiconer2:train, cluener, cmeee, drug-leaflets, media, literature, voice-commands, "
    "kinds.toml, wiki_sentences.toml"
)
EVERYDAY_DIRECTORY = get_bundled_directory("examples") / "everyday"


def load_corpora(index: WikipediaIndex, episode_count: int) -> list[TrainingCorpus]:
    evaluated_docs = [doc for path in EVERYDAY_DIRECTORY.glob("*.jsonl") for doc in kgner.load_data(path).docs]
    evaluated_names = {normalize_text(span.text) for doc in evaluated_docs for span in doc.entities}
    generator, kinds = (
        SentenceGenerator(index, evaluated_names, random.Random(0)),
        generate_template_dataset(random.Random(0)),
    )
    docs = [generator.generate_sentence() for _ in range(GENERATED_SENTENCES_PER_EPISODE * episode_count)]
    corpora = {
        "generated": TrainingCorpus("generated", {name: [name] for name in CATEGORY_BY_TYPE}, CATEGORY_BY_TYPE, docs),
        "kinds": TrainingCorpus("kinds", kinds.descriptions, {}, kinds.docs),
    }
    return [corpora.get(name) or load_public_corpus(name) for name in CORPUS_MIX]


def draw_examples(
    corpora: Sequence[TrainingCorpus],
    preprocessor: Preprocessor,
    index: WikipediaIndex,
    episode_count: int,
    rng: random.Random,
) -> list[Example]:
    samplers = [EpisodeSampler(corpus, preprocessor, index, rng) for corpus in corpora]
    all_descriptions = {word for corpus in corpora for words in corpus.descriptions.values() for word in words}
    list_samplers = [
        DatasetEpisodeSampler(
            DescribedDataset(corpus.name, corpus.descriptions, corpus.docs[:8000]),
            sorted(all_descriptions.difference(*corpus.descriptions.values())),
            rng,
        )
        for corpus in corpora
        if corpus.name not in ("generated", "multiconer2") and preprocessor.config.arch == "kgner"
    ]
    examples: list[Example] = []
    for sampler in rng.choices(samplers, [weight for weight, _ in CORPUS_MIX.values()], k=episode_count):
        if list_samplers and rng.random() < TERM_LIST_SHARE:
            examples += rng.choice(list_samplers).sample_episode()
        elif rng.random() < CORPUS_MIX[sampler.corpus.name][1]:
            examples += sampler.draw_coarse_episode()
        else:
            examples += (
                sampler.draw_type_episode() if sampler.corpus.name == "generated" else sampler.draw_fine_episode()
            )
    return examples


def widen_adapter(start: Checkpoint, directory: Path) -> Checkpoint:
    """Return a copy of `start` with an adapter of `LORA_RANK` that computes the same function."""
    generator, weights = torch.Generator().manual_seed(0), start.load_weights()
    added_rank = LORA_RANK - start.config.lora_rank
    for name, weight in weights.items():
        if ".lora_A." in name:
            rows = (2 * torch.rand(added_rank, weight.shape[1], generator=generator) - 1) / weight.shape[1] ** 0.5
            weights[name] = torch.cat([weight, rows.to(weight.dtype)])
        elif ".lora_B." in name:
            weights[name] = torch.nn.functional.pad(weight, (0, added_rank))
    directory.mkdir()
    save_checkpoint(directory, replace(start.config, lora_rank=LORA_RANK), weights, start.steps)
    return Checkpoint.open(directory)


def build_config(arch: str, source: str, backbone: str) -> ModelConfig:
    knowledge = {"graph": source, "filter_min_terms": FILTER_MIN_TERMS} if arch == "kgner" else {"search": source}
    config = ModelConfig.from_settings(
        arch=arch, head="named", crf=False, lora_rank=LORA_RANK, backbone=backbone, **knowledge
    )
    return config.with_labels({label: descriptions[0] for label, descriptions in COARSE_DESCRIPTIONS.items()})


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arch", choices=("kgner", "fusion"))
    parser.add_argument("output", type=Path)
    parser.add_argument("--episodes", type=int, default=4000)
    parser.add_argument("--batch-size", type=int, default=SENTENCE_COUNT + USER_EVIDENCE_COUNT)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--snapshot", default="zhwiki")
    parser.add_argument("--from", dest="start", default="general-open")
    parser.add_argument("--no-knowledge", action="store_true", help="train the control, which reads no Wikipedia")
    arguments = parser.parse_args(argv)
    index, start = open_wikipedia_index(arguments.snapshot), Checkpoint.open(arguments.start)
    config = build_config(
        arguments.arch, "none" if arguments.no_knowledge else arguments.snapshot, start.config.backbone
    )
    corpora, preprocessor = load_corpora(index, arguments.episodes), open_preprocessor(config)
    chunks = [
        (min(EPISODES_PER_CHUNK, arguments.episodes - first), random.Random(f"{arguments.seed}/{first}"))
        for first in range(0, arguments.episodes, EPISODES_PER_CHUNK)
    ]
    examples = list(chain.from_iterable(starmap(partial(draw_examples, corpora, preprocessor, index), chunks)))
    settings = TrainingSettings(
        epochs=1, batch_size=arguments.batch_size, lr=6e-4, named_lr=7e-4, marks_lr=2e-3, seed=arguments.seed
    )
    docs = [doc for corpus in corpora for doc in corpus.docs]
    dev_docs = kgner.load_data(EVERYDAY_DIRECTORY / "dev.jsonl").docs
    record = {"data": DATA, "dev_data": "examples/everyday/dev.jsonl", "episodes": arguments.episodes}
    with tempfile.TemporaryDirectory() as directory:
        start = widen_adapter(start, Path(directory) / start.directory.name)
        setup = TrainingSetup(start, config, settings, preprocessor, docs, dev_docs, True)
        fit_model(setup, arguments.output, record, lambda *_: examples)


if __name__ == "__main__":
    main()
