"""Explanations by ablation: each window is tagged without any evidence, and without each piece of it."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, chain

from kgner.inputs.preprocessor import Preprocessor
from kgner.inputs.window_input import EvidenceKey, WindowInput, get_evidence_key
from kgner.knowledge.retrieval import USER_PASSAGE_SOURCE
from kgner.tagging.consistency import DocumentNames, Predict, find_confident_names
from kgner.tagging.decoding import LabelledName, WindowPrediction, WindowResult, get_window_results
from kgner.tagging.effects import EvidenceCause, EvidenceEffect
from kgner.text.doc import Doc
from kgner.text.evidence import Evidence, Fact
from kgner.text.span import Span

WINDOWS_PER_CHUNK = 64
MAX_EXTRA_WINDOWS = 16  # that are tagged again for one ablation, only to update the document's confident names
type Ablation = tuple[int, EvidenceKey]  # a window's index, and the evidence that is excluded


def explain_documents(
    predict: Predict, preprocessor: Preprocessor, docs: Sequence[Doc], offsets: range | None = None
) -> Iterator[list[EvidenceEffect]]:
    """Yield the effects in each of `docs`, or only those in the windows that own some of `offsets`."""
    explainers = [DocumentExplainer(predict, preprocessor, doc, get_window_results(doc)) for doc in docs]
    selections = [explainer.select_windows(offsets) for explainer in explainers]
    windows = chain.from_iterable(selection.values() for selection in selections)
    baselines = predict(window.input.without_evidence(preprocessor.config) for window in windows if window.evidence)
    for explainer, selection in zip(explainers, selections, strict=True):
        effects: list[EvidenceEffect] = []
        for chunk in batched(selection.items(), WINDOWS_PER_CHUNK):  # noqa: B911
            effects += explainer.explain_windows(
                {index: next(baselines) if window.evidence else None for index, window in chunk}
            )
        yield sorted(effects, key=lambda effect: effect.span)


@dataclass(frozen=True)
class DocumentExplainer:
    predict: Predict
    preprocessor: Preprocessor
    doc: Doc
    windows: Sequence[WindowResult]

    def select_windows(self, offsets: range | None) -> dict[int, WindowResult]:
        return {
            index: result
            for index, result in enumerate(self.windows)
            if offsets is None
            or (result.window.output_start < offsets.stop and offsets.start < result.window.output_end)
        }

    def explain_windows(self, baselines: Mapping[int, WindowPrediction | None]) -> Iterator[EvidenceEffect]:
        """`baselines` maps a window's index to its prediction without evidence, or to None if it has no evidence."""
        candidates = {index: self._select_candidates(index, baseline) for index, baseline in baselines.items()}
        ablations = self._predict_ablations(
            [(index, get_evidence_key(item)) for index in candidates for item in candidates[index]]
        )
        indices = [index for index in baselines if candidates[index] or self._find_unused_facts(index)]
        predictions = dict(zip(indices, self.predict(self.windows[index].input for index in indices), strict=True))
        for index, baseline in baselines.items():
            entities = self._get_entities(index)
            if baseline is None:
                yield from (EvidenceEffect(span, "no_evidence", span.score or 0.0) for span in entities)
            elif index not in predictions:
                yield from (EvidenceEffect(span, "same", baseline.get_probability(span)) for span in entities)
            else:
                ablated = {evidence: ablations[index, get_evidence_key(evidence)] for evidence in candidates[index]}
                yield from self._compare_predictions(entities, predictions[index], baseline, ablated)
                for start, end, fact in self._find_unused_facts(index):
                    if fact in predictions[index].scores.unsupported_facts:
                        head = Span(start, end, fact.tail, self.doc.text[start:end], 0.0)
                        yield EvidenceEffect(head, "unfit", 0.0, (EvidenceCause(fact, 0.0),))

    def _get_entities(self, index: int) -> Sequence[Span]:
        window, entities = self.windows[index].window, self.doc.entities
        first, last = (bisect_left(entities, offset, key=lambda span: span.start) for offset in window[2:4])
        return entities[first:last]

    def _filter_entities(self, prediction: WindowPrediction) -> set[Span]:
        threshold = self.windows[0].threshold
        return {span for span in prediction.entities if threshold is None or (span.score or 0) > threshold}

    def _select_candidates(self, index: int, baseline: WindowPrediction | None) -> Sequence[Evidence]:
        """The user's evidence is always ablated; a source's only if the baseline has other entities."""
        window = self.windows[index]
        if baseline is None or self._filter_entities(baseline) != set(self._get_entities(index)):
            return window.evidence
        user_facts = set(chain(*window.input.user_facts))
        return [
            item
            for item in window.evidence
            if (item in user_facts if isinstance(item, Fact) else item.source == USER_PASSAGE_SOURCE)
        ]

    def _predict_ablations(self, ablations: Sequence[Ablation]) -> dict[Ablation, WindowPrediction]:
        """Predict each window as `tag(text, without=[evidence])` does."""
        is_consistent = self.preprocessor.config.options.consistent
        keys = dict.fromkeys(key for _, key in ablations if is_consistent)
        extra = [(index, key) for key in keys for index in self._citing_windows[key][:MAX_EXTRA_WINDOWS]]
        first_pass = dict.fromkeys([*ablations, *extra])
        predictions = dict(zip(first_pass, self.predict(map(self._rebuild_input, first_pass)), strict=True))
        second_inputs = {}
        for key in keys:
            names = self._name_counts.copy()
            names.subtract(name for index in self._citing_windows[key] for name in self.windows[index].confident_names)
            names.update(
                name for pair in predictions if pair[1] == key for name in find_confident_names(predictions[pair])
            )
            for ablation in (ablation for ablation in ablations if ablation[1] == key):
                sentence = predictions[ablation].input.sentence
                local_names = [name for name, count in names.items() if count > 0 and name[0] in sentence]
                document_names = DocumentNames(local_names, self.preprocessor)
                if second_input := document_names.build_second_input(self.doc.text, predictions[ablation]):
                    second_inputs[ablation] = second_input
        return predictions | dict(zip(second_inputs, self.predict(second_inputs.values()), strict=True))

    def _rebuild_input(self, ablation: Ablation) -> WindowInput:
        index, key = ablation
        preprocessor = self.preprocessor.restore_user_evidence(self.windows[index].input).exclude_evidence([key])
        return preprocessor.rebuild_input(self.doc.text, self.windows[index].input)

    @cached_property
    def _name_counts(self) -> Counter[LabelledName]:
        return Counter(name for window in self.windows for name in window.confident_names)

    @cached_property
    def _citing_windows(self) -> dict[EvidenceKey, list[int]]:
        indices = defaultdict(list)
        for index, window in enumerate(self.windows):
            for evidence in window.evidence:
                indices[get_evidence_key(evidence)].append(index)
        return indices

    def _compare_predictions(
        self,
        entities: Sequence[Span],
        prediction: WindowPrediction,
        baseline: WindowPrediction,
        ablated: Mapping[Evidence, WindowPrediction],
    ) -> Iterator[EvidenceEffect]:
        baseline_entities = self._filter_entities(baseline)
        ablated_entities = {evidence: self._filter_entities(other) for evidence, other in ablated.items()}
        # A span that only the previous window kept out of the document was not removed by evidence.
        removed = baseline_entities.union(*ablated_entities.values()).difference(
            self._filter_entities(prediction), entities
        )
        for span in (*entities, *removed):
            is_tagged = span not in removed
            causes = [
                EvidenceCause(evidence, ablated[evidence].get_probability(span))
                for evidence, spans in ablated_entities.items()
                if (span in spans) != is_tagged
            ]
            causes.sort(key=lambda cause: cause.without, reverse=not is_tagged)
            differs = (span in baseline_entities) != is_tagged
            if not is_tagged:
                span = replace(span, text=self.doc.text[span.start : span.end], score=prediction.get_probability(span))
            outcome = "removed" if not is_tagged else "found" if causes or differs else "same"
            yield EvidenceEffect(span, outcome, baseline.get_probability(span), tuple(causes), differs)

    def _find_unused_facts(self, index: int) -> list[tuple[int, int, Fact]]:
        """Return the window's asserted facts whose head overlaps no entity."""
        result, entities = self.windows[index], self._get_entities(index)
        return [
            (start, end, fact)
            for start, end, fact in (result.citations if result.input.matches else ())
            if isinstance(fact, Fact)
            and not (fact.guess or fact.is_non_entity)
            and result.window.output_start <= start < result.window.output_end
            and not any(span.start < end and start < span.end for span in entities)
        ]
