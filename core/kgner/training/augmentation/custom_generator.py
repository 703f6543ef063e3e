"""Generates examples for any label set from the user's sentences."""

import random
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from kgner.knowledge.graph import Graph
from kgner.text.doc import Doc
from kgner.text.evidence import Fact
from kgner.text.normalization import normalize_text, normalize_with_offsets
from kgner.text.span import Span
from kgner.training.augmentation.synthetic import OTHER_LABEL, SyntheticExample, replace_entity
from kgner.training.augmentation.template_sampler import load_templates
from kgner.training.examples import UNCERTAIN_LABEL


class CustomExampleGenerator:
    """An `ExampleGenerator` that replaces and moves the entities of real sentences.

    Args:
        docs: The labelled sentences.
        label_descriptions: The synonyms of each label. Entities with other labels are left unchanged.
        rng: The source of all randomness.
        global_rate: The probability that a generated claim becomes a global fact.
    """

    def __init__(
        self,
        docs: Sequence[Doc],
        label_descriptions: Mapping[str, Sequence[str]],
        rng: random.Random,
        global_rate: float = 0.5,
    ) -> None:
        self.label_descriptions, self.rng, self.global_rate = label_descriptions, rng, global_rate
        self.mentions = [(doc, span) for doc in docs for span in self._list_usable_entities(doc)]
        self.names: dict[str, list[str]] = defaultdict(list)
        for label, name in sorted({(span.label, span.text) for _, span in self.mentions}):
            self.names[label].append(name)
        self.gazetteer = Graph.from_facts(Fact(name, "", label) for label in self.names for name in self.names[label])
        runs = [run for doc in docs for run in re.findall(r"\w{2,}", _mask_entities(doc))]
        self.non_entity_strings = runs or ["山水"]

    def _list_usable_entities(self, doc: Doc) -> list[Span]:
        return [span for span in doc.entities if span.label in self.label_descriptions and _is_valid_head(span.text)]

    def add_claims(self, doc: Doc) -> SyntheticExample:
        """The claims are global. One about a substring of an entity teaches the model not to split that entity."""
        rng, claims, spans = self.rng, [], self._list_usable_entities(doc)
        if spans and rng.random() < 0.15:
            claims += [(span.text, span.label) for span in rng.sample(spans, min(len(spans), rng.choice([1, 1, 2])))]
        matches = self.gazetteer.find_matches(*normalize_with_offsets(doc.text, 0, len(doc.text)), 1)
        entity_names = {normalize_text(span.text) for span in spans}
        facts = (match.facts[0] for match in matches)
        false_claims = [(fact.head, fact.tail) for fact in facts if normalize_text(fact.head) not in entity_names]
        if false_claims and rng.random() < 0.3:
            claims.append(rng.choice(false_claims))
        elif (long_spans := [span for span in spans if len(span.text) > 3]) and rng.random() < 0.2:
            span = rng.choice(long_spans)
            length = rng.randint(2, min(len(span.text) - 2, 4))
            substring = rng.choice([span.text[:length], span.text[-length:]])
            if _is_valid_head(substring) and all(substring != other.text for other in spans):
                claims.append((substring, rng.choice([span.label, rng.choice(list(self.label_descriptions))])))
        return SyntheticExample(doc, claims, is_global=True)

    def generate_example(self) -> SyntheticExample | None:
        if not self.mentions:
            return None
        rng, draw = self.rng, self.rng.random()
        doc, span = _crop_to_clauses(*rng.choice(self.mentions))
        if draw < 0.3:  # another name with the same label, and no evidence
            return SyntheticExample(replace_entity(doc, span, rng.choice(self.names[span.label]), span.label))
        label = rng.choice(list(self.label_descriptions)) if rng.random() < 0.4 else span.label
        is_global = rng.random() < self.global_rate
        if draw < 0.6 and (offsets := self._sample_offsets(doc)):  # only the evidence makes this span an entity
            start, end = offsets
            is_global &= not any(other.start <= start and end <= other.end for other in doc.entities)
            new_span, name = Span(start, end, label), doc.text[start:end]
            doc = Doc(doc.text, (*(other for other in doc.entities if not other.overlaps(new_span)), new_span))
        else:
            name = self.sample_name()
            doc = replace_entity(doc, span, name, label)
        if normalize_text(doc.text).count(normalize_text(name)) != 1:
            return None
        if draw > 0.94:
            other_spans = tuple(other for other in doc.entities if other.text != name)
            return SyntheticExample(Doc(doc.text, other_spans), [(name, OTHER_LABEL)])
        return SyntheticExample(doc, [(name, label)], is_global)

    def _sample_offsets(self, doc: Doc) -> tuple[int, int] | None:
        """Return an entity's offsets with one boundary shifted, or random ones; None if they are no valid name."""
        rng = self.rng
        if rng.random() < 0.7:
            span, shift = rng.choice(doc.entities), rng.choice([-4, -3, -2, -2, -1, -1, 1, 2, 3])
            start, end = (span.start - shift, span.end) if rng.random() < 0.5 else (span.start, span.end + shift)
        else:
            start = rng.randrange(len(doc.text))
            end = start + rng.randint(1, 5)
        is_word = 0 <= start < end <= len(doc.text) and doc.text[start:end].isalnum()
        return (start, end) if is_word and _is_valid_head(doc.text[start:end]) else None

    def sample_name(self) -> str:
        """Return a real entity's text, or a random substring of the text outside entities."""
        rng = self.rng
        if rng.random() < 0.25:
            return rng.choice(self.mentions)[1].text
        text, length = rng.choice(self.non_entity_strings), rng.choice([2, 2, 3, 3, 4, 4, 5, 7])
        start = rng.randrange(max(len(text) - length, 0) + 1)
        return text[start : start + length]

    def _sample_type_name(self, label: str) -> str:
        if label != OTHER_LABEL:
            return self.rng.choice(self.label_descriptions[label])
        label_characters = {*"".join("".join(synonyms) for synonyms in self.label_descriptions.values())}
        type_names = load_templates("any_label")["unlikely"]
        return self.rng.choice([name for name in type_names if label_characters.isdisjoint(name)] or type_names)

    def build_facts(self, example: SyntheticExample) -> dict[Fact, str | None]:
        relations = ["", *load_templates("any_label")["relations"]]
        return {
            Fact(name, self.rng.choice(relations), self._sample_type_name(label)): label
            for name, label in example.claims
        }

    def build_passages(self, example: SyntheticExample) -> list[Doc]:
        """A fusion model gets global facts in one fixed template, by which it tells them from passages."""
        template = Fact("X", "类别", "K").to_sentence() if example.is_global else ""
        return [self.sample_passage(name, label, template) for name, label in example.claims]

    def sample_passage(self, name: str, label: str, template: str = "") -> Doc:
        """Return a labelled sentence that gives the type of `name`, from `template` or else a random one."""
        text, spans = "", []
        for part in re.split("([XK])", template or self.rng.choice(load_templates("any_label")["passages"])):
            value = name if part == "X" else self._sample_type_name(label) if part == "K" else part
            if part == "X" and label != OTHER_LABEL:
                spans.append(Span(len(text), len(text) + len(value), label))
            text += value
        return Doc(text, tuple(spans))


def _is_valid_head(text: str) -> bool:
    return 0 < len(normalize_text(text)) <= len(text) <= 40 and "\n" not in text


def _mask_entities(doc: Doc) -> str:
    characters = list(doc.text)
    for span in doc.entities:
        if span.label != UNCERTAIN_LABEL:
            characters[span.start : span.end] = " " * len(span.text)
    return "".join(characters)


def _crop_to_clauses(doc: Doc, span: Span, margin: int = 4) -> tuple[Doc, Span]:
    """Keep the clauses within `margin` characters of `span`. They train as well as a long text, in fewer tokens."""
    boundaries = [0, *(match.end() for match in re.finditer(r"[，。；！？,;\n]", doc.text)), len(doc.text)]
    boundaries = [index for index in boundaries if not any(other.start < index < other.end for other in doc.entities)]
    start = max(index for index in boundaries if index <= max(span.start - margin, 0))
    end = min(index for index in boundaries if index >= min(span.end + margin, len(doc.text)))
    spans = (other for other in doc.entities if start <= other.start < end)
    entities = tuple(Span(other.start - start, other.end - start, other.label) for other in spans)
    return Doc(doc.text[start:end], entities), Span(span.start - start, span.end - start, span.label, span.text)
