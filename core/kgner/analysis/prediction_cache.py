"""Caches predictions by tagger fingerprint and text, so that an interrupted run resumes."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kgner.analysis.prediction import Prediction
from kgner.analysis.sqlite_table import open_table
from kgner.base.errors import StorageError
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.paths import get_home_directory
from kgner.inputs.window_input import raise_on_source_error
from kgner.tagging.tagger import Tagger

FORMAT_VERSION = 2  # of `Prediction.to_record`
CHUNK_SIZE = 128  # texts between two writes
ProgressCallback = Callable[[int, int], None]  # the completed count and the total count
_SCHEMA = "CREATE TABLE predictions (key BLOB PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID"


def predict_cached(
    tagger: Tagger,
    texts: Sequence[str],
    *,
    explain: bool = False,
    progress: ProgressCallback | None = None,
    cache_directory: Path | None = None,
) -> list[Prediction]:
    """Tag `texts`, running `tagger` only on those that are not cached.

    Args:
        tagger: Its fingerprint selects the cache file.
        texts: May repeat.
        explain: Also run each text without its evidence, to fill `Prediction.effects`.
        progress: Called before each chunk of uncached texts.
        cache_directory: The cache directory; by default `predictions/` in `KGNER_HOME`.

    Returns:
        A prediction for each text, in order.

    Raises:
        KgnerError: If the tagger or a live knowledge source fails. Earlier chunks stay cached.
    """
    cache = PredictionCache(cache_directory or get_home_directory() / "predictions", tagger.fingerprint)
    by_text = cache.read_predictions(set(texts))
    uncached_texts = [
        text for text in dict.fromkeys(texts) if text not in by_text or (explain and by_text[text].effects is None)
    ]
    for start in range(0, len(uncached_texts), CHUNK_SIZE):
        if progress:
            progress(start, len(uncached_texts))
        predictions = list(_run_tagger(tagger, uncached_texts[start : start + CHUNK_SIZE], explain))
        if tagger.fingerprint == cache.tagger_fingerprint:  # it differs if a knowledge file changed meanwhile
            cache.write_predictions(predictions)
        by_text |= {prediction.doc.text: prediction for prediction in predictions}
    return [by_text[text] for text in texts]


def _run_tagger(tagger: Tagger, texts: Sequence[str], explain: bool) -> Iterator[Prediction]:
    tagger.prepare()
    start_time = time.perf_counter()
    docs = tagger.tag_many(texts)
    seconds_per_character = (time.perf_counter() - start_time) / max(sum(map(len, texts)), 1)
    list(raise_on_source_error(window for doc in docs for window in doc.readings))  # raises if a live source failed
    explanations = tagger.explain_many(docs if explain else [])
    for doc in docs:
        effects = next(explanations) if explain else None if doc.citations else ()
        yield Prediction.from_tagged_doc(doc, effects, seconds_per_character * len(doc.text))


@dataclass(frozen=True)
class PredictionCache:
    directory: Path
    tagger_fingerprint: str

    @property
    def path(self) -> Path:
        return self.directory / f"{compute_fingerprint(self.tagger_fingerprint)}-{FORMAT_VERSION}.sqlite"

    def read_predictions(self, texts: Iterable[str]) -> dict[str, Prediction]:
        """Return the cached predictions by text. A corrupt file is deleted, since it can be recomputed."""
        if not self.path.exists():
            return {}
        query = "SELECT record FROM predictions WHERE key = ?"
        try:
            with open_table(self.path, FORMAT_VERSION, _SCHEMA) as db:
                rows = ((text, db.execute(query, [_hash_text(text)]).fetchone()) for text in texts)
                return {text: Prediction.from_record(text, json.loads(row[0])) for text, row in rows if row}
        except StorageError, ValueError, TypeError:
            self.path.unlink(missing_ok=True)
            return {}

    def write_predictions(self, predictions: Iterable[Prediction]) -> None:
        rows = [(_hash_text(prediction.doc.text), json.dumps(prediction.to_record())) for prediction in predictions]
        with open_table(self.path, FORMAT_VERSION, _SCHEMA, write=True) as db:
            db.executemany("REPLACE INTO predictions VALUES (?, ?)", rows)


def _hash_text(text: str) -> bytes:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).digest()
