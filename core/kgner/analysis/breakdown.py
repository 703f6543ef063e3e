"""Groups every gold and predicted span by facet, so that each metric leads to its sentences."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kgner.analysis.evaluation import Evaluation, evaluate_predictions
from kgner.analysis.prediction import Prediction
from kgner.analysis.prediction_join import get_doc_id
from kgner.data.formats.tables import to_csv
from kgner.text.doc import Doc
from kgner.text.evidence import Fact, format_evidence
from kgner.text.normalization import normalize_text
from kgner.text.scoring import EntityCounts, find_prediction_errors
from kgner.text.span import Span

HIT = "hit"
AVOIDED = "avoided"  # a wrong span that is predicted only without the evidence
NO_LABEL = "∅"  # in the confusion matrix
EVIDENCE_ROLES = ("none", "idle", "misled", "shifted")  # the values of the CSV column "knowledge"
SLICE_FACETS = ("sentence_length", "entity_length", "seen", "evidence", "confidence")
BIN_EDGES = {
    "sentence_length": (0, 20, 40, 60, 80, 100),
    "entity_length": (1, 2, 3, 4, 6, 10),
    "confidence": (0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99),
}
GroupKey = tuple[str, str]  # a facet and its value, such as ("kind", "missed")


class SpanOutcome(NamedTuple):
    """A hit, or one error."""

    sentence_index: int
    kind: str
    gold: Span | None
    predicted: Span | None
    evidence_role: str = ""  # one of EVIDENCE_ROLES, for an error of an explained prediction

    @property
    def span(self) -> Span:
        span = self.gold or self.predicted
        assert span is not None
        return span


class DataSlice(NamedTuple):
    facet: str
    value: str
    counts: EntityCounts
    error_count: int

    @property
    def metric(self) -> float:
        """F1; or precision for a confidence slice, which holds no missed span."""
        return self.counts.precision if self.facet == "confidence" else self.counts.f1


class CalibrationBin(NamedTuple):
    name: str
    mean_confidence: float
    accuracy: float
    span_count: int


def count_outcomes(outcomes: Collection[SpanOutcome]) -> EntityCounts:
    """Return the numbers of hits, gold spans and predicted spans in `outcomes`."""
    return EntityCounts(
        sum(outcome.kind == HIT for outcome in outcomes),
        sum(outcome.gold is not None for outcome in outcomes),
        sum(outcome.predicted is not None for outcome in outcomes),
    )


def get_bin_names(facet: str) -> list[str]:
    """Return the name of each bin of a numeric `facet`, such as "20–39"."""
    edges = BIN_EDGES[facet]
    upper_bounds = [edge if facet == "confidence" else edge - 1 for edge in edges[1:]]
    ranges = zip(edges, upper_bounds, strict=False)
    return [*(f"{low}" if low == high else f"{low}–{high}" for low, high in ranges), f"≥ {edges[-1]}"]


_BIN_NAMES = {facet: get_bin_names(facet) for facet in BIN_EDGES}


def _get_bin_key(facet: str, value: float) -> GroupKey:
    return facet, _BIN_NAMES[facet][max(bisect_right(BIN_EDGES[facet], value) - 1, 0)]


def _classify_evidence_role(gold: Span | None, predicted: Span | None, prediction: Prediction) -> str:
    """Return how the error changes without evidence.

    none: it had no evidence. idle: the same error. misled: no error. shifted: another error.
    """
    spans = [span for span in (gold, predicted) if span]
    effects = [effect for span in spans for effect in prediction.find_effects(span)]
    if not effects:
        return "idle" if any(map(prediction.find_evidence, spans)) else "none"
    ablated = prediction.entities_without_evidence
    is_correct = gold in ablated if gold else not any(effect.outcome == "removed" for effect in effects)
    return "misled" if is_correct and predicted not in ablated else "shifted"


class ErrorBreakdown:
    """One system's hits and errors. `groups` holds them by facet and value.

    Args:
        gold: The labelled texts.
        predictions: One for each text of `gold`, in the same order.
        training_names: The normalized entity texts of the training data, for the facet "seen".

    Raises:
        InputError: If the texts of `gold` and `predictions` differ.
    """

    def __init__(
        self, gold: Sequence[Doc], predictions: Sequence[Prediction], training_names: Collection[str] | None = None
    ) -> None:
        self.gold, self.predictions, self.training_names = gold, predictions, training_names
        self.is_explained = all(prediction.effects is not None for prediction in predictions)
        self.has_evidence = any(prediction.citations for prediction in predictions)
        self.evaluation: Evaluation = evaluate_predictions(gold, [prediction.doc for prediction in predictions])
        self.outcomes = [outcome for index in range(len(gold)) for outcome in self._match_spans(index)]
        groups: dict[GroupKey, list[SpanOutcome]] = defaultdict(list)
        for outcome in self.outcomes:
            for key in self._get_group_keys(outcome):
                groups[key].append(outcome)
        for key, outcome in dict.fromkeys(self._attribute_to_evidence()):
            groups[key].append(outcome)
        self.groups = dict(groups)

    def _match_spans(self, index: int) -> Iterator[SpanOutcome]:
        gold_spans, prediction = dict.fromkeys(self.gold[index].entities), self.predictions[index]
        hits = (span for span in dict.fromkeys(prediction.doc.entities) if span in gold_spans)
        yield from (SpanOutcome(index, HIT, span, span) for span in hits)
        for kind, gold, predicted in find_prediction_errors(list(gold_spans), prediction.doc.entities):
            role = _classify_evidence_role(gold, predicted, prediction) if self.is_explained else ""
            yield SpanOutcome(index, kind, gold, predicted, role)

    def _get_group_keys(self, outcome: SpanOutcome) -> Iterator[GroupKey]:
        span, prediction = outcome.span, self.predictions[outcome.sentence_index]
        labels = [side.label if side else NO_LABEL for side in (outcome.gold, outcome.predicted)]
        yield from (("all", ""), ("kind", outcome.kind), ("cell", "\t".join(labels)))
        yield from (("label", label) for label in {*labels} - {NO_LABEL})
        yield _get_bin_key("sentence_length", len(prediction.doc.text))
        yield _get_bin_key("entity_length", len(span.text))
        if self.training_names is not None:
            yield "seen", "seen" if normalize_text(span.text) in self.training_names else "unseen"
        if self.has_evidence:
            yield "evidence", "with_evidence" if prediction.find_evidence(span) else "without_evidence"
        if outcome.predicted and outcome.predicted.score is not None:
            yield _get_bin_key("confidence", outcome.predicted.score)
        if outcome.kind != HIT:
            yield from (("errors", ""), ("string", span.text))
        if outcome.evidence_role:
            yield "role", outcome.evidence_role

    def _attribute_to_evidence(self) -> Iterator[tuple[GroupKey, SpanOutcome]]:
        """Yield each outcome that evidence changed: under "changed", and under each fact or passage that caused it."""
        by_gold = {(outcome.sentence_index, outcome.gold): outcome for outcome in self.outcomes}
        by_predicted = {(outcome.sentence_index, outcome.predicted): outcome for outcome in self.outcomes}
        for index, prediction in enumerate(self.predictions):
            for effect in prediction.effects or ():
                outcomes = by_predicted if effect.outcome == "found" else by_gold
                outcome = outcomes.get((index, effect.span)) or SpanOutcome(index, AVOIDED, None, effect.span)
                direction = "helps" if outcome.kind in (HIT, AVOIDED) else "hurts"
                yield ("changed", direction), outcome
                yield from (((direction, format_evidence(cause.evidence)), outcome) for cause in effect.causes)

    def get_group_size(self, facet: str, value: str) -> int:
        return len(self.groups.get((facet, value), ()))

    def get_largest_groups(self, facet: str) -> list[tuple[str, list[SpanOutcome]]]:
        """Return each value of `facet` with its outcomes, the most frequent first."""
        groups = [(value, outcomes) for (name, value), outcomes in self.groups.items() if name == facet]
        return sorted(groups, key=lambda item: (-len(item[1]), item[0]))

    @cached_property
    def slices(self) -> list[DataSlice]:
        """The groups of `SLICE_FACETS`, the lowest metric first."""
        slices = (
            DataSlice(facet, value, count_outcomes(outcomes), sum(outcome.kind != HIT for outcome in outcomes))
            for (facet, value), outcomes in self.groups.items()
            if facet in SLICE_FACETS
        )
        return sorted(slices, key=lambda data_slice: data_slice.metric)

    @cached_property
    def sentence_counts_by_length(self) -> dict[str, tuple[int, int]]:
        """For each sentence-length bin: the number of sentences, and of those with evidence."""
        evidence_flags: dict[str, list[bool]] = defaultdict(list)
        for prediction in self.predictions:
            evidence_flags[_get_bin_key("sentence_length", len(prediction.doc.text))[1]].append(
                bool(prediction.citations)
            )
        return {name: (len(flags), sum(flags)) for name, flags in evidence_flags.items()}

    @cached_property
    def calibration(self) -> list[CalibrationBin]:
        """The confidence bins that hold a prediction."""
        calibration = []
        for name in _BIN_NAMES["confidence"]:
            if outcomes := self.groups.get(("confidence", name)):
                total = sum(outcome.predicted.score or 0 for outcome in outcomes if outcome.predicted)
                accuracy = count_outcomes(outcomes).precision / 100
                calibration.append(CalibrationBin(name, total / len(outcomes), accuracy, len(outcomes)))
        return calibration

    def list_sentences(self, facet: str, value: str) -> list[tuple[int, list[SpanOutcome]]]:
        """Return a group's outcomes by sentence index. Sentences with an error come first."""
        by_sentence: dict[int, list[SpanOutcome]] = defaultdict(list)
        for outcome in self.groups.get((facet, value), ()):
            by_sentence[outcome.sentence_index].append(outcome)
        return sorted(by_sentence.items(), key=lambda item: all(outcome.kind == HIT for outcome in item[1]))

    @cached_property
    def uncovered_names(self) -> list[tuple[str, str, int]]:
        """The text, label and frequency of gold entities that are wrong and head no fact; the most frequent first."""
        fact_heads = {
            (index, start, end)
            for index, prediction in enumerate(self.predictions)
            for start, end, evidence in prediction.citations or ()
            if isinstance(evidence, Fact)
        }
        counts = Counter(
            (gold.text, gold.label)
            for index, _, gold, *_ in self.groups.get(("errors", ""), ())
            if gold and (index, gold.start, gold.end) not in fact_heads
        )
        return sorted(((*name, count) for name, count in counts.items()), key=lambda row: (-row[2], row))

    def format_graph_template(self) -> str:
        """Return `uncovered_names` as a CSV graph file with empty tails."""
        rows = ([name, "类别", "", label, count] for name, label, count in self.uncovered_names)
        return to_csv([["head", "relation", "tail", "gold label", "times missed"], *rows])

    def format_errors_csv(self) -> str:
        """Return a CSV row for each error."""

        def build_span_cells(span: Span | None) -> list[object]:
            return [span.text, span.label, span.start, span.end] if span else ["", "", "", ""]

        def build_row(outcome: SpanOutcome) -> list[object]:
            index, kind, gold, predicted, role = outcome
            prediction = self.predictions[index]
            score = "" if not predicted or predicted.score is None else round(predicted.score, 4)
            evidence = " | ".join(map(format_evidence, prediction.find_evidence(outcome.span)))
            span_cells, doc_id = [*build_span_cells(gold), *build_span_cells(predicted)], get_doc_id(self.gold[index])
            return [index + 1, prediction.doc.text, kind, *span_cells, score, role, evidence, doc_id or ""]

        span_columns = [f"{side}{part}" for side in ("gold", "predicted") for part in ("", " label", " start", " end")]
        header = ["number", "sentence", "error", *span_columns, "score", "knowledge", "evidence", "id"]
        return to_csv([header, *map(build_row, self.groups.get(("errors", ""), ()))])


def collect_entity_names(docs: Iterable[Doc]) -> frozenset[str]:
    """Return the normalized text of every entity in `docs`."""
    return frozenset(normalize_text(span.text) for doc in docs for span in doc.entities)
