"""The tagger for a checkpoint. It joins the three stages: preprocess, the backend's forward pass, and decode."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched, groupby
from typing import Any

from kgner.base.errors import KgnerError, ModelError
from kgner.base.fingerprint import compute_fingerprint
from kgner.inputs.config import InferenceOptions, ModelConfig
from kgner.inputs.factory import open_preprocessor
from kgner.inputs.preprocessor import Preprocessor
from kgner.inputs.window_input import WindowInput
from kgner.knowledge.source_specs import check_unambiguous, check_web_source_enabled, is_wikipedia_spec
from kgner.knowledge.sources import OpenedSource
from kgner.model.backend import BackendWrapper, InferenceBackend, WindowScores
from kgner.model.cascade import open_backend
from kgner.model.checkpoint import Checkpoint
from kgner.tagging.consistency import enforce_consistency
from kgner.tagging.decoding import WindowPrediction, WindowResult, assemble_document, decode_windows, get_window_results
from kgner.tagging.effects import EvidenceEffect
from kgner.tagging.explain import explain_documents
from kgner.tagging.tagger import CallEvidence, Capability, Tagger, validate_text
from kgner.text.doc import Doc
from kgner.text.evidence import Fact

logger = logging.getLogger("kgner")
DEFAULT_BATCH_SIZE = 256  # windows
PREDICTIONS_VERSION = 7  # increment when the same weights and evidence give other results


@dataclass(frozen=True, repr=False)
class ModelTagger(Tagger):
    backend: InferenceBackend
    preprocessor: Preprocessor
    batch_size: int = DEFAULT_BATCH_SIZE

    @classmethod
    def from_checkpoint(
        cls, checkpoint: Checkpoint, device: str | None = None, precision: str | None = None, **settings: Any
    ) -> ModelTagger:
        """Open the checkpoint's knowledge source, but no weights yet. `settings` are those of `using`."""
        return cls(open_backend(checkpoint, device, precision), open_checkpoint_preprocessor(checkpoint, settings))

    def _tag_texts(self, texts: Iterable[str]) -> Iterator[Doc]:
        queue: Iterator[WindowInput | str]  # each text follows its windows
        queue = (item for text in texts for part in (self.preprocess(text), [text]) for item in part)
        windows: list[WindowResult] = []
        for chunk in batched(queue, 2 * self.batch_size):  # noqa: B911
            predictions = self.predict_windows(item for item in chunk if isinstance(item, WindowInput))
            for item in chunk:
                if isinstance(item, WindowInput):
                    windows.append(next(predictions).to_result())
                    continue
                if self.config.options.consistent:
                    windows = enforce_consistency(self.predict_windows, self.preprocessor, item, windows)
                yield assemble_document(item, windows)
                windows = []

    def preprocess(self, text: str) -> Iterator[WindowInput]:
        for window_input in self.preprocessor.preprocess(validate_text(text)):
            if window_input.error:
                logger.warning("A look-up failed, so the text is tagged without it: %s", window_input.error)
            if dropped := [fact for fact in window_input.tree.dropped if not fact.guess]:
                logger.warning("No room in the sentence tree for %d facts, such as %.60s", len(dropped), dropped[0])
            yield window_input

    def predict_windows(self, inputs: Iterable[WindowInput]) -> Iterator[WindowPrediction]:
        """Run the backend and the decoder over `inputs`, a batch at a time."""
        options = self.config.options
        for batch in batched(inputs, self.batch_size):  # noqa: B911
            yield from decode_windows(self.backend.forward(batch, options), options)

    def __repr__(self) -> str:
        return f"<Tagger {self.config.arch}: {', '.join(self.labels)}>"

    @property
    def config(self) -> ModelConfig:
        return self.preprocessor.config

    @property
    def labels(self) -> tuple[str, ...]:
        return self.config.labels

    @property
    def label_descriptions(self) -> Mapping[str, str]:
        return self.config.label_descriptions

    @property
    def capabilities(self) -> frozenset[Capability]:
        is_supported = {
            Capability.FACTS: self.config.knowledge_kind is not None,
            Capability.PASSAGES: self.config.knowledge_kind == "search",
            Capability.LABELS: self.config.takes_labels,
        }
        return frozenset(capability for capability in Capability if is_supported.get(capability, True))

    @property
    def settings(self) -> Mapping[str, Any]:
        return {name: getattr(self.config.options, name) for name in self.config.option_names}

    @property
    def source(self) -> OpenedSource[Any] | None:
        return self.preprocessor.source

    @property
    def fingerprint(self) -> str:
        return compute_fingerprint(
            PREDICTIONS_VERSION,
            self.backend.compute_fingerprint(self.config.options),
            self.config.to_settings() | {"graph": self.config.has_literal_types, "search": None},
            self.preprocessor.fingerprint_parts,
        )

    @property
    def trained_on(self) -> tuple[str, ...]:
        return self.backend.checkpoint.trained_on

    def prepare(self) -> None:
        self.backend.prepare(self.config.options)

    def using(self, **settings: Any) -> ModelTagger:
        preprocessor = replace(self.preprocessor, config=self.config.apply_options(settings))
        if (kind := self.config.knowledge_kind) and settings.get(kind) is not None:
            check_unambiguous(settings[kind], kind)
            preprocessor = preprocessor.open_source()
        return replace(self, preprocessor=preprocessor)

    def with_cache(
        self, cache: dict[WindowInput, WindowScores], previous: Mapping[WindowInput, WindowScores]
    ) -> ModelTagger:
        return replace(self, backend=_CachingBackend(self.backend, cache, previous))

    def explain_many(self, docs: Sequence[Doc]) -> Iterator[list[EvidenceEffect]]:
        for options, group in groupby(docs, self._get_options):
            tagger = self._with_options(options)
            yield from explain_documents(tagger.predict_windows, tagger.preprocessor, list(group))

    def explain_range(self, doc: Doc, start: int, end: int) -> list[EvidenceEffect]:
        tagger = self._with_options(self._get_options(doc))
        (effects,) = explain_documents(tagger.predict_windows, tagger.preprocessor, [doc], range(start, end))
        return [effect for effect in effects if start <= effect.span.start < end]

    def _get_options(self, doc: Doc) -> InferenceOptions:
        """Return the options that `doc` was tagged with, which have the labels of that call."""
        return next((window.options for window in get_window_results(doc)), self.config.options)

    def _with_options(self, options: InferenceOptions) -> ModelTagger:
        return replace(self, preprocessor=replace(self.preprocessor, config=replace(self.config, options=options)))

    def _tag_in_batches(self, texts: Iterable[str], batch_size: int) -> Iterator[Doc]:
        return replace(self, batch_size=batch_size)._tag_texts(texts)

    def _apply_threshold(self, doc: Doc, threshold: float) -> Doc:
        windows = tuple(replace(window, threshold=threshold) for window in get_window_results(doc))
        return super()._apply_threshold(replace(doc, readings=windows), threshold)

    def _add_global_facts(self, facts: list[Fact]) -> ModelTagger:
        return replace(self, preprocessor=self.preprocessor.with_global_facts(facts))

    def _add_evidence(self, evidence: CallEvidence) -> ModelTagger:
        preprocessor = self.preprocessor.with_text_evidence(evidence.facts, evidence.extra_passages)
        if evidence.passages is not None:
            preprocessor = preprocessor.with_search_results(evidence.passages)
        return replace(self, preprocessor=preprocessor.exclude_evidence(evidence.excluded))


@dataclass(frozen=True, eq=False)
class _CachingBackend(BackendWrapper):
    cache: dict[WindowInput, WindowScores]
    previous: Mapping[WindowInput, WindowScores]

    def forward(self, inputs: Sequence[WindowInput], options: InferenceOptions) -> list[WindowScores]:
        self.cache.update((item, self.previous[item]) for item in inputs if item in self.previous)
        if missing := [item for item in inputs if item not in self.cache]:
            self.cache.update(zip(missing, self.backend.forward(missing, options), strict=True))
        # Equal inputs may come from different user evidence, which an explanation needs.
        return [
            scores._replace(input=replace(scores.input, user=item.user, user_facts=item.user_facts))
            for item, scores in zip(inputs, map(self.cache.__getitem__, inputs), strict=True)
        ]


def open_checkpoint_preprocessor(checkpoint: Checkpoint, settings: Mapping[str, Any]) -> Preprocessor:
    """Open the source that `settings` name, or else the checkpoint's own.

    Raises:
        InputError: A setting is invalid, or the checkpoint names a web service that the operator has not enabled.
        ModelError: The checkpoint's own source cannot be opened.
    """
    config = checkpoint.config.apply_options(settings)
    kind, source, name = config.knowledge_kind, config.knowledge_source, checkpoint.directory.name
    if kind is None or settings.get(kind) is not None:
        return open_preprocessor(config)
    check_web_source_enabled(source, name)
    try:
        preprocessor = open_preprocessor(config)
    except KgnerError as error:
        raise ModelError(
            "{name} reads the {kind} {source}, but {error} Or tag without it: --{kind} none.",
            name=name,
            kind=kind,
            source=source,
            error=error,
        ) from error
    trained_with = checkpoint.last_step.get("knowledge")
    summary = preprocessor.summary
    # No model depends on one export of Wikipedia, so a config that names another is no accident.
    if (
        not trained_with
        or not summary
        or (is_wikipedia_spec(summary.name) and summary.name != trained_with.get("name"))
    ):
        return preprocessor
    if trained_with["fingerprint"] != summary.fingerprint:
        logger.warning("The %s %s has changed since %s was trained with it.", kind, source, name)
    return preprocessor
