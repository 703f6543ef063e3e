"""Samples names, sentences, facts and passages from the files in `templates/`."""

import json
import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from kgner.base.paths import get_bundled_directory
from kgner.knowledge.default_graph import read_example_facts
from kgner.knowledge.dictionaries import read_jieba_words
from kgner.text.doc import Doc
from kgner.text.evidence import Fact
from kgner.text.span import Span
from kgner.training.augmentation.synthetic import OTHER_LABEL, replace_entity

GENERAL_LABELS = ("LOC", "ORG", "PER")
_SLOT_LABELS = {"P": "PER", "O": "ORG", "L": "LOC"}


@cache
def load_templates(name: str) -> dict[str, Any]:
    """Return the tables of `templates/NAME.toml`, with each string split at whitespace into a list."""

    def split_strings(value: Any) -> Any:
        return value.split() if isinstance(value, str) else {key: split_strings(item) for key, item in value.items()}

    path = Path(__file__).parent / "templates" / f"{name}.toml"
    return split_strings(tomllib.loads(path.read_text(encoding="utf-8")))


@cache
def compile_held_out_names() -> re.Pattern[str]:
    """Return a pattern for the names in the example facts and the `listening` set, which training must not see."""
    names = {fact.head for fact in read_example_facts()}
    for path in (get_bundled_directory("examples") / "listening").glob("*.jsonl"):
        names |= {json.loads(line)["name"] for line in path.read_text(encoding="utf-8").splitlines()}
    return re.compile("|".join(map(re.escape, sorted(names))))


def fill_template(template: str, name: str, label: str) -> Doc:
    """Return `template` with `name` in its slot X, as an entity unless `label` is `OTHER_LABEL`."""
    start = template.index("X")
    entities = () if label == OTHER_LABEL else (Span(start, start + len(name), label),)
    return Doc(template[:start] + name + template[start + 1 :], entities)


def _get_evidence_templates(label: str) -> dict[str, list[str]]:
    return load_templates("evidence")["other" if label == OTHER_LABEL else label]


def _split_into_clauses(doc: Doc) -> list[Doc]:
    clauses = []
    for match in re.finditer(r"[^，。；：！？]+[。！？]?", doc.text):
        start, end = match.span()
        spans = [span for span in doc.entities if span.start < end and span.end > start]
        if 7 <= end - start <= 32 and all(start <= span.start and span.end <= end for span in spans):
            entities = tuple(Span(span.start - start, span.end - start, span.label) for span in spans)
            clauses.append(Doc(match[0], entities))
    return clauses


class TemplateSampler:
    """Combines the templates with the names and clauses of `docs`, which have `GENERAL_LABELS`."""

    def __init__(self, docs: Sequence[Doc], rng: random.Random) -> None:
        self.rng = rng
        common_words = [(word, tag) for word, count, tag in read_jieba_words() if count >= 30 and 2 <= len(word) <= 4]
        self.nouns = [word for word, tag in common_words if tag == "n"]
        self.content_words = [word for word, tag in common_words if tag in ("n", "v", "a", "i", "l", "z", "t", "m")]
        self.concrete_nouns = [word for group in load_templates("literal").values() for word in group["words"]]
        self.clauses = [clause for doc in docs for clause in _split_into_clauses(doc)] or list(docs)
        self.mentions: dict[str, list[tuple[Doc, Span]]] = defaultdict(list)
        for clause in self.clauses:
            for span in clause.entities:
                if len(span.text) > 1:
                    self.mentions[span.label].append((clause, span))
        pairs = {(span.label, span.text) for doc in docs for span in doc.entities if 2 <= len(span.text) <= 10}
        self.names = {label: sorted(name for other, name in pairs if other == label) for label in GENERAL_LABELS}

    def sample_real_name(self, label: str) -> str:
        return self.rng.choice(self.names[label]) if self.names[label] else self.generate_name()

    def sample_non_word_name(self, label: str) -> str:
        """Return a name that is no dictionary word, so that an informative context labels it without evidence."""
        templates, draw = load_templates("evidence"), self.rng.random()
        if draw < 0.4:
            return self.rng.choice(templates["latin"][label])
        if draw < 0.55 and label == "ORG":
            return "".join(self.rng.choices(ascii_lowercase, k=self.rng.randint(2, 4)))
        return "".join(self.rng.choices(templates["coinage"]["characters"][0], k=self.rng.randint(2, 3)))

    def sample_noun(self) -> str:
        return self.rng.choice(self.concrete_nouns if self.rng.random() < 0.6 else self.nouns)

    def generate_name(self) -> str:
        """Return a new name, composed of nouns, affixes and random characters."""
        choice, parts = self.rng.choice, load_templates("evidence")["coinage"]
        noun, prefix, suffix = self.sample_noun(), choice(parts["before"]), choice(parts["after"])
        stem = "".join(self.rng.choices(parts["characters"][0], k=2))
        character = choice(choice(self.nouns))
        forms = [prefix + noun, prefix + noun[-1], noun + suffix, character + suffix, noun[-1] + suffix]
        return choice([*forms, stem, stem + suffix, stem + noun[-2:], noun[:2] + self.sample_noun()[-2:]])

    def sample_nickname(self) -> str:
        """Return a noun, a new name, or other words or Latin letters whose boundaries only evidence can give."""
        choice, draw = self.rng.choice, self.rng.random()
        if draw < 0.12:
            return choice(self.content_words) + choice(["", "", choice(self.content_words)])[:2]
        if draw < 0.15:
            return "".join(self.rng.choices(ascii_lowercase, k=self.rng.randint(1, 5))) + choice(["", "哥", "站", "社"])
        return self.sample_noun() if draw < 0.65 else self.generate_name()

    def sample_type_name(self, label: str) -> str:
        has_qualifier = label != OTHER_LABEL and self.rng.random() < 0.2
        qualifier = self.rng.choice(load_templates("evidence")["qualifiers"]) if has_qualifier else ""
        return qualifier + self.rng.choice(_get_evidence_templates(label)["kinds"])

    def sample_fact(self, name: str, label: str) -> Fact:
        """Return a fact about `name` that implies `label`: an attribute of that type, an alias, or the type."""
        choice, templates, draw = self.rng.choice, load_templates("evidence"), self.rng.random()
        if draw < 0.16:
            relation, tail = choice(_get_evidence_templates(label)["facts"]).split(":")
            return Fact(name, relation, self.sample_real_name(_SLOT_LABELS[tail]) if tail in _SLOT_LABELS else tail)
        if draw < 0.32 and label != OTHER_LABEL:
            return Fact(name, choice(templates["alias_relations"]), self.sample_real_name(label))
        relations = ["", *templates["kind_relations"], *_get_evidence_templates(label)["relations"]]
        return Fact(name, choice(relations), self.sample_type_name(label))

    def sample_irrelevant_fact(self, name: str) -> Fact:
        return Fact(name, self.rng.choice(load_templates("evidence")["idle_relations"]), self.rng.choice(self.nouns))

    def sample_passage(self, name: str, label: str) -> Doc:
        """Return a labelled passage about `name`, from a template or from a real clause with a `label` entity."""
        if self.mentions.get(label) and self.rng.random() < 0.12:
            return replace_entity(*self.rng.choice(self.mentions[label]), name, label)
        templates, text, spans = _get_evidence_templates(label), "", []
        for part in re.split("([XKPOL])", self.rng.choice(templates["passages"])):
            part_label = label if part == "X" else _SLOT_LABELS.get(part, OTHER_LABEL)
            if part in _SLOT_LABELS:
                part = self.sample_real_name(part_label)
            elif part in ("X", "K"):
                part = name if part == "X" else self.rng.choice(templates["kinds"])
            if part_label != OTHER_LABEL:
                spans.append(Span(len(text), len(text) + len(part), part_label))
            text += part
        return Doc(text, tuple(spans))

    def vary_template(self, template: str) -> str:
        """Randomly add an opening phrase, an adverbial and final punctuation, so that none predicts the label."""
        contexts = load_templates("contexts")
        if template[0] == "X" and template[1] not in "的，这" and self.rng.random() < 0.35:
            template = "X" + self.rng.choice(contexts["asides"]) + template[1:]
        opening = self.rng.choice(contexts["openers"]) if self.rng.random() < 0.2 else ""
        ending = self.rng.choice(["", "", "", "。", "。", "。", "！", "？" if template[-1] == "吗" else "。"])
        return opening + template + ending
