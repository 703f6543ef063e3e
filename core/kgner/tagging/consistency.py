"""Document-level consistency: a name that is tagged confidently becomes a fact for its other mentions."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from kgner.inputs.preprocessor import Preprocessor
from kgner.inputs.window_input import WindowInput
from kgner.knowledge.graph import MAX_HEAD_LENGTH, Graph
from kgner.linking.declarations import find_declarations, is_generic_name
from kgner.tagging.decoding import LabelledName, WindowPrediction, WindowResult
from kgner.text.evidence import Fact
from kgner.text.match_keys import to_match_key
from kgner.text.span import Span

DOCUMENT_RELATION = "文中"  # the relation of a fact that is derived from the text itself
MIN_CONFIDENCE = 0.9
type Predict = Callable[[Iterable[WindowInput]], Iterator[WindowPrediction]]


def enforce_consistency(
    predict: Predict, preprocessor: Preprocessor, text: str, windows: Sequence[WindowResult]
) -> list[WindowResult]:
    """Return `windows`, with those that miss a confident name of `text` tagged a second time."""
    names = [find_confident_names(window) for window in windows]
    second_pass = {}
    if any(names) and (len(windows) > 1 or _has_untagged_mention(windows[0].input.sentence, names[0])):
        document_names = DocumentNames([name for window_names in names for name in window_names], preprocessor)
        inputs = {index: document_names.build_second_input(text, window) for index, window in enumerate(windows)}
        second_inputs = {index: window_input for index, window_input in inputs.items() if window_input}
        second_pass = dict(
            zip(second_inputs, map(WindowPrediction.to_result, predict(second_inputs.values())), strict=True)
        )
    return [
        replace(second_pass.get(index, window), confident_names=names[index])
        if names[index]
        else second_pass.get(index, window)
        for index, window in enumerate(windows)
    ]


def find_confident_names(window: WindowResult | WindowPrediction) -> tuple[LabelledName, ...]:
    """Return the name and label of each entity whose score is at least `MIN_CONFIDENCE`.

    A short name that the window declares for such an entity, as in 全称（以下简称X）, counts as one too.
    """
    spans = [span for span in window.entities if (span.score or 0) >= MIN_CONFIDENCE]
    sentence = window.input.sentence
    sentence_spans = [
        Span(indices.start, indices.stop, span.label)
        for span in spans
        if 1 < len(indices := window.input.get_character_range(span)) <= MAX_HEAD_LENGTH
    ]
    declarations = [item for item in find_declarations(sentence, sentence_spans) if not is_generic_name(item.name)]
    return (
        *((sentence[span.start : span.end], span.label) for span in sentence_spans),
        *((item.name.strip("《》"), item.antecedent.label) for item in declarations),
    )


def _has_untagged_mention(sentence: str, names: Sequence[LabelledName]) -> bool:
    """A quick test that spares most short texts the index of `DocumentNames`."""
    sentence_key = to_match_key(sentence)
    return any(sentence_key.count(to_match_key(name)) > names.count((name, label)) for name, label in names)


class DocumentNames:
    """The confident names of one text. A name with two labels, such as a country and its team, is left out."""

    def __init__(self, names: Collection[LabelledName], preprocessor: Preprocessor) -> None:
        label_counts = Counter(name for name, _ in set(names))
        descriptions = preprocessor.config.label_descriptions
        self._preprocessor = preprocessor
        self._labels = {name: label for name, label in names if label_counts[name] == 1}
        self._graph = Graph.from_facts(
            Fact(name, DOCUMENT_RELATION, descriptions[label]) for name, label in self._labels.items()
        )

    def build_second_input(self, text: str, window: WindowResult | WindowPrediction) -> WindowInput | None:
        """Return the window's input with a fact for each name that its entities miss, or None if they miss none."""
        first_input = window.input
        tagged = [(first_input.get_character_range(span), span.label) for span in window.entities]
        asserted = [match for match in first_input.matches if not all(fact.guess for fact in match.facts)]
        facts = []
        for start, end, (fact, *conflicts) in self._graph.find_matches(first_input.sentence, first_input.offsets, 1):
            is_covered = any(
                label == self._labels[fact.head] if indices == range(start, end) else len(indices) >= end - start
                for indices, label in tagged
                if indices.start < end and start < indices.stop
            )
            if not (is_covered or conflicts or any(match.start < end and start < match.end for match in asserted)):
                facts.append(fact)
        if not facts:
            return None
        preprocessor = self._preprocessor.restore_user_evidence(first_input).with_global_facts(facts)
        return replace(preprocessor.rebuild_input(text, first_input), user_facts=first_input.user_facts)
