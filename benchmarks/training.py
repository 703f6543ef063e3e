"""Measures dev F1 against time, for kgner's trainer and for transformers' Trainer with full fine-tuning.

Both start from the backbone, and score dev after each epoch; the Trainer uses bf16 where the hardware has it.
kgner is rerun with one more epoch until its mean F1 reaches the Trainer's, and then the same from general-open.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import mean
from typing import Any

import torch
import transformers as hf

import kgner
from harness import describe_machine
from kgner import Doc, Span
from kgner.inputs.config import DEFAULT_BACKBONE
from kgner.model.cpu.features import has_bf16
from kgner.model.crf import Crf
from kgner.model.lattice import Lattice, encode_tags
from kgner.text.normalization import normalize_with_offsets


class SequentialEvalTrainer(hf.Trainer):
    """Grouping by length would shuffle the dev sentences too."""

    def _get_eval_sampler(self, dataset: Any) -> Any:
        return torch.utils.data.SequentialSampler(dataset)


def train_baseline(train: Sequence[Doc], dev: Sequence[Doc], epochs: int, directory: str, seed: int) -> float:
    """Return the best dev F1, with kgner's tokens and constrained decoding so that only the training differs."""
    scores = []
    hf.set_seed(seed)
    labels = sorted({span.label for doc in train for span in doc.entities})
    tokenizer, crf = hf.AutoTokenizer.from_pretrained(DEFAULT_BACKBONE), Crf(len(labels))

    def encode_doc(doc: Doc) -> dict[str, list[int]]:
        sentence, offsets = normalize_with_offsets(doc.text, 0, len(doc.text))
        spans = [(span.start, span.end, labels.index(span.label)) for span in doc.entities if span.label in labels]
        tags = encode_tags(len(doc.text), spans)
        ids = tokenizer.convert_tokens_to_ids(["[CLS]", *sentence, "[SEP]"])
        return {"input_ids": ids, "labels": [-100, *(tags[offset] for offset in offsets), -100]}

    def compute_metrics(result: Any) -> dict[str, float]:
        offsets = [normalize_with_offsets(doc.text, 0, len(doc.text))[1] for doc in dev]
        lattice = Lattice(result.predictions[:, 1:].astype(float), crf.export_transitions(), list(map(len, offsets)))
        docs = [
            Doc(
                doc.text,
                tuple(
                    Span(doc_offsets[start], doc_offsets[end - 1] + 1, labels[label_index])
                    for start, end, label_index in lattice.find_entities(row)
                ),
            )
            for row, (doc, doc_offsets) in enumerate(zip(dev, offsets, strict=True))
        ]
        scores.append(kgner.score(dev, docs).f1)
        return {}

    options = hf.TrainingArguments(
        directory,
        num_train_epochs=epochs,
        learning_rate=1e-4,
        warmup_steps=0.1,
        train_sampling_strategy="group_by_length",
        seed=seed,
        bf16=torch.cuda.is_available() or has_bf16(),
        use_cpu=not torch.cuda.is_available(),
        eval_strategy="epoch",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    SequentialEvalTrainer(
        hf.AutoModelForTokenClassification.from_pretrained(DEFAULT_BACKBONE, num_labels=crf.num_tags),
        options,
        hf.DataCollatorForTokenClassification(tokenizer),
        list(map(encode_doc, train)),
        list(map(encode_doc, dev)),
        compute_metrics=compute_metrics,
    ).train()
    return max(scores)


def train_kgner(train: Sequence[Doc], dev: Sequence[Doc], start: str, epochs: int, directory: str, seed: int) -> float:
    options = {"start": start, "preset": "quick", "epochs": epochs, "seed": seed, "progress": False}
    return kgner.train(train, directory, dev=dev, **options).last_step["dev"]["f1"]


def measure_mean_f1(name: str, run: Callable[[str, int], float], seeds: int) -> float:
    scores, durations = [], []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as directory:
            start_time = time.perf_counter()
            scores.append(run(directory, seed))
            durations.append(time.perf_counter() - start_time)
    print(f"{name}: {mean(durations):.1f} s, F1 {mean(scores):.2f}", [round(score, 1) for score in scores], flush=True)
    return mean(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", default="resume:train:400")
    parser.add_argument("--dev", default="resume:dev:100")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    train, dev = (kgner.load_data(data).docs for data in (arguments.train, arguments.dev))
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else describe_machine())
    baseline_f1 = measure_mean_f1("Trainer", partial(train_baseline, train, dev, arguments.epochs), arguments.seeds)
    for start, min_epochs in (("none", arguments.epochs), ("general-open", 1)):
        for epochs in range(min_epochs, 2 * arguments.epochs + 1):
            run = partial(train_kgner, train, dev, start, epochs)
            if measure_mean_f1(f"kgner from {start}, {epochs} epochs", run, arguments.seeds) >= baseline_f1:
                break


if __name__ == "__main__":
    main()
