"""Derives facts from errors, and measures which errors each fact fixes and introduces."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kgner.analysis.breakdown import AVOIDED, HIT, SpanOutcome
from kgner.analysis.gold_comparison import find_shared_errors
from kgner.analysis.label_compatibility import describe_label
from kgner.analysis.prediction import Prediction
from kgner.analysis.prediction_cache import ProgressCallback
from kgner.analysis.statistics import count_sentence_spans
from kgner.analysis.systems import EvaluationTask
from kgner.knowledge.graph import MAX_HEAD_LENGTH
from kgner.tagging.tagger import Capability, Tagger
from kgner.text.doc import Doc
from kgner.text.evidence import NON_ENTITY_TAIL, Fact
from kgner.text.normalization import normalize_text
from kgner.text.scoring import EntityCounts, find_prediction_errors
from kgner.text.span import Span


class SentenceChange(NamedTuple):
    """How facts changed one prediction. An error that became another error is neither fixed nor broken."""

    sentence_index: int
    prediction: Prediction  # with the facts
    fixed_spans: list[Span]
    broken_spans: list[Span]


@dataclass(frozen=True)
class FactImpact:
    """The result of tagging again with some facts."""

    facts: Sequence[Fact]
    rerun_predictions: Sequence[Prediction]  # of the texts that contain a head
    changes: list[SentenceChange]
    f1: float  # on all the data

    @property
    def fixed_count(self) -> int:
        return sum(len(change.fixed_spans) for change in self.changes)

    @property
    def broken_count(self) -> int:
        return sum(len(change.broken_spans) for change in self.changes)

    @property
    def failure_reason(self) -> str:
        """Why no error was fixed; empty if one was.

        absent: no text contains a head. unmatched: the tagger used none of the facts. ignored: it used one, and
        predicted the same spans. still_wrong: it predicted other spans.
        """
        if self.fixed_count:
            return ""
        if self.changes:
            return "still_wrong"
        if not self.rerun_predictions:
            return "absent"
        citations = (citation for prediction in self.rerun_predictions for citation in prediction.citations or ())
        heads = {normalize_text(fact.head) for fact in self.facts}
        is_used = any(
            isinstance(evidence, Fact) and normalize_text(evidence.head) in heads for _, _, evidence in citations
        )
        return "ignored" if is_used else "unmatched"


@dataclass(frozen=True)
class FactImpactReport:
    by_fact: dict[Fact, FactImpact]  # each fact alone
    combined: FactImpact


def derive_fact(
    error: SpanOutcome,
    gold: Doc,
    tagger: Tagger,
    mapping: Mapping[str, str],
    descriptions: Mapping[str, str] | None = None,
) -> Fact | None:
    """Return the fact that asserts the gold label of `error`, or denies its spurious span.

    Args:
        error: An outcome of the text `gold`.
        gold: The labelled text.
        tagger: The tail of the fact describes one of its labels.
        mapping: Maps the labels of `tagger` to those of `gold`.
        descriptions: The label descriptions that replace the default ones.

    Returns:
        None if no fact applies, or `tagger` accepts no facts.
    """
    if error.kind in (HIT, AVOIDED) or not 0 < len(normalize_text(error.span.text)) <= MAX_HEAD_LENGTH:
        return None
    if not error.gold and any(map(error.span.overlaps, gold.entities)):
        return None  # a fragment of a gold entity, whose own fact fixes it
    fact = Fact(error.span.text, "", NON_ENTITY_TAIL)
    if error.gold:
        label = next((label for label in tagger.labels if mapping.get(label, label) == error.gold.label), None)
        if label is None:
            return None
        description = (descriptions or {}).get(label) or describe_label(label)
        fact = Fact(error.gold.text, "类别", description)
    return fact if Capability.FACTS in tagger.capabilities else None


def derive_safe_facts(
    gold: Sequence[Doc],
    outcomes: Iterable[SpanOutcome],
    tagger: Tagger,
    mapping: Mapping[str, str],
    descriptions: Mapping[str, str] | None = None,
) -> dict[Fact, Doc]:
    """Return a fact for each missed name, with a source text; the most often missed first.

    A name is skipped unless the gold gives it that label at most of its occurrences, since its fact would introduce
    errors. The other arguments are those of `derive_fact`.
    """
    misses: dict[Fact, list[tuple[Doc, Span]]] = defaultdict(list)
    for outcome in outcomes:
        doc = gold[outcome.sentence_index]
        if outcome.gold and (fact := derive_fact(outcome, doc, tagger, mapping, descriptions)):
            misses[fact].append((doc, outcome.gold))
    label_counts = Counter((normalize_text(span.text), span.label) for doc in gold for span in doc.entities)
    corpus = "\n".join(normalize_text(doc.text) for doc in gold)
    return {
        fact: doc
        for fact, ((doc, span), *_) in sorted(misses.items(), key=lambda item: -len(item[1]))
        if 2 * label_counts[normalize_text(span.text), span.label] > corpus.count(normalize_text(span.text))
    }


def measure_fact_impact(
    task: EvaluationTask,
    tagger: Tagger,
    baseline: Sequence[Prediction],
    facts: Sequence[Fact],
    progress: ProgressCallback | None = None,
) -> FactImpactReport:
    """Tag again with each of `facts` alone, and with all of them.

    A text is tagged with only the facts whose head it contains, so a new fact leaves other texts' cache entries valid.

    Args:
        task: The labelled data.
        tagger: Must accept facts.
        baseline: Its predictions without `facts`.
        facts: The facts to measure.
        progress: Receives the number of completed runs.
    """
    texts = [normalize_text(doc.text) for doc in task.gold]
    indices_by_fact = {
        fact: [index for index, text in enumerate(texts) if normalize_text(fact.head) in text] for fact in facts
    }
    baseline_counts = np.array(count_sentence_spans(task.gold, (prediction.doc for prediction in baseline)))
    impacts: list[FactImpact] = []

    def report_progress(*_: int) -> None:
        if progress:
            progress(len(impacts), len(facts) + 1)

    for subset in (*([fact] for fact in facts), facts):
        rerun = _predict_with_facts(task, tagger, {fact: indices_by_fact[fact] for fact in subset}, report_progress)
        indices = sorted(index for index, prediction in rerun.items() if prediction.doc != baseline[index].doc)
        new_counts = count_sentence_spans([task.gold[i] for i in indices], [rerun[i].doc for i in indices])
        totals = np.delete(baseline_counts, indices, axis=0).sum(axis=0) + np.sum(new_counts, axis=0, dtype=int)
        changes = [_compare_predictions(i, task.gold[i].entities, baseline[i], rerun[i]) for i in indices]
        impacts.append(FactImpact(subset, list(rerun.values()), changes, EntityCounts(*totals.tolist()).f1))
    return FactImpactReport(dict(zip(facts, impacts, strict=False)), impacts[-1])


def _predict_with_facts(
    task: EvaluationTask, tagger: Tagger, indices_by_fact: Mapping[Fact, Sequence[int]], progress: ProgressCallback
) -> dict[int, Prediction]:
    facts_by_index: dict[int, list[Fact]] = defaultdict(list)
    for fact, indices in indices_by_fact.items():
        for index in indices:
            facts_by_index[index].append(fact)
    batches: dict[tuple[Fact, ...], list[int]] = defaultdict(list)
    for index, facts in facts_by_index.items():
        batches[tuple(facts)].append(index)
    predictions: dict[int, Prediction] = {}
    for batch_facts, indices in batches.items():
        texts = [task.gold[index].text for index in indices]
        batch = task.predict_texts(tagger.knowing(batch_facts), texts, progress=progress)
        predictions.update(zip(indices, batch, strict=True))
    return predictions


def _compare_predictions(index: int, gold: Sequence[Span], old: Prediction, new: Prediction) -> SentenceChange:
    old_errors, new_errors = (
        {
            span
            for error in find_prediction_errors(gold, prediction.doc.entities)
            if (span := error.gold or error.predicted)
        }
        for prediction in (old, new)
    )
    shared = find_shared_errors(old_errors, new_errors, set(gold))
    return SentenceChange(index, new, sorted(old_errors - shared), sorted(new_errors - shared))
