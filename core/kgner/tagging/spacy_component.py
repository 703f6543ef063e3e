"""kgner as a spaCy component: `nlp.add_pipe("kgner")`. spaCy finds the factory through an entry point."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, tee
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc as SpacyDoc

from kgner.inputs.config import DEFAULT_MODEL
from kgner.text.doc import Doc


class SpacyComponent:
    def __init__(self, model: str, settings: dict[str, Any]) -> None:
        from kgner.tagging.loading import open_tagger

        self.tagger = open_tagger(model, **settings)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.tagger.labels

    def __call__(self, doc: SpacyDoc) -> SpacyDoc:
        return _set_entities(doc, self.tagger.tag(doc.text))

    def pipe(self, docs: Iterable[SpacyDoc], batch_size: int | None = None) -> Iterator[SpacyDoc]:
        docs, lookahead_docs = tee(docs)
        return map(_set_entities, docs, self.tagger.stream(doc.text for doc in lookahead_docs), strict=False)


@Language.factory(
    "kgner", assigns=["doc.ents"], retokenizes=True, default_config={"model": DEFAULT_MODEL, "settings": {}}
)
def make_component(nlp: Language, name: str, model: str, settings: dict[str, Any]) -> SpacyComponent:
    """Create the component. `model` and `settings` are the arguments of `kgner.load`."""
    return SpacyComponent(model, settings)


def _set_entities(doc: SpacyDoc, tagged_doc: Doc) -> SpacyDoc:
    """Add the entities of `tagged_doc` to `doc`, replacing existing entities that they overlap."""
    new_entities = [(span.start, span.end, span.label) for span in tagged_doc.entities]
    covered_offsets = {offset for start, end, _ in new_entities for offset in range(start, end)}
    retained_entities = [
        (entity.start_char, entity.end_char, entity.label_, entity.kb_id_)
        for entity in doc.ents
        if covered_offsets.isdisjoint(range(entity.start_char, entity.end_char))
    ]
    _split_tokens(doc, {offset for entity in new_entities for offset in entity[:2]})
    doc.ents = [doc.char_span(*entity, alignment_mode="contract") for entity in (*new_entities, *retained_entities)]
    return doc


def _split_tokens(doc: SpacyDoc, boundaries: set[int]) -> None:
    """Split each token that contains an entity boundary, because spaCy's entities consist of whole tokens."""
    with doc.retokenize() as retokenizer:
        for token in doc:
            if split_offsets := [offset for offset in range(1, len(token)) if token.idx + offset in boundaries]:
                subtokens = [token.text[start:end] for start, end in pairwise([0, *split_offsets, len(token)])]
                head = (token, 0) if token.head == token else token.head
                retokenizer.split(token, subtokens, heads=[head, *((token, 0) for _ in split_offsets)])
