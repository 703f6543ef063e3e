"""Generates everyday sentences by filling the templates of wiki_sentences.toml with Wikipedia's entities."""

import math
import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Collection
from itertools import accumulate
from pathlib import Path

from kgner import Doc, Span
from kgner.knowledge.dictionaries import read_jieba_words
from kgner.knowledge.wikipedia.articles import NameKind
from kgner.knowledge.wikipedia.entity_types import load_entity_types
from kgner.knowledge.wikipedia.index import WikipediaIndex
from kgner.text.normalization import normalize_text

PHRASES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
CATEGORY_BY_TYPE = {entity_type.name: entity_type.category for entity_type in load_entity_types()}
CATEGORY_BY_TYPE |= dict.fromkeys(PHRASES["names"], "product")
MIN_ARTICLE_LENGTH = 500
MAX_NAME_LENGTH = 12
INVENTED_SHARE = 0.12  # of the names, which then have no article
LITERAL_SHARE = 0.2  # of the sentences, which then have no entity
_SLOT = re.compile(r"(X|\{\w+\})")


def split_items(text: str) -> list[str]:
    return [item.replace("_", " ") for item in text.split()]


class SentenceGenerator:
    """Each entity is labelled with its type."""

    def __init__(self, index: WikipediaIndex, excluded_names: Collection[str], rng: random.Random) -> None:
        """`excluded_names` are normalized names that must not occur as entities, since they are evaluated."""
        self.rng = rng
        self.nouns = [word for word, count, tag in read_jieba_words() if tag == "n" and count >= 150 and len(word) == 2]
        weighted_names = _collect_names(index)
        weighted_names |= {name: dict.fromkeys(split_items(text), 1.0) for name, text in PHRASES["names"].items()}
        self.names, self.cumulative_weights = {}, {}
        for type_name, weights in weighted_names.items():
            self.names[type_name] = [name for name in weights if normalize_text(name) not in excluded_names]
            self.cumulative_weights[type_name] = list(accumulate(weights[name] for name in self.names[type_name]))
        self.templates = [
            (template, types)
            for key, text in PHRASES["templates"].items()
            if (types := [type_name for type_name in key.split() if self.names.get(type_name)])
            for template in split_items(text)
        ]
        self.template_weights = list(accumulate(min(len(types), 9) ** 0.5 for _, types in self.templates))
        self.neutral_templates = split_items(next(reversed(PHRASES["templates"].values())))
        self.literal_sentences = split_items(PHRASES["literal"]["sentences"])

    def generate_sentence(self) -> Doc:
        rng = self.rng
        clauses = [self._draw_literal_clause() if rng.random() < LITERAL_SHARE else self._draw_named_clause()]
        if rng.random() < 0.4:
            has_name = any(label for _, label in clauses[0]) and rng.random() < 0.3
            clauses.append(self._draw_named_clause() if has_name else [(rng.choice(self.literal_sentences), "")])
            rng.shuffle(clauses)
            clauses.insert(1, [(rng.choice("，，，， 。"), "")])
        opener = rng.choice(split_items(PHRASES["openers"])) if rng.random() < 0.25 else ""
        closer = rng.choice(split_items(PHRASES["closers"])) if rng.random() < 0.4 else ""
        text, spans = opener, []
        for piece, label in (piece for clause in clauses for piece in clause):
            if label:
                spans.append(Span(len(text), len(text) + len(piece), label))
            text += piece
        return Doc(text + closer, tuple(spans))

    def _draw_literal_clause(self) -> list[tuple[str, str]]:
        rng = self.rng
        if rng.random() < 0.5:
            return [(rng.choice(self.literal_sentences), "")]
        templates = self.neutral_templates if rng.random() < 0.3 else split_items(PHRASES["literal"]["noun_templates"])
        return [(_SLOT.sub(lambda _: rng.choice(self.nouns), rng.choice(templates)), "")]

    def _draw_named_clause(self) -> list[tuple[str, str]]:
        ((template, types),) = self.rng.choices(self.templates, cum_weights=self.template_weights)
        main_type, pieces = self.rng.choice(types), []
        for piece in _SLOT.split(template):
            if not _SLOT.fullmatch(piece):
                pieces.append((piece, ""))
                continue
            type_name = main_type if piece in ("X", "{同类}") or piece[1:-1] not in self.names else piece[1:-1]
            entity = (self._draw_name(type_name), type_name)
            is_bracketed = CATEGORY_BY_TYPE[type_name] == "work" and self.rng.random() < 0.1
            pieces += [("《", ""), entity, ("》", "")] if is_bracketed else [entity]
        return pieces

    def _draw_name(self, type_name: str) -> str:
        rng, category = self.rng, CATEGORY_BY_TYPE[type_name]
        (name, other_name) = rng.choices(self.names[type_name], cum_weights=self.cumulative_weights[type_name], k=2)
        if rng.random() >= INVENTED_SHARE or category in ("goods", "medical", "other"):
            return name
        if category == "person":
            return rng.choice(PHRASES["family_names"]) + "".join(rng.sample(PHRASES["given_names"], rng.randint(1, 2)))
        head = rng.choice(self.nouns) if name.isascii() or rng.random() < 0.5 else name[:2]
        return head + (rng.choice(self.nouns) if other_name.isascii() else other_name[-2:])


def _collect_names(index: WikipediaIndex) -> dict[str, dict[str, float]]:
    """Return the names of each type, weighted so that prominent entities and short names are drawn more often."""
    names: dict[str, dict[str, float]] = defaultdict(dict)
    for name, kind, sense in index.iterate_senses():
        is_title = kind in (NameKind.TITLE, NameKind.QUALIFIED_TITLE)
        if len(name) > MAX_NAME_LENGTH or not (is_title or sense.probability > 0.4) or name[0].isdigit():
            continue
        entity = index.get_entity(sense.entity_index)
        if entity.prominence >= math.log(MIN_ARTICLE_LENGTH) and entity.types[sense.type_name] >= 0.8:
            length_factor = 1.0 if len(name) <= 4 or name.isascii() else 0.7 ** (len(name) - 4)
            weight = math.exp(min(entity.prominence, 9)) * length_factor * (1.0 if is_title else 0.5)
            names[sense.type_name][entity.get_spelling(name)] = weight
    return names
