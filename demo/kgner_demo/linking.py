"""Opens linkers for requests, which must never start the download of Wikipedia."""

from kgner.base.errors import InputError
from kgner.knowledge.source_specs import list_wikipedia_parts
from kgner.knowledge.wikipedia import is_wikipedia_indexed
from kgner.linking.linker import EntityLinker
from kgner.linking.loading import get_link_spec
from kgner.tagging.tagger import Tagger


def is_linker_available(tagger: Tagger) -> bool:
    """Return whether `tagger.open_linker()` needs no download."""
    spec = get_link_spec(tagger.source)
    is_open = tagger.source is not None and spec == tagger.source.spec
    return is_open or all(map(is_wikipedia_indexed, list_wikipedia_parts(spec, "graph")))


def open_offline_linker(tagger: Tagger) -> EntityLinker:
    """Return `tagger.open_linker()`, or raise `InputError` if that would download Wikipedia."""
    if not is_linker_available(tagger):
        raise InputError("Wikipedia is not indexed yet, so there is nothing to link to. Run kgner data fetch zhwiki.")
    return tagger.open_linker()
