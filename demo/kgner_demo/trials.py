"""Caches the results of the Tag page, so that paging, a reload or an undone edit runs no model."""

import threading
from dataclasses import dataclass, field

from cachetools import TTLCache

from kgner.tagging.effects import EvidenceEffect
from kgner.tagging.tagger import Tagger
from kgner.tagging.what_if import EvidenceEdits, WhatIfResult, tag_with_edits

MAX_CACHED_CHARACTERS = 400_000  # one text counts as at most half of this
CACHE_TTL_SECONDS = 1800


@dataclass(frozen=True)
class ExplainedTrial:
    """A trial whose evidence effects are computed per window, on demand."""

    trial: WhatIfResult
    tagger: Tagger
    _effects_by_window: dict[int, list[EvidenceEffect]] = field(default_factory=dict)

    def get_effects(self, window_index: int) -> list[EvidenceEffect]:
        if window_index not in self._effects_by_window:
            self._effects_by_window[window_index] = self.trial.explain_window(self.tagger, window_index)
        return self._effects_by_window[window_index]


class TrialCache:
    def __init__(self) -> None:
        self._results: TTLCache[tuple[str, str, EvidenceEdits], ExplainedTrial] = TTLCache(
            MAX_CACHED_CHARACTERS,
            CACHE_TTL_SECONDS,
            getsizeof=lambda result: min(len(result.trial.doc.text) + 500, MAX_CACHED_CHARACTERS // 2),
        )
        self._lock = threading.Lock()

    def find_result(self, tagger: Tagger, text: str, edits: EvidenceEdits) -> ExplainedTrial | None:
        key = (tagger.fingerprint, text, edits)
        with self._lock:
            return self._results.get(key)

    def get_or_compute(
        self, tagger: Tagger, text: str, edits: EvidenceEdits, previous: ExplainedTrial | None = None
    ) -> ExplainedTrial:
        """Return the cached result, or tag `text`. A result for which a live source failed is not cached.

        Unchanged windows of `previous` are reused if it came from the same tagger.
        """
        if cached_result := self.find_result(tagger, text, edits):
            return cached_result
        reusable_trial = previous.trial if previous and previous.tagger.fingerprint == tagger.fingerprint else None
        result = ExplainedTrial(tag_with_edits(tagger, text, edits, reusable_trial), tagger)
        if not result.trial.doc.error:
            with self._lock:
                self._results[tagger.fingerprint, text, edits] = result
        return result


TRIAL_CACHE = TrialCache()
