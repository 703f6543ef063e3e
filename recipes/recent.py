"""Model-labelled sentences with what MSRA's news of the 1990s lacks: Latin names, brackets, products and platforms."""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase

from kgner import Doc, Span, Tagger
from kgner.base.files import read_text
from kgner.data.catalog import get_catalog_entry
from kgner.knowledge.dictionaries import LOCATION, ORGANISATION, PERSON, classify_gloss, read_cedict_entries
from kgner.training.augmentation.synthetic import OTHER_LABEL, replace_entity
from kgner.training.augmentation.template_sampler import TemplateSampler, fill_template, load_templates

HELD_OUT_NAMES = re.compile("Zuckerberg|John Key|Moto|B站")  # the tests of the shipped models use them
_LATIN_NAME = re.compile(r"[A-Z][\w&'-]+(?: (?:of |de |van |[A-Z]\. )?[A-Z][\w&'-]+){0,3}(?=,| \()", re.ASCII)


def sample_news_sentences(count: int) -> list[str]:
    """Sample news of 2023. The first file is held out for the benchmarks, and the second for choosing settings."""
    paths = get_catalog_entry("news").fetch()
    files = [set(re.findall(r"[^。！？\n]{6,120}[。！？]", read_text(path))) for path in paths]
    return random.Random(0).sample(sorted(set().union(*files[2:]) - files[0] - files[1]), count)


def pseudo_label(teacher: Tagger, texts: Sequence[str]) -> list[Doc]:
    """Label `texts` with the entities to which `teacher` gives a score above 0.5."""
    return [Doc(doc.text, doc.entities) for doc in teacher.stream(texts, threshold=0.5)]


def _extract_latin_names() -> dict[str, list[str]]:
    """Return the Latin names in CC-CEDICT's glosses, by label."""
    label_by_type, names_by_label = {PERSON: "PER", ORGANISATION: "ORG", LOCATION: "LOC"}, defaultdict(set)
    for entry in read_cedict_entries():
        gloss = entry.glosses[0]
        name, label = _LATIN_NAME.match(gloss), label_by_type.get(classify_gloss(gloss) or "")
        is_foreign = label != "PER" or "·" in entry.word or "・" in entry.word or len(entry.word) > 3
        if entry.is_name and name and label and is_foreign and len(name[0]) < 28 and not HELD_OUT_NAMES.search(name[0]):
            names_by_label[label].add(name[0])
    return {label: sorted(names) for label, names in names_by_label.items()}


class RecentNameGenerator:
    """Puts names into the templates of recent.toml and into the clauses of `docs`."""

    def __init__(self, docs: Sequence[Doc], rng: random.Random) -> None:
        self.rng, self.sampler, self.latin_names = rng, TemplateSampler(docs, rng), _extract_latin_names()
        self.templates = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
        self.full_names = [name.split() for name in self.latin_names["PER"] if " " in name]

    def generate_sentences(self, count: int) -> list[Doc]:
        """Return at most `count` sentences, since those with a held-out name are dropped."""
        weights = {
            self._generate_neutral: 30,
            self._generate_substitution: 18,
            self._generate_bracketed: 17,
            self._generate_product: 23,
            self._generate_platform: 12,
        }
        docs = (generate() for generate in self.rng.choices(list(weights), list(weights.values()), k=count))
        return [doc for doc in docs if not HELD_OUT_NAMES.search(doc.text)]

    def generate_emoji_sentences(self, count: int) -> list[Doc]:
        """Return clauses with emoji directly before or after an entity, and outside its span."""
        return [self._generate_with_emoji() for _ in range(count)]

    def _generate_with_emoji(self) -> Doc:
        clause, span = self.rng.choice(self.sampler.mentions[self.rng.choice(["PER", "PER", "ORG", "LOC"])])
        prefix, suffix = ("".join(self.rng.choices("😊🌸🔥～✨", k=self.rng.choice([0, 1, 1, 2]))) for _ in range(2))
        doc = replace_entity(clause, span, prefix + span.text + suffix, span.label)
        other_spans = (other for other in doc.entities if other.start != span.start)
        return Doc(doc.text, (*other_spans, Span(span.start + len(prefix), span.end + len(prefix), span.label)))

    def _sample_item(self, items: str) -> str:
        return self.rng.choice(items.split()).replace("_", " ")

    def _sample_name(self, label: str) -> str:
        rng, common_names = self.rng, load_templates("evidence")["latin"][label]
        if label != "PER":
            return rng.choice(common_names if rng.random() < 0.35 else self.latin_names[label])
        first_name = rng.choice(common_names) if rng.random() < 0.2 else rng.choice(self.full_names)[0]
        if first_name in common_names and rng.random() < 0.3:
            return first_name
        return f"{first_name} {rng.choice(self.full_names)[-1]}"

    def _sample_neutral_template(self) -> str:
        if self.rng.random() < 0.5:
            return self.sampler.vary_template(self._sample_item(self.templates["neutral"]))
        return self.sampler.vary_template(self.rng.choice(load_templates("contexts")["neutral"]))

    def _sample_template(self, section: str, probability: float) -> str:
        """Return a template of `section` with `probability`, and otherwise a neutral one."""
        if self.rng.random() < probability:
            return self.sampler.vary_template(self._sample_item(self.templates[section]["patterns"]))
        return self._sample_neutral_template()

    def _generate_neutral(self) -> Doc:
        label = self.rng.choice(["PER", "PER", "ORG"])
        return fill_template(self._sample_neutral_template(), self._sample_name(label), label)

    def _generate_substitution(self) -> Doc:
        label = self.rng.choice(["PER", "PER", "PER", "ORG", "ORG", "LOC"])
        return replace_entity(*self.rng.choice(self.sampler.mentions[label]), self._sample_name(label), label)

    def _generate_bracketed(self) -> Doc:
        """The bracketed Latin form of a name is a separate entity."""
        rng, label = self.rng, self.rng.choice(["PER", "PER", "PER", "ORG", "ORG", "LOC"])
        clause, span = rng.choice(self.sampler.mentions[label])
        if label == "PER" and rng.random() < 0.6:
            foreign_name = rng.choice([name for name in self.sampler.names["PER"] if "·" in name])
            clause = replace_entity(clause, span, foreign_name, label)
            span = next(other for other in clause.entities if other.start == span.start)
        opening, closing = rng.choice(["（）", "（）", "()"])
        opening += rng.choice(["Dr. ", "Sir ", "Mr. "]) if label == "PER" and rng.random() < 0.12 else ""
        name, start = self._sample_name(label), span.end + len(opening)
        doc = replace_entity(clause, span, span.text + opening + name + closing, label)
        other_spans = (other for other in doc.entities if other.start != span.start)
        return Doc(doc.text, (*other_spans, span, Span(start, start + len(name), label)))

    def _generate_product(self) -> Doc:
        rng, products = self.rng, self.templates["products"]
        letter = rng.choice(["", "", rng.choice(ascii_uppercase)])
        number = rng.choice([rng.randint(2, 20), rng.randint(10, 99), 100 * rng.randint(1, 50)])
        if rng.random() < 0.8:
            series = self._sample_item(products["series"])
        else:
            series = rng.choice(self.latin_names["ORG"]).split()[0][:7]
        separator = rng.choice([" ", " ", ""])
        suffix = rng.choice(["", "", " " + self._sample_item(products["endings"])])
        name = f"{series}{separator}{letter}{number}{suffix}"
        if rng.random() < 0.3:
            before, after = self._sample_item(products["makers_patterns"]).split("X")
            doc = fill_template(before.replace("M", "X"), self._sample_item(products["makers"]), "ORG")
            return Doc(doc.text + name + after, doc.entities)
        return fill_template(self._sample_template("products", 0.7), name, OTHER_LABEL)

    def _generate_platform(self) -> Doc:
        template = self._sample_template("platforms", 0.75)
        return fill_template(template, self._sample_item(self.templates["platforms"]["names"]), "ORG")
