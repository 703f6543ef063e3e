"""Caches jieba's dictionary as a memory-mapped segmenter."""

from kgner.knowledge.dictionaries import get_dictionary_versions
from kgner.knowledge.index_cache import load_or_build_index
from kgner.knowledge.word_boundaries import JiebaSegmenter


def load_segmenter() -> JiebaSegmenter:
    """Load the segmenter from `KGNER_HOME`, building it on first use."""
    return load_or_build_index(
        None,
        "words",
        "jieba",
        get_dictionary_versions(),
        lambda directory, _: JiebaSegmenter.from_dictionary().save(directory),
        JiebaSegmenter.load,
    )[0]
