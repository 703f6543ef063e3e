"""Groups the mentions of tagged texts into distinct entities."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from kgner.base.errors import InputError
from kgner.data.documents import DOCUMENT_SUFFIXES
from kgner.data.formats.tables import to_csv
from kgner.knowledge.graph import FactSource
from kgner.linking.aliases import find_canonical_names, find_facts_by_head
from kgner.linking.declarations import is_generic_name
from kgner.linking.resolution import resolve_entities
from kgner.text.doc import Doc
from kgner.text.evidence import Fact
from kgner.text.link import Link
from kgner.text.normalization import normalize_text
from kgner.text.span import Span

if TYPE_CHECKING:
    from kgner.linking.linker import EntityLinker

MAX_CONTEXTS = 3  # for each entity, in JSON and CSV
CONTEXT_WIDTH = 15  # characters on each side of a mention


class EntityName(NamedTuple):
    """A spelling, exactly as in the text, and its label."""

    text: str
    label: str
    sense_index: int = 0  # tells apart the entities that share both, in text order


class EntityMention(NamedTuple):
    doc_index: int  # the index of `doc`
    doc: Doc
    span: Span

    @property
    def document_id(self) -> str:
        """The field `id`, which the sentences of one article share; else the document's file, or "#" and a number."""
        doc_id, file = self.doc.fields.get("id"), self.doc.fields.get("file")
        if doc_id in (None, "") and isinstance(file, str) and file.lower().endswith((*DOCUMENT_SUFFIXES, ".txt")):
            return file
        return f"#{self.doc_index + 1}" if doc_id in (None, "") else str(doc_id)

    def get_context(self, width: int = CONTEXT_WIDTH) -> tuple[str, str, str]:
        """Return up to `width` characters before the mention, its text, and up to `width` characters after it."""
        text, start, end = self.doc.text, self.span.start, self.span.end
        prefix = text[:start] if start <= width else f"…{text[start - width : start]}"
        suffix = text[end:] if len(text) <= end + width else f"{text[end : end + width]}…"
        return prefix, self.span.text, suffix


@dataclass(frozen=True)
class EntityGroup:
    """One distinct entity: a row of `EntityTable`.

    Attributes:
        names: Its spellings, each with a `text` and a `label`, the most frequent first.
        mentions: Its occurrences, each with a `doc` and a `span`, in text order.
        link: The most frequent link of the mentions, with its highest score.
        definition: That of the linked entry, if the table has a linker that knows it.
    """

    names: tuple[EntityName, ...]
    mentions: tuple[EntityMention, ...]
    link: Link | None = None
    definition: str = ""

    @property
    def text(self) -> str:
        """The most frequent spelling, other than a common noun or a single character."""
        return self.names[0].text

    @property
    def label(self) -> str:
        """The label of that spelling."""
        return self.names[0].label

    @property
    def aliases(self) -> list[str]:
        """The other spellings."""
        return list(dict.fromkeys(name.text for name in self.names if name.text != self.text))

    @property
    def document_ids(self) -> list[str]:
        """The ids of the documents that mention the entity."""
        return list(dict.fromkeys(mention.document_id for mention in self.mentions))

    def to_dict(self, with_link: bool = False) -> dict[str, Any]:
        """With `with_link`, the record also has `link` and `definition`, which may be None."""
        document_ids = self.document_ids
        record = {
            "text": self.text,
            "label": self.label,
            "aliases": self.aliases,
            "mentions": len(self.mentions),
            "documents": len(document_ids),
            "document_ids": document_ids,
            "contexts": ["{}【{}】{}".format(*mention.get_context()) for mention in self.mentions[:MAX_CONTEXTS]],
        }
        link_fields = {"link": self.link and self.link.to_dict(), "definition": self.definition or None}
        return record | link_fields if with_link else record


class EntityTable:
    """The distinct entities of tagged texts.

    Mentions are one entity if they have the same link, or the same label and full name. Names are compared after
    normalization, and a fact can make two of them aliases.

    Args:
        docs: The tagged texts. The facts that they cite are used too.
        graph: Is searched for alias facts about each name.
        facts: Further alias facts.
        linker: Gives the definition of each link.

    Attributes:
        has_links: Whether the texts were linked.
    """

    def __init__(
        self,
        docs: Sequence[Doc],
        graph: FactSource | None = None,
        facts: Iterable[Fact] = (),
        linker: EntityLinker | None = None,
    ) -> None:
        mentions = [EntityMention(index, doc, span) for index, doc in enumerate(docs) for span in doc.entities]
        mentioned_names = {normalize_text(mention.span.text) or mention.span.text for mention in mentions}
        cited_facts = (evidence for doc in docs for _, _, evidence in doc.citations if isinstance(evidence, Fact))
        graph_facts = find_facts_by_head(graph, mentioned_names) if graph is not None else ()
        canonical_names = find_canonical_names({*facts, *cited_facts, *graph_facts}, mentioned_names)
        self.has_links: bool = any(doc.is_linked for doc in docs) or any(mention.span.link for mention in mentions)
        self._linker = linker
        self._mentions: dict[EntityName, list[EntityMention]] = {}
        self._group_keys: dict[EntityName, object] = {}
        sense_indices: dict[tuple[str, str], dict[object, int]] = {}
        for mention, key in zip(mentions, resolve_entities(docs, canonical_names), strict=True):
            spelling = mention.span.text, mention.span.label
            indices = sense_indices.setdefault(spelling, {})
            name = EntityName(*spelling, indices.setdefault(key, len(indices)))
            self._mentions.setdefault(name, []).append(mention)
            self._group_keys[name] = key

    def __contains__(self, name: EntityName) -> bool:
        return name in self._mentions

    def find_names(self, text: str) -> list[EntityName]:
        """Return the spelling `text` with each of its labels.

        Raises:
            InputError: If no entity has that spelling.
        """
        if names := [name for name in self._mentions if name.text == text]:
            return names
        raise InputError('no entity is spelt "{text:.40}". Give a name as the table shows it.', text=text)

    def merge_entities(self, a: EntityName, b: EntityName) -> None:
        """Merge the entities of `a` and `b`. Does nothing unless the texts mention both."""
        if a in self and b in self:
            new_key, old_key = self._group_keys[a], self._group_keys[b]
            self._group_keys = {name: new_key if key == old_key else key for name, key in self._group_keys.items()}

    def separate_name(self, name: EntityName) -> None:
        """Make `name` a separate entity."""
        if name in self:
            self._group_keys[name] = object()

    def list_entities(self) -> list[EntityGroup]:
        """Return the entities, the most mentioned first. Ties keep text order."""
        groups: dict[object, list[EntityName]] = {}
        for name, key in self._group_keys.items():
            groups.setdefault(key, []).append(name)
        return sorted(map(self._build_entity, groups.values()), key=lambda entity: -len(entity.mentions))

    def _build_entity(self, names: list[EntityName]) -> EntityGroup:
        names.sort(
            key=lambda name: (
                is_generic_name(name.text) or len(name.text) == 1,
                -len(self._mentions[name]),
                -len(name.text),
            )
        )
        mentions = [mention for name in names for mention in self._mentions[name]]
        if len(names) > 1:
            mentions.sort(key=lambda mention: (mention.doc_index, mention.span))
        links = [mention.span.link for mention in mentions if mention.span.link]
        link_counts = Counter(link.key for link in links)
        link = max(links, key=lambda link: (link_counts[link.key], link.score or 0), default=None)
        entry = self._linker.find_entry(link) if link and self._linker else None
        return EntityGroup(tuple(names), tuple(mentions), link, entry.definition if entry else "")

    def to_csv(self) -> str:
        """Return a CSV row for each entity. Document ids are omitted, since an Excel cell holds 32,767 characters."""
        header = ["text", "label", "aliases", "mentions", "documents", "contexts"]
        rows: list[list[Any]] = [
            [*header, "link_id", "link_name", "url", "definition"] if self.has_links else [*header]
        ]
        for entity in self.list_entities():
            record, link = entity.to_dict(), entity.link
            rows.append([" | ".join(record[key]) if isinstance(record[key], list) else record[key] for key in header])
            if self.has_links:
                rows[-1] += [link.id, link.name, link.url, entity.definition] if link else [""] * 4
        return to_csv(rows)
