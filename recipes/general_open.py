"""Trains general-open into DIR/general-open. Rerun it to resume."""

import random
from pathlib import Path

import kgner
from episodes import CONFIG, DatasetEpisodeSampler, sample_fine_type_episode
from general import train_on_msra
from kgner.inputs.graph_preprocessor import GraphPreprocessor
from kgner.model.checkpoint import Checkpoint, save_checkpoint
from kgner.training.examples import Example
from kgner.training.fitting import fit_model
from kgner.training.settings import TrainingSettings
from kgner.training.setup import TrainingSetup
from open_sets import LABEL_DESCRIPTIONS, generate_template_dataset, load_described_dataset, load_fine_type_mentions
from steps import is_trained, run_recipe

FINE_TYPE_FRACTION = 0.12  # of the episodes
# The sampling weights of the other episodes.
DATASET_WEIGHTS = {
    "msra": 9,
    "weibo": 5,
    "cluener": 19,
    "cmeee": 17,
    "drug-leaflets": 7,
    "media": 10,
    "literature": 4,
    "voice-commands": 4,
    "kinds": 8,
}
TRUST = 2.0  # chosen on the dev splits of benchmarks/any_label.py
FILTER_MIN_TERMS = 10_000  # above the simulated catalogues, and below the public lists of benchmarks/term_lists.py
TRAIN_DATA = (
    "msra:train, weibo:train, cluener, cmeee, drug-leaflets, media, literature, voice-commands, fine-types, kinds.toml"
)
DEV_DATA = "msra:dev:300"


def train_on_episodes(output_directory: Path, start: Path, episode_count: int, lr: float, seed: int) -> Path:
    if is_trained(output_directory):
        return output_directory
    datasets = [*map(load_described_dataset, LABEL_DESCRIPTIONS), generate_template_dataset(random.Random(0))]

    def generate_examples(rng: random.Random, _: int) -> list[Example]:
        descriptions = [set().union(*dataset.descriptions.values()) for dataset in datasets]
        samplers = [
            DatasetEpisodeSampler(dataset, sorted(set().union(*descriptions) - dataset_descriptions), rng)
            for dataset, dataset_descriptions in zip(datasets, descriptions, strict=True)
        ]
        mentions = load_fine_type_mentions()
        examples: list[Example] = []
        for sampler in rng.choices(samplers, [DATASET_WEIGHTS[dataset.name] for dataset in datasets], k=episode_count):
            is_fine_type = rng.random() < FINE_TYPE_FRACTION
            examples += sample_fine_type_episode(mentions, rng) if is_fine_type else sampler.sample_episode()
        return examples

    settings = TrainingSettings(epochs=1, batch_size=20, lr=lr, named_lr=1.5 * lr, marks_lr=2e-3, seed=seed)
    train_docs, dev_docs = [doc for dataset in datasets for doc in dataset.docs], kgner.load_data(DEV_DATA).docs
    setup = TrainingSetup(
        Checkpoint.open(start), CONFIG, settings, GraphPreprocessor(CONFIG), train_docs, dev_docs, True
    )
    metadata = {"data": TRAIN_DATA, "dev_data": DEV_DATA, "episodes": episode_count}
    return fit_model(setup, output_directory, metadata, generate_examples).directory


def train_general_open(directory: Path) -> Path:
    first_stage = train_on_episodes(directory / "open-1", train_on_msra(directory), 1400, 7e-4, seed=0)
    checkpoint = Checkpoint.open(train_on_episodes(directory / "open-2", first_stage, 900, 5e-4, seed=1))
    config = checkpoint.config.with_settings(trust=TRUST, filter_min_terms=FILTER_MIN_TERMS)
    save_checkpoint(directory / "general-open", config, checkpoint.load_weights(), checkpoint.steps)
    return directory / "general-open"


if __name__ == "__main__":
    run_recipe(__doc__, {"general-open": train_general_open})
