"""Simulated term lists for the public datasets. They model a company's own list, and give no benchmark score."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import kgner
from kgner import Doc, Fact
from kgner.data.formats.writers import to_json_line
from kgner.knowledge.graph import MAX_HEAD_LENGTH

# By dataset and label, as a user would write them.
LABEL_DESCRIPTIONS = {
    "youku": {"TELEVISION": "影视作品", "PER": "人名", "MISC": "其他专有名词"},
    "medical": {"BodyPart": "身体部位", "Symptom": "症状", "Examine": "检查", "Cure": "治疗", "Disease": "疾病"},
    "resume": {
        "NAME": "姓名",
        "CONT": "国籍",
        "RACE": "民族",
        "LOC": "籍贯",
        "EDU": "学历",
        "PRO": "专业",
        "ORG": "机构",
        "TITLE": "职位",
    },
}


def _sample_entries(docs: Iterable[Doc], tenths: int) -> list[Fact]:
    """Select `tenths` in ten of the distinct entity names by hash, each with its most frequent label."""
    label_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for doc in docs:
        for span in doc.entities:
            label_counts[span.text][span.label] += 1
    return [
        Fact(name, "", counts.most_common(1)[0][0], guess=True)
        for name, counts in sorted(label_counts.items())
        if int.from_bytes(hashlib.sha256(name.encode()).digest()[:4]) % 10 < tenths and len(name) <= MAX_HEAD_LENGTH
    ]


def build_catalogue(dataset: str, splits: Iterable[str] = ("train", "dev")) -> list[Fact]:
    """Return nine in ten of the entity names in the `splits` of `dataset`."""
    return _sample_entries((doc for split in splits for doc in kgner.load_data(f"{dataset}:{split}").docs), 9)


def build_glossary(docs: Iterable[Doc]) -> list[Fact]:
    """Return half of the entity names in `docs`."""
    return _sample_entries(docs, 5)


def write_term_list(entries: Iterable[Fact], path: Path) -> Path:
    path.write_text("".join(to_json_line({"word": fact.head, "type": fact.tail}) for fact in entries), encoding="utf-8")
    return path
