"""What-if analysis: edits to a text's evidence, and the result with them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kgner.inputs.config import ModelConfig
from kgner.inputs.window_input import WindowInput, get_evidence_key
from kgner.knowledge.retrieval import USER_PASSAGE_SOURCE
from kgner.model.backend import WindowScores
from kgner.tagging.decoding import WindowResult, get_window_results
from kgner.tagging.dictionary_patterns import PATTERN_PREFIX
from kgner.tagging.effects import EvidenceEffect
from kgner.tagging.tagger import Capability, Tagger
from kgner.text.doc import Doc
from kgner.text.evidence import Evidence, Fact
from kgner.text.match_keys import to_match_key
from kgner.text.normalization import normalize_text
from kgner.text.windows import Window, split_into_windows


@dataclass(frozen=True)
class EvidenceEdits:
    """The user's facts and passages, and the evidence that is disabled. Browsers store these field names."""

    facts: tuple[Fact, ...] = ()
    passages: tuple[str, ...] = ()
    off: tuple[Fact | str, ...] = ()  # a passage is identified by its text

    def __bool__(self) -> bool:
        return bool(self.facts or self.passages or self.off)

    def is_disabled(self, evidence: Evidence) -> bool:
        return get_evidence_key(evidence) in self.off

    def is_user_evidence(self, evidence: Evidence) -> bool:
        return evidence in self.facts if isinstance(evidence, Fact) else evidence.source == USER_PASSAGE_SOURCE

    def toggle_evidence(self, key: Fact | str, is_enabled: bool) -> EvidenceEdits:
        others = tuple(other for other in self.off if other != key)
        return replace(self, off=others if is_enabled else (*others, key))

    def add_evidence(self, key: Fact | str) -> EvidenceEdits:
        if isinstance(key, Fact):
            return replace(self, facts=tuple(dict.fromkeys([*self.facts, key]))).toggle_evidence(key, True)
        return replace(self, passages=tuple(dict.fromkeys([*self.passages, key]))).toggle_evidence(key, True)

    def remove_evidence(self, key: Fact | str) -> EvidenceEdits:
        """Delete the user's evidence, or disable that of a graph or a search."""
        facts = tuple(fact for fact in self.facts if fact != key)
        passages = tuple(text for text in self.passages if text != key)
        return EvidenceEdits(facts, passages, self.off).toggle_evidence(key, key in (*self.facts, *self.passages))

    def apply_to(self, tagger: Tagger) -> Tagger:
        """Return `tagger` with those edits that it has the capability for."""
        if Capability.FACTS not in tagger.capabilities:
            return tagger
        passages = self.passages if Capability.PASSAGES in tagger.capabilities else ()
        return tagger.with_evidence(facts=self.facts, extra_passages=passages, without=self.off)


@dataclass(frozen=True)
class WhatIfResult:
    """A text tagged with some edits."""

    doc: Doc
    edits: EvidenceEdits
    windows: tuple[Window, ...]
    available_evidence: tuple[tuple[Evidence, ...], ...]  # in each window, enabled or not
    window_results: Sequence[WindowResult]  # empty unless the tagger is a model
    cache: Mapping[WindowInput, WindowScores]

    def find_window_index(self, offset: int) -> int:
        return _find_window_index(self.windows, offset)

    def explain_window(self, tagger: Tagger, index: int) -> list[EvidenceEffect]:
        """Return the effects in one window. `tagger` is the one that was given to `tag_with_edits`."""
        return tagger.explain_range(self.doc, self.windows[index].output_start, self.windows[index].output_end)


def tag_with_edits(
    tagger: Tagger, text: str, edits: EvidenceEdits, previous: WhatIfResult | None = None
) -> WhatIfResult:
    """Tag `text` with `edits`. The model skips each window whose input it had in `previous`, a result of `tagger`."""
    cache: dict[WindowInput, WindowScores] = {}
    tagger = tagger.with_cache(cache, previous.cache if previous else {})
    doc = edits.apply_to(tagger).tag(text)
    all_enabled = replace(edits, off=()).apply_to(tagger).tag(text) if edits.off else doc
    if results := get_window_results(doc):
        windows = tuple(result.window for result in results)
        available = [
            [*enabled.evidence, *_find_disabled_evidence(enabled.input, edits), *result.evidence]
            for enabled, result in zip(get_window_results(all_enabled), results, strict=True)
        ]
    else:  # the text is split only to be paged through
        windows = tuple(split_into_windows(text, ModelConfig.window))
        available = [[] for _ in windows]
        for citation in (*all_enabled.citations, *doc.citations):
            available[_find_window_index(windows, citation.start)].append(citation.evidence)
    distinct = tuple(tuple({get_evidence_key(item): item for item in items}.values()) for items in available)
    return WhatIfResult(doc, edits, windows, distinct, results, cache)


def stream_with_edits(tagger: Tagger, texts: Iterable[str], edits: EvidenceEdits) -> Iterator[Doc]:
    """Yield the document that `tag_with_edits` gives for each of `texts`."""
    return edits.apply_to(tagger).stream(texts)


def may_differ(text: str, before: EvidenceEdits, after: EvidenceEdits) -> bool:
    """A fact affects only a text that contains its head. A passage or a pattern may affect any."""
    changed = ({*before.facts, *before.passages} ^ {*after.facts, *after.passages}) | ({*before.off} ^ {*after.off})
    sentence = normalize_text(text)
    return any(
        not isinstance(key, Fact) or key.head.startswith(PATTERN_PREFIX) or _has_head(sentence, key) for key in changed
    )


def _has_head(sentence: str, fact: Fact) -> bool:
    return to_match_key(normalize_text(fact.head)) in to_match_key(sentence)


def _find_disabled_evidence(window_input: WindowInput, edits: EvidenceEdits) -> list[Evidence]:
    """Include what the window uses only once other evidence is disabled, so that it can be enabled again."""
    if window_input.retrieval:
        return [passage for passage in window_input.retrieval.dropped if edits.is_disabled(passage)]
    return [key for key in edits.off if isinstance(key, Fact) and _has_head(window_input.sentence, key)]


def _find_window_index(windows: Sequence[Window], offset: int) -> int:
    return max(bisect_right(windows, offset, key=lambda window: window.output_start) - 1, 0)
