"""Parses N-Triples, naming each resource by its label or else by the last segment of its IRI."""

import re
from collections.abc import Iterator
from operator import itemgetter
from typing import Any
from urllib.parse import unquote

from kgner.base.files import iter_lines
from kgner.base.messages import format_message
from kgner.data.formats.json_values import LineReporter
from kgner.knowledge.graph_tables import RawGraphRow

_LABEL_PREDICATES = ("rdf-schema#label", "core#prefLabel", "schema.org/name")
_ALIAS_PREDICATES = ("core#altLabel", "schema.org/alternateName")
_FIRST_NON_CHINESE_RANK = 4


def is_ntriples(text: str) -> bool:
    return bool(re.search(r"^(<[^>\s]+>|_:\S+)\s+<[^>\s]+>\s.*\.\s*$", text[:10_000], re.MULTILINE))


def split_iri(iri: str) -> tuple[str, str]:
    """Return the name and the sense in an IRI's last segment: `…/民族陣線_(法國)` gives 民族陣線 and 法國."""
    segment = unquote(re.split(r"[/#]", iri.rstrip("/"))[-1]).replace("_", " ")
    match = re.search(r" \(([^()]*)\)$", segment)
    return (segment[: match.start()], match[1]) if match else (segment, "")


def parse_ntriples(text: str, skip_row: LineReporter) -> Iterator[RawGraphRow]:
    """Yield each triple once for every Chinese label of its subject. The subject's IRI is the row's id."""
    from rdflib import BNode, Literal
    from rdflib.exceptions import ParserError
    from rdflib.plugins.parsers.ntriples import W3CNTriplesParser

    triples: list[tuple[int, Any, Any, Any]] = []
    ranked_labels: dict[Any, list[tuple[int, str]]] = {}

    class TripleSink:
        def triple(self, head: Any, relation: Any, tail: Any) -> None:
            if str(relation).endswith((*_LABEL_PREDICATES, *_ALIAS_PREDICATES)) and isinstance(tail, Literal):
                is_alias = str(relation).endswith(_ALIAS_PREDICATES)
                rank = _rank_label(str(tail), (tail.language or "").lower(), is_alias)
                ranked_labels.setdefault(head, []).append((rank, str(tail)))
            else:
                triples.append((line_number, head, relation, tail))

    def list_names(term: Any) -> list[str]:
        """Return the names of `term`, best first. An unlabelled blank node has none."""
        if isinstance(term, Literal):
            return [str(term)]
        if term not in ranked_labels:
            return [] if isinstance(term, BNode) else [split_iri(term)[0]]
        labels = sorted(ranked_labels[term], key=itemgetter(0))
        return list(dict.fromkeys(name for rank, name in labels if rank < _FIRST_NON_CHINESE_RANK)) or [labels[0][1]]

    parser = W3CNTriplesParser(TripleSink())  # type: ignore[arg-type]
    for line_number, line in enumerate(iter_lines(text), 1):
        try:
            parser.line = line.strip().lstrip("\ufeff")
            parser.parseline()
        except ParserError, ValueError:
            skip_row(
                line_number, format_message("this is not a triple. Write <head> <relation> <tail> and a full stop.")
            )
    for line_number, *terms in triples:
        heads, relations, tails = map(list_names, terms)
        if heads and tails:
            iri = "" if isinstance(terms[0], BNode) else str(terms[0])
            sense = split_iri(iri)[1]
            yield from (RawGraphRow(line_number, [head, relations[0], tails[0]], iri, sense) for head in heads)
        else:
            skip_row(line_number, format_message("a blank node without a label cannot be a head or a tail."))


def _rank_label(label: str, language: str, is_alias: bool) -> int:
    """Lower is better: Chinese before other languages, then labels before aliases, then simplified or English."""
    if not language.startswith("zh") and (language or label.isascii()):
        return _FIRST_NON_CHINESE_RANK + 2 * is_alias + (language not in ("", "en"))
    return 2 * is_alias + (language not in ("zh", "zh-cn", "zh-hans"))
