"""Reads the public graphs and gazetteers of the catalog, each of which has a fixed layout."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from kgner.base.files import read_text, split_lines
from kgner.knowledge.dictionaries import LOCATION, ORGANISATION, PERSON
from kgner.knowledge.graph_files import parse_graph_rows
from kgner.knowledge.ntriples import split_iri
from kgner.text.evidence import Fact

_LABEL_BY_FILE_NAME = {"人名词典.txt": PERSON, "全国地名大全.txt": LOCATION, "机构名词典.txt": ORGANISATION}
_LABEL_BY_GAZETTEER = {"gazetteers": "", "screen-titles": "影视", "wiki-titles": "条目"}


def read_public_facts(name: str, paths: Sequence[Path], skipped: list[str]) -> Iterator[Fact]:
    """Yield the facts of the public graph `name` from its downloaded `paths`, appending bad rows to `skipped`."""
    if name == "dbpedia-zh":
        tables = {path.name: [line.split("\t") for line in split_lines(read_text(path))] for path in paths}
        entities, relations = (
            {key: split_iri(iri)[0] for key, iri in tables[f"{prefix}_ids_1_cn"]} for prefix in ("ent", "rel")
        )
        for head, relation, tail in tables["triples_1"]:
            if len(entities[head]) > 1:
                yield Fact(entities[head], relations[relation], entities[tail])
        return
    for path in paths:
        if name in _LABEL_BY_GAZETTEER:
            label = _LABEL_BY_GAZETTEER[name] or _LABEL_BY_FILE_NAME[path.name]
            terms = (line.split()[0] for line in split_lines(read_text(path)) if line.strip())
            yield from (Fact(term, "", label, guess=True) for term in terms if len(term) > 1)
        else:  # K-BERT's graphs keep their heads as published, since trained models and results depend on them
            rows = parse_graph_rows(read_text(path), path.name, skipped, [], split_senses=False)
            yield from (row.fact for row in rows)
