"""The model input for one window of a text. The app draws its trees and masks from this alone."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kgner.base.errors import SourceError
from kgner.inputs.config import ModelConfig
from kgner.inputs.tree import SentenceTree, build_tree
from kgner.text.evidence import Citation, Evidence, Fact, HeadMatch, Passage, RetrievalResult, WindowEvidence
from kgner.text.span import Span
from kgner.text.windows import Window

type EvidenceKey = Fact | str  # a fact, or a passage's text


def get_evidence_key(evidence: Evidence) -> EvidenceKey:
    """Return what identifies `evidence` across windows, in which a passage has different scores."""
    return evidence.text if isinstance(evidence, Passage) else evidence


class UserEvidence(NamedTuple):
    """What the user adds to the graph's or the search's evidence, and takes from it."""

    text_facts: frozenset[Fact] = frozenset()  # those of the user's facts that came with the text
    passages: tuple[str, ...] = ()  # read in each window that shares a term with them
    search_results: tuple[str, ...] | None = None  # passages that replace the search
    excluded: frozenset[EvidenceKey] = frozenset()  # treated as absent from every source


@dataclass(frozen=True, slots=True)
class WindowInput:
    """Two inputs are equal if a model gives them the same scores."""

    window: Window
    sentence: str  # the window's normalized text
    offsets: tuple[int, ...]  # of each character of `sentence` in the text
    tree: SentenceTree
    matches: tuple[HeadMatch, ...] = ()
    retrieval: RetrievalResult | None = None
    error: str = ""  # why a live source failed; the window then lacks its evidence
    mention_facts: frozenset[Fact] = frozenset()  # facts that came with the text and match once in this window
    has_user_evidence: bool = False
    unverified_facts: frozenset[Fact] = frozenset()  # entries of a large term list; see `TermFilter`
    # With these, an explanation rebuilds the window without one piece of evidence.
    user: UserEvidence = field(default=UserEvidence(), compare=False, repr=False)
    user_facts: tuple[tuple[Fact, ...], ...] = field(default=(), compare=False, repr=False)  # each graph's matches

    @property
    def passages(self) -> tuple[Passage, ...]:
        return self.retrieval.passages if self.retrieval else ()

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        """Each fact and passage that the model is given."""
        return (*dict.fromkeys(branch.fact for branch in self.tree.branches), *self.passages)

    @property
    def citations(self) -> tuple[Citation, ...]:
        """Each fact with the offsets of its head, and each passage with those of the window."""
        offsets = dict(zip(self.tree.trunk, self.offsets, strict=True))
        facts = (Citation(offsets[head[0]], offsets[head[-1]] + 1, fact) for fact, head, _ in self.tree.branches)
        return (*facts, *(Citation(self.window.start, self.window.end, passage) for passage in self.passages))

    @property
    def denied_ranges(self) -> set[tuple[int, int]]:
        """The start and end in `sentence` of each string that a fact declares to be no entity."""
        return {match[:2] for match in self.matches for fact in match.facts if fact.is_non_entity}

    def without_evidence(self, config: ModelConfig) -> WindowInput:
        """Return the input for the same window with no fact or passage."""
        tree = build_tree(self.sentence, (), config) if self.tree.branches else self.tree
        return WindowInput(self.window, self.sentence, self.offsets, tree)

    def get_character_range(self, span: Span) -> range:
        """Return the indices in `sentence` that a span of the text covers."""
        return range(bisect_left(self.offsets, span.start), bisect_left(self.offsets, span.end))


def raise_on_source_error[W: WindowEvidence](windows: Iterable[W]) -> Iterator[W]:
    """Yield `windows`, for training and scoring, which a failed look-up would distort.

    Raises:
        SourceError: A window's live source failed.
    """
    for window in windows:
        if window.error:
            raise SourceError(
                "{error} Earlier replies are cached, so the same command goes on from here.", error=window.error
            )
        yield window
