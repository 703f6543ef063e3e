"""Chinese Wikipedia as a graph and as a search: download, parsing, classification, the index, and look-ups."""

from kgner.knowledge.wikipedia.loading import get_wikipedia_index, is_wikipedia_indexed, open_wikipedia_index

__all__ = ["get_wikipedia_index", "is_wikipedia_indexed", "open_wikipedia_index"]
