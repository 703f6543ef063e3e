"""The files of an index, which its builder writes and its reader maps."""

from pathlib import Path

import tantivy

VERSION = 1  # increment it when the parser, the classifiers, the text normalization or the files change
CLASSIFIER_PATH = Path(__file__).with_name("classifiers.safetensors")
MAX_NAME_LENGTH = 40

NAMES_FILE = "names.marisa"  # normalized names
KEYS_FILE = "keys.marisa"  # their match keys
KEY_NAMES_FILE = "key-names.npy"  # the id of each key's likeliest name
SENSES_FILE = "senses.npy"  # sorted by name id, then by descending probability
OFFSETS_FILE = "offsets.npy"  # the index of each name's first sense
ENTITIES_FILE = "entities.sqlite"
SCHEMA = "CREATE TABLE entity (entity_index INTEGER PRIMARY KEY, id, title, url, aliases, lead, types, length)"


def open_search_index(directory: Path) -> tantivy.Index:
    """Open or create the index of the character bigrams of each entity's name and definition."""
    schema = tantivy.SchemaBuilder()
    schema.add_text_field("text", tokenizer_name="bigrams", index_option="freq")
    schema.add_unsigned_field("entity", stored=True)
    index = tantivy.Index(schema.build(), path=str(directory))
    index.config_reader(reload_policy="manual")  # as for a corpus: no thread may reload an index that never changes
    index.register_tokenizer("bigrams", tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.ngram(2, 2)).build())
    return index
