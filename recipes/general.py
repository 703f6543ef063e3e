"""Trains the general-* models for people, organisations and locations, each into DIR/NAME. Rerun it to resume."""

import random
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import kgner
from kgner import Doc
from kgner.base.files import write_atomically
from kgner.data.formats.writers import WRITERS
from kgner.tagging.model_tagger import ModelTagger
from kgner.training.distillation import train_student
from kgner.training.examples import sample_doc_indices
from open_sets import load_train_split
from recent import RecentNameGenerator, pseudo_label, sample_news_sentences
from steps import average_checkpoints, is_trained, run_recipe, train_if_missing

DEV_DATA = "msra:dev:600"
FAST_OPTIONS = {"helper": "general-kgner", "layers": 3, "lora_rank": 32, "crf": False}
train_stage = partial(train_if_missing, epochs=1, dev=DEV_DATA)


def load_or_create_docs(path: Path, create_docs: Callable[[], list[Doc]]) -> list[Doc]:
    if not path.exists():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("".join(WRITERS["jsonl"](create_docs(), [])), encoding="utf-8")
    return kgner.load_data(path).docs


def train_on_msra(directory: Path) -> Path:
    """Train plain BERT on MSRA: the initial checkpoint of general-bert and general-open."""
    train = partial(train_stage, data="msra:train", dev="msra:dev")
    first_stage = train(directory / "msra-1", start="none", batch_size=12, lr=7e-4, sample=16_000)
    return train(directory / "msra-2", start=first_stage, lr=5e-4, head_lr=1e-3, sample=32_000, seed=1)


def write_mixture(
    path: Path, msra_count: int, post_count: int, recent_count: int, seed: int, emoji_count: int = 0
) -> Path:
    """Write MSRA sentences, pseudo-labelled posts and news, and synthetic sentences with recent names to `path`.

    Without the posts, evidence augmentation makes a model tag strings such as URLs. Weibo's labels are not used.
    """
    directory, rng, gold = path.parent, random.Random(seed), kgner.load_data("msra:train").docs

    def label_posts() -> list[Doc]:
        texts = [doc.text for doc in kgner.load_data("weibo:train").docs]
        return pseudo_label(kgner.load(train_on_msra(directory)), texts)

    def label_news() -> list[Doc]:
        # The teacher mislabels Latin letters and brackets, which the synthetic sentences correct.
        texts = [text for text in sample_news_sentences(1500) if not re.search("[A-Za-z（(]", text)]
        return pseudo_label(kgner.load(train_on_msra(directory)), texts)

    posts = load_or_create_docs(directory / "posts.jsonl", label_posts)
    news = load_or_create_docs(directory / "news.jsonl", label_news)
    docs = [gold[index] for index in sample_doc_indices(gold, msra_count, rng)]
    docs += rng.sample(posts, post_count) + rng.sample(news, post_count // 2)
    generator = RecentNameGenerator([*rng.sample(gold, 8000), *news * 3], rng)
    load_or_create_docs(
        path,
        lambda: docs + generator.generate_sentences(recent_count) + generator.generate_emoji_sentences(emoji_count),
    )
    return path


def train_general_bert(directory: Path) -> Path:
    data = write_mixture(directory / "msra-and-recent.jsonl", 1800, 200, 3600, seed=0)
    return train_stage(directory / "general-bert", data, start=train_on_msra(directory), lr=3e-4, head_lr=5e-4, seed=2)


def train_with_evidence_augmentation(directory: Path) -> Path:
    data = write_mixture(directory / "msra-posts-and-recent.jsonl", 5500, 700, 1800, seed=1)
    options = {"arch": "kgner", "lr": 3.5e-4, "head_lr": 5e-4, "listen": 1.4, "seed": 1}
    first_stage = train_stage(directory / "kgner-listening", data, start=train_general_bert(directory), **options)
    data = write_mixture(directory / "msra-recent-and-emoji.jsonl", 700, 80, 600, seed=4, emoji_count=300)
    options |= {"lr": 1.2e-4, "listen": 0.9, "seed": 2}
    return train_stage(directory / "kgner-emoji", data, start=first_stage, **options)


def train_general_kgner(directory: Path) -> Path:
    """More training on MSRA does not raise dev F1, but averaging with the previous checkpoint does."""
    options = {"sample": 5000, "lr": 2e-4, "head_lr": 3e-4, "listen": 0.2, "seed": 7}
    augmented = train_with_evidence_augmentation(directory)
    continued = train_stage(directory / "kgner-msra", "msra:train", start=augmented, **options)
    return average_checkpoints(directory / "general-kgner", [augmented, continued], DEV_DATA)


def train_general_fusion(directory: Path) -> Path:
    data = write_mixture(directory / "less-msra-posts-and-recent.jsonl", 3800, 500, 1300, seed=2)
    options = {"arch": "fusion", "lr": 3e-4, "head_lr": 5e-4, "listen": 1.3, "seed": 1}
    return train_stage(directory / "general-fusion", data, start=train_general_bert(directory), **options)


def train_three_layers(directory: Path) -> Path:
    """Train on MSRA and then on news, which gains on recent text and loses on MSRA. The mean does well on both."""
    first_stage = train_stage(
        directory / "fast-msra", "msra:train", start="none", lr=1e-3, head_lr=3e-3, **FAST_OPTIONS
    )

    def label_news_and_add_msra() -> list[Doc]:
        teacher = kgner.load(train_with_evidence_augmentation(directory), graph="none")
        gold = random.Random(0).sample(kgner.load_data("msra:train").docs, 6000)
        return teacher.tag_many(sample_news_sentences(13_000)) + gold

    data = directory / "news-and-msra.jsonl"
    load_or_create_docs(data, label_news_and_add_msra)
    second_stage = train_stage(directory / "fast-news", data, start=first_stage, lr=7e-4, **FAST_OPTIONS)
    return average_checkpoints(directory / "fast-mean", [first_stage, second_stage], DEV_DATA)


def sample_distillation_texts() -> list[str]:
    """Return unlabelled news, MSRA sentences, posts, video titles, questions and sentences with recent names."""
    rng, gold = random.Random(5), kgner.load_data("msra:train").docs

    def load_texts(dataset: str) -> list[str]:
        return [doc.text for doc in load_train_split(dataset)]

    generator = RecentNameGenerator(rng.sample(gold, 8000), rng)
    docs = [gold[index] for index in sample_doc_indices(gold, 8000, rng)]
    docs += generator.generate_sentences(4000) + generator.generate_emoji_sentences(400)
    texts = load_texts("youku")[600:] * 3 + load_texts("weibo") * 2  # the first 600 titles are for choosing `doubt`
    texts += rng.sample(load_texts("media"), 4000) + rng.sample(load_texts("cluener"), 6000)
    return [*sample_news_sentences(26_000), *texts, *(doc.text for doc in docs)]


def train_general_fast(directory: Path) -> Path:
    """It is also general-kgner's draft model. That checkpoint's config.json is edited to name it, with doubt=0."""
    data = write_mixture(directory / "more-msra-and-recent.jsonl", 6000, 1000, 6000, seed=3)
    options = {"lr": 3e-4, "head_lr": 5e-4} | FAST_OPTIONS
    start = train_stage(directory / "fast-recent", data, start=train_three_layers(directory), **options)
    output_directory = directory / "general-fast"
    if not is_trained(output_directory):
        teacher, dev_docs = kgner.load(train_with_evidence_augmentation(directory)), kgner.load_data(DEV_DATA).docs
        assert isinstance(teacher, ModelTagger)
        metadata = {"data": "varied texts", "dev_data": DEV_DATA}
        options = {"epochs": 1, "lr": 8e-4, "head_lr": 1e-3, "doubt": 0.35} | FAST_OPTIONS
        train_student(
            teacher, sample_distillation_texts(), dev_docs, output_directory, metadata, start=start, **options
        )
    return output_directory


TRAINERS = {
    "general-bert": train_general_bert,
    "general-kgner": train_general_kgner,
    "general-fusion": train_general_fusion,
    "general-fast": train_general_fast,
}

if __name__ == "__main__":
    run_recipe(__doc__, TRAINERS)
