"""Generates examples for PER, ORG and LOC. A nickname's label follows its evidence, unless its use is literal."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kgner.knowledge.keywords import load_harvesttext
from kgner.text.doc import Doc
from kgner.text.evidence import Fact
from kgner.training.augmentation.synthetic import OTHER_LABEL, SyntheticExample, replace_entity
from kgner.training.augmentation.template_sampler import (
    GENERAL_LABELS,
    TemplateSampler,
    compile_held_out_names,
    fill_template,
    load_templates,
)


class GeneralExampleGenerator:
    """An `ExampleGenerator` that fills the templates with names and clauses from `docs`."""

    def __init__(self, docs: Sequence[Doc], rng: random.Random) -> None:
        self.rng = rng
        self.sampler = TemplateSampler(docs, rng)
        self.nouns = {*self.sampler.nouns, *self.sampler.concrete_nouns}
        self.label_by_name = {name: label for label in GENERAL_LABELS for name in self.sampler.names[label]}
        self.clauses_by_name: dict[str, list[Doc]] = defaultdict(list)
        for mentions in self.sampler.mentions.values():
            for clause, span in mentions:
                self.clauses_by_name[span.text].append(clause)

    def generate_example(self) -> SyntheticExample | None:
        weights = {
            self._fill_neutral_context: 31,
            self._fill_informative_context: 25,
            self._replace_real_entity: 12,
            self._fill_literal_context: 20,
            self._sample_real_literal_use: 12,
        }
        example = self.rng.choices(list(weights), list(weights.values()))[0]()
        if compile_held_out_names().search(example.doc.text):
            return None
        return self._prepend_real_clauses(example) if self.rng.random() < 0.06 else example

    def add_claims(self, doc: Doc) -> SyntheticExample:
        rng, claims = self.rng, []
        if rng.random() < 0.2:
            claims += self._sample_misleading_claims(doc)
        if doc.entities and rng.random() < 0.25:
            span = rng.choice(doc.entities)
            claims.append((span.text, span.label))
            # Evidence about the 南京 of 南京大学 must not split the longer name.
            prefixes = [span.text[:end] for end in range(2, len(span.text)) if span.text[:end] in self.label_by_name]
            if prefixes and rng.random() < 0.6:
                claims[-1] = prefixes[-1], self.label_by_name[prefixes[-1]]
        return SyntheticExample(doc, [claim for claim in claims if not compile_held_out_names().search(claim[0])])

    def _sample_misleading_claims(self, doc: Doc) -> list[tuple[str, str]]:
        """Return at most one claim that a common noun of `doc`, or a random character pair, is a name."""
        words = [word for word in load_harvesttext()[0].seg(doc.text) if word in self.nouns]
        if self.rng.random() < 0.1 and len(doc.text) > 3:
            start = self.rng.randrange(len(doc.text) - 1)
            words = [doc.text[start : start + 2]] if doc.text[start : start + 2].isalpha() else []
        words = [word for word in words if not any(word in span.text for span in doc.entities)]
        return [(self.rng.choice(words), self.rng.choice(GENERAL_LABELS))] if words else []

    def _fill_neutral_context(self) -> SyntheticExample:
        sampler, draw, label = self.sampler, self.rng.random(), self.rng.choice(GENERAL_LABELS)
        template = sampler.vary_template(self.rng.choice(load_templates("contexts")["neutral"]))
        if draw < 0.08:
            return SyntheticExample(fill_template(template, sampler.sample_real_name(label), label))
        if draw < 0.36:
            noun = sampler.sample_noun()
            claims = [(noun, OTHER_LABEL)] if draw < 0.2 else []
            return SyntheticExample(fill_template(template, noun, OTHER_LABEL), claims)
        name = sampler.sample_real_name(self.rng.choice(GENERAL_LABELS)) if draw < 0.43 else sampler.sample_nickname()
        return SyntheticExample(fill_template(template, name, label), [(name, label)])

    def _fill_informative_context(self) -> SyntheticExample:
        sampler, draw, label = self.sampler, self.rng.random(), self.rng.choice(GENERAL_LABELS)
        template = sampler.vary_template(self.rng.choice(load_templates("contexts")["telling"][label]))
        if draw < 0.1:
            return SyntheticExample(fill_template(template, sampler.sample_real_name(label), label))
        if draw < 0.3:
            return SyntheticExample(fill_template(template, sampler.sample_non_word_name(label), label))
        if draw < 0.44:  # without evidence, a common noun is not a name
            return SyntheticExample(fill_template(template, sampler.sample_noun(), OTHER_LABEL))
        name = sampler.sample_nickname()
        return SyntheticExample(fill_template(template, name, label), [(name, label)])

    def _replace_real_entity(self) -> SyntheticExample:
        label, name = self.rng.choice(GENERAL_LABELS), self.sampler.sample_nickname()
        if not self.sampler.mentions[label]:
            return self._fill_informative_context()
        clause, span = self.rng.choice(self.sampler.mentions[label])
        if self.rng.random() < 0.2:
            label = self.rng.choice(GENERAL_LABELS)
        return SyntheticExample(replace_entity(clause, span, name, label), [(name, label)])

    def _fill_literal_context(self) -> SyntheticExample:
        groups = list(load_templates("literal").values())
        (group,) = self.rng.choices(groups, [len(group["patterns"]) for group in groups])
        word = self.rng.choice(group["words"])
        if self.rng.random() < 0.12:
            word = self.rng.choice("小大老红白黑") + word
        template = self.sampler.vary_template(self.rng.choice(group["patterns"]))
        return SyntheticExample(fill_template(template, word, OTHER_LABEL), [(word, self.rng.choice(GENERAL_LABELS))])

    def _sample_real_literal_use(self) -> SyntheticExample:
        for clause in self.rng.choices(self.sampler.clauses, k=10):
            if claims := self._sample_misleading_claims(clause):
                return SyntheticExample(clause, claims)
        return self._fill_literal_context()

    def _prepend_real_clauses(self, example: SyntheticExample) -> SyntheticExample:
        doc = example.doc
        for clause in self.rng.choices(self.sampler.clauses, k=self.rng.randint(1, 6)):
            if not any(name in clause.text for name, _ in example.claims):
                prefix = clause.text.rstrip("。") + "。"
                shift = len(prefix)
                spans = (replace(span, start=span.start + shift, end=span.end + shift) for span in doc.entities)
                doc = Doc(prefix + doc.text, (*clause.entities, *spans))
        return SyntheticExample(doc, example.claims)

    def build_facts(self, example: SyntheticExample) -> dict[Fact, str | None]:
        rng, sampler = self.rng, self.sampler
        facts: dict[Fact, str | None] = {}
        for name, label in example.claims:
            for _ in range(2 if rng.random() < 0.1 else 1):
                facts[sampler.sample_fact(name, label)] = label
            if rng.random() < 0.06:
                facts[sampler.sample_irrelevant_fact(name)] = None
        if rng.random() < 0.1:
            words = [word for word in load_harvesttext()[0].seg(example.doc.text) if len(word) > 1]
            for word in rng.sample(words, min(len(words), 3)):
                if not any(word in name or name in word for name, _ in example.claims):
                    false_match = Fact(word, "", rng.choice(["人名", "地名", "机构"]), guess=True)
                    facts[rng.choice([sampler.sample_irrelevant_fact(word), false_match])] = None
        return facts

    def build_passages(self, example: SyntheticExample) -> list[Doc]:
        rng, doc = self.rng, example.doc
        passages = [self.sampler.sample_passage(name, label) for name, label in example.claims]
        for index, passage in enumerate(passages):
            if rng.random() < 0.08:
                passages[index] = self._prepend_real_clauses(SyntheticExample(passage, example.claims)).doc
        if rng.random() < 0.25:
            related = [clause for span in doc.entities for clause in self.clauses_by_name.get(span.text, ())[:20]]
            clause = rng.choice(related if related and rng.random() < 0.6 else self.sampler.clauses)
            passages += [clause] if clause.text not in doc.text else []
        return passages
