"""The graph `default`: the example facts, and a gazetteer from the dictionaries of installed packages."""

from collections.abc import Iterator

from kgner.base.paths import get_bundled_directory
from kgner.knowledge.dictionaries import get_dictionary_versions
from kgner.knowledge.gazetteer import build_gazetteer, build_legacy_gazetteer
from kgner.knowledge.graph_files import read_facts
from kgner.knowledge.source_specs import DEFAULT
from kgner.text.evidence import Fact

_RULES_VERSION = "rules 2"  # increment it when `default` selects other words


def read_example_facts() -> list[Fact]:
    """Read the bundled `examples/facts.tsv`."""
    return list(read_facts(get_bundled_directory("examples") / "facts.tsv", []))


def list_fingerprint_inputs(name: str) -> list[str]:
    """Return the values that identify the content of `default` or `default-1`. A change rebuilds its index."""
    inputs = [*get_dictionary_versions(), *map(str, read_example_facts())]
    return [*inputs, _RULES_VERSION] if name == DEFAULT else inputs


def generate_default_facts(name: str) -> Iterator[Fact]:
    """Yield the facts of `default` or `default-1`: the example facts, then the gazetteer's other words."""
    type_by_word = build_gazetteer() if name == DEFAULT else build_legacy_gazetteer()
    for fact in read_example_facts():
        type_by_word.pop(fact.head, None)
        yield fact
    for word, entity_type in sorted(type_by_word.items()):
        if len(word) > 1:
            yield Fact(word, "", entity_type, guess=True)
