"""Measures characters a second against plain BERT in ONNX Runtime int8 (CPU) or the transformers pipeline (GPU).

The baselines have no CRF and no knowledge. They get kgner's windows, sorted by length, and their fastest batch size
counts. The systems run in turn, and each figure is the median of the rounds.
Agreement is F1 against the full model. Needs `pip install ".[benchmarks]"`.
"""

import argparse
import os
import random
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer, pipeline

import kgner
from harness import describe_machine, time_call
from kgner import Doc, Fact, Tagger
from kgner.base.files import read_text, split_lines
from kgner.data.catalog import get_catalog_entry
from kgner.draw.tables import format_markdown_table
from kgner.inputs.config import DEFAULT_BACKBONE
from kgner.knowledge.sources import open_graph
from kgner.model.cascade import count_fallback_tokens
from kgner.model.cpu.int8 import Int8Linear, QuantizedRows, QuantizedWeight
from kgner.text import windows
from term_catalogue import write_term_list

TagFunction = Callable[[list[str]], Any]
SHIPPED_MODELS = ("general-kgner", "general-fast", "general-bert", "general-fusion")
FULL_MODEL = "the first, with doubt=0"


def sample_workloads(characters: int, rounds: int, data: str | None) -> dict[str, list[list[str]]]:
    """Return different texts for each genre and round. None was used for training or for choosing a speed setting."""
    articles = split_lines(read_text(get_catalog_entry("news").fetch()[0]))
    random.Random(0).shuffle(articles)
    texts_by_genre = {
        "video titles": [doc.text for split in ("dev", "test") for doc in kgner.load_data(f"youku:{split}").docs],
        "news sentences": re.findall(r"[^。\n]{8,120}。", "\n".join(articles[::2])),
        "long articles": [article for article in articles[1::2] if 800 < len(article) < 2000],
    }
    if data:
        texts_by_genre = {data: [doc.text for doc in kgner.load_data(data).docs]}

    def split_into_rounds(texts: list[str]) -> list[list[str]]:
        count, text_cycle = max(1, characters * len(texts) // sum(map(len, texts))), cycle(texts)
        return [list(islice(text_cycle, count)) for _ in range(rounds)]

    return {name: split_into_rounds(texts) for name, texts in texts_by_genre.items()}


def split_and_sort(texts: list[str]) -> list[str]:
    return sorted(
        (text[window.start : window.end] for text in texts for window in windows.split_into_windows(text, 200)), key=len
    )


def create_onnx_baselines(directory: Path) -> dict[str, TagFunction]:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    tokenizer, names = AutoTokenizer.from_pretrained(DEFAULT_BACKBONE), ["input_ids", "attention_mask"]
    model = AutoModelForTokenClassification.from_pretrained(
        DEFAULT_BACKBONE, num_labels=7, attn_implementation="eager"
    ).eval()
    sample = tokenizer(["我在杭州", "好"], padding=True, return_tensors="pt")
    axes = {name: {0: "rows", 1: "tokens"} for name in names}
    inputs = tuple(sample[name] for name in names)
    torch.onnx.export(model, inputs, directory / "fp32.onnx", input_names=names, dynamic_axes=axes, dynamo=False)
    quantize_dynamic(directory / "fp32.onnx", directory / "int8.onnx")
    session = onnxruntime.InferenceSession(directory / "int8.onnx")

    def create_tag_function(batch_size: int) -> TagFunction:
        def run(texts: list[str]) -> None:
            segments = split_and_sort(texts)
            for start in range(0, len(segments), batch_size):
                batch = tokenizer(segments[start : start + batch_size], padding=True, return_tensors="np")
                session.run(None, {name: batch[name] for name in names})[0].argmax(axis=-1)

        return run

    return {f"ONNX Runtime int8, batch {batch_size}": create_tag_function(batch_size) for batch_size in (1, 8)}


def create_pipeline_baselines() -> dict[str, TagFunction]:
    tagger = pipeline("ner", DEFAULT_BACKBONE, device="cuda", dtype=torch.float16, aggregation_strategy="simple")

    def create_tag_function(batch_size: int) -> TagFunction:
        return lambda texts: tagger(split_and_sort(texts), batch_size=batch_size)

    return {f"pipeline fp16, batch {batch_size}": create_tag_function(batch_size) for batch_size in (1, 32, 128)}


def load_open_model(directory: Path) -> Tagger:
    """Load general-open with ten labels and 100,000 terms."""
    titles = random.Random(0).sample([fact.head for fact in open_graph("screen-titles").source], 100_000)
    terms = write_term_list((Fact(title, "", "影视作品") for title in titles), directory / "terms.jsonl")
    return kgner.load("general-open", labels="影视作品,人名,地名,机构,产品,药物,疾病,职位,书名,游戏", graph=terms)


def measure_int8_peak() -> float:
    """Return the operations a second of an int8 matrix product whose weights are in the CPU cache."""
    layer, quantized_rows = (
        Int8Linear(QuantizedWeight.from_float(torch.randn(3072, 768))),
        QuantizedRows.from_float(torch.randn(1024, 768)),
    )
    return 2 * 1024 * 768 * 3072 / min(time_call(layer._multiply_int8, quantized_rows) for _ in range(100))


def count_operations(tagger: Tagger, docs: list[Doc]) -> int:
    """Count the operations of the linear layers, over the tokens that each model encoded."""
    models = sorted(tagger.backend.loaded_models, key=lambda model: model.encoder.config.num_hidden_layers)
    draft, fallback, total = models[0], models[-1], 0

    def count_token_operations(model: Any) -> int:
        shape = model.encoder.config
        return 2 * shape.num_hidden_layers * shape.hidden_size * (4 * shape.hidden_size + 2 * shape.intermediate_size)

    for window in (window for doc in docs for window in doc.readings):
        if tagger.settings.get("doubt") and all(fact.guess for fact in window.evidence):
            total += count_token_operations(draft) * len(window.input.tree.tokens)
        total += count_token_operations(fallback) * count_fallback_tokens(
            window.input, window.refined_indices, tagger.config
        )
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    has_gpu = torch.cuda.is_available()
    parser.add_argument("--characters", type=int, default=300_000 if has_gpu else 5000, help="of each genre, per round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--model", action="append", help="replaces the shipped models")
    parser.add_argument("--data", help="a dataset that replaces the three genres")
    arguments = parser.parse_args()
    print(torch.cuda.get_device_name() if has_gpu else describe_machine(), os.environ.get("ONEDNN_MAX_CPU_ISA", ""))
    with tempfile.TemporaryDirectory() as directory:
        baselines = create_pipeline_baselines() if has_gpu else create_onnx_baselines(Path(directory))
        taggers = {name: kgner.load(name) for name in arguments.model or SHIPPED_MODELS}
        full_tagger = next(iter(taggers.values())).using(doubt=0)
        taggers[FULL_MODEL] = full_tagger
        if not arguments.model:
            taggers["general-open"] = load_open_model(Path(directory))
    peak = 0.0 if has_gpu else measure_int8_peak()
    print(f"The int8 peak: {peak / 1e9:,.0f} G operations a second")
    tag_functions = baselines | {name: tagger.tag_many for name, tagger in taggers.items()}
    for run in tag_functions.values():
        run(["预热：李明在杭州工作。"] * 4)
    for genre, rounds in sample_workloads(arguments.characters, arguments.rounds, arguments.data).items():
        durations_by_name, docs = defaultdict(list), defaultdict(list)
        for texts in rounds:
            for name, run in tag_functions.items():
                start_time = time.perf_counter()
                docs[name] += run(texts) or []
                durations_by_name[name].append(time.perf_counter() - start_time)
        baseline_durations = min((durations_by_name[name] for name in baselines), key=sum)
        table = [[genre, "characters a second", "times the baseline", "agreement", "% of the int8 peak"]]
        for name, durations in durations_by_name.items():
            rate = median(sum(map(len, texts)) / duration for texts, duration in zip(rounds, durations, strict=True))
            speedups = (baseline / duration for baseline, duration in zip(baseline_durations, durations, strict=True))
            row = [name, f"{rate:,.0f}", f"{median(speedups):.2f}"]
            is_cascade = name in taggers and taggers[name].config.is_cascade
            row.append(f"{kgner.score(docs[FULL_MODEL], docs[name]).f1:.1f}" if is_cascade else "")
            has_operation_count = peak and name in taggers and taggers[name].config.arch != "fusion"
            row.append(
                f"{100 * count_operations(taggers[name], docs[name]) / sum(durations) / peak:.0f}"
                if has_operation_count
                else ""
            )
            table.append(row)
        print(format_markdown_table(table), flush=True)


if __name__ == "__main__":
    main()
