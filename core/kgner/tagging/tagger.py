"""The interface of every tagger. Annotation, analysis and the app use nothing else of one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum, auto
from itertools import batched, chain
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from kgner.base.errors import InputError, RequestRejectedError
from kgner.inputs.config import MAX_TEXT_LENGTH
from kgner.inputs.label_descriptions import LabelSpec
from kgner.knowledge.graph_files import to_fact
from kgner.tagging.effects import EvidenceEffect
from kgner.text.doc import Doc
from kgner.text.evidence import Evidence, Fact, Passage

if TYPE_CHECKING:
    from kgner.inputs.window_input import WindowInput
    from kgner.knowledge.sources import OpenedSource
    from kgner.linking.linker import EntityLinker
    from kgner.model.backend import WindowScores

type FactLike = Fact | Sequence[str]
type LinkSpec = bool | str | Path | EntityLinker


class Capability(StrEnum):
    """What a tagger supports, beyond finding entities."""

    FACTS = auto()  # `facts=` and `knowing`
    PASSAGES = auto()  # `passages=`
    LABELS = auto()  # `labels=`
    PROBABILITIES = auto()  # scores are probabilities, so `threshold=` applies
    EXPLANATIONS = auto()  # `explain` attributes entities to evidence


class CallEvidence(NamedTuple):
    """The validated arguments of `Tagger.with_evidence`."""

    facts: list[Fact]
    passages: list[str] | None
    extra_passages: list[str]
    excluded: list[Fact | str]


class Tagger(ABC):
    """Finds the entities in texts. `kgner.load` returns one."""

    # A subclass defines `labels`, `fingerprint` and `_tag_texts`.

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]:
        """The labels that entities can have."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Equal for two taggers only if they give the same results. Reading it loads no weights."""

    @abstractmethod
    def _tag_texts(self, texts: Iterable[str]) -> Iterator[Doc]:
        """Yield a document for each of the validated `texts`, in order."""

    @property
    def capabilities(self) -> frozenset[Capability]:
        """Which of `facts`, `passages`, `labels`, `probabilities` and `explanations` this tagger supports."""
        return frozenset()

    @property
    def label_descriptions(self) -> Mapping[str, str]:
        """What each label means, such as 药物 for DRUG, as far as the tagger knows."""
        return {}

    @property
    def settings(self) -> Mapping[str, Any]:
        """The current value of each of a model's inference options."""
        return {}

    @property
    def source(self) -> OpenedSource[Any] | None:
        """The graph or the search that the tagger reads."""
        return None

    @property
    def trained_on(self) -> tuple[str, ...]:
        """The names of its training data, as far as they are known."""
        return ()

    def prepare(self) -> None:  # noqa: B027
        """Load now whatever the first text would have to wait for."""

    def tag(
        self,
        text: str,
        *,
        facts: Iterable[FactLike] = (),
        passages: Iterable[str] | None = None,
        without: Iterable[Evidence | FactLike] = (),
        labels: LabelSpec | None = None,
        threshold: float | None = None,
        batch_size: int | None = None,
        link: LinkSpec = False,
    ) -> Doc:
        """Find the entities in one text.

        Args:
            text: Up to 2,000,000 characters.
            facts: Each is `(head, relation, tail)` or `(term, type)`. They take precedence over the graph.
            passages: Replace the search.
            without: Facts and passages to treat as absent from every source.
            labels: The labels to find: a list of names, or a mapping from each label to its description.
            threshold: From 0 to 1. Only entities with a higher score are kept.
            batch_size: The most windows of a long text that are tagged at once.
            link: As for `stream`.

        Returns:
            The text with its entities.

        Raises:
            InputError: An argument is invalid, or needs a capability that this tagger lacks.
            SourceError: A language model's server, or the download of Wikipedia for `link`, failed.
        """
        tagger = self.with_evidence(facts=facts, passages=passages, without=without)
        return tagger.tag_many([text], labels=labels, threshold=threshold, batch_size=batch_size, link=link)[0]

    def tag_many(
        self,
        texts: Iterable[str],
        *,
        labels: LabelSpec | None = None,
        threshold: float | None = None,
        batch_size: int | None = None,
        link: LinkSpec = False,
    ) -> list[Doc]:
        """Find the entities in several texts, in batches.

        Args:
            texts: Any iterable of texts.
            labels: As for `stream`.
            threshold: As for `stream`.
            batch_size: As for `stream`.
            link: As for `stream`.

        Returns:
            A document for each text, in order.

        Raises:
            InputError: An argument is invalid, or needs a capability that this tagger lacks.
            SourceError: A language model's server, or the download of Wikipedia for `link`, failed.
        """
        return list(self.stream(texts, labels=labels, threshold=threshold, batch_size=batch_size, link=link))

    def stream(
        self,
        texts: Iterable[str],
        *,
        labels: LabelSpec | None = None,
        threshold: float | None = None,
        batch_size: int | None = None,
        link: LinkSpec = False,
    ) -> Iterator[Doc]:
        """Tag texts lazily.

        Args:
            texts: Any iterable of texts, which is read a batch at a time.
            labels: The labels to find: a list of names, or a mapping from each label to its description.
            threshold: From 0 to 1. Only entities with a higher score are kept.
            batch_size: The most texts, or windows of a long text, that are tagged at once. A model splits a batch
                that is over its token limit.
            link: Set each entity's `link`. True links to the tagger's own lists and Wikipedia or, if it reads neither,
                to `zhwiki`. A graph spec such as `terms.csv+zhwiki` names the entries instead.

        Returns:
            An iterator with a document for each text, in order.

        Raises:
            InputError: An argument is invalid, or needs a capability that this tagger lacks.
            SourceError: A language model's server, or the download of Wikipedia for `link`, failed.
        """
        if isinstance(texts, str):
            raise InputError("this takes a list of texts, and was given one text. Call tag(text) for one.")
        if batch_size is not None and not (_is_number(batch_size, Integral) and batch_size > 0):
            raise InputError(
                "batch_size cannot be {batch_size:.40}. Give a whole number from 1.", batch_size=repr(batch_size)
            )
        if threshold is not None:
            if not (_is_number(threshold, Real) and 0 <= threshold <= 1):
                raise InputError(
                    "threshold cannot be {threshold:.40}. Give a number from 0 to 1.", threshold=repr(threshold)
                )
            if Capability.PROBABILITIES not in self.capabilities:
                raise InputError("this tagger gives no probabilities, so a threshold cannot apply. Leave it out.")
        tagger = self if labels is None else self.using(labels=labels)
        docs = (
            tagger._tag_in_batches(map(validate_text, texts), batch_size)
            if batch_size
            else tagger._tag_texts(map(validate_text, texts))
        )
        if threshold is not None:
            docs = (tagger._apply_threshold(doc, threshold) for doc in docs)
        return docs if link is False else map(tagger.open_linker(link).link_document, docs)

    def stream_results(
        self, texts: Iterable[str], *, link: LinkSpec = False, **options: Any
    ) -> Iterator[Doc | RequestRejectedError]:
        """As `stream`, but if a server rejects one text, yield its error and continue with the next."""
        results = self._stream_results(texts, **options)
        if link is False:
            return results
        linker = (self.using(labels=options["labels"]) if options.get("labels") else self).open_linker(link)
        return (linker.link_document(result) if isinstance(result, Doc) else result for result in results)

    def open_linker(self, link: LinkSpec = True) -> EntityLinker:
        """Open the linker that `stream` uses, for example to list an entity's other candidates.

        Args:
            link: As for `stream`, or a linker.

        Returns:
            The linker, which knows this tagger's label descriptions.

        Raises:
            InputError: `link` names nothing that has entries.
            SourceError: The download of Wikipedia failed.
        """
        from kgner.linking.linker import EntityLinker
        from kgner.linking.loading import get_link_spec, open_linker

        if link is True:
            link = open_linker(get_link_spec(self.source), self.source.index_root if self.source else None)
        elif isinstance(link, str | Path):
            link = open_linker(link)
        elif not isinstance(link, EntityLinker):
            raise InputError("link cannot be {link:.40}. Give True, zhwiki or the path of a list.", link=repr(link))
        return replace(link, label_descriptions=self.label_descriptions)

    def using(self, **settings: Any) -> Tagger:
        """Change settings without loading the weights again.

        Args:
            **settings: Such as `labels`, `graph` or `search`. None keeps a setting's value.

        Returns:
            A tagger with these settings. This one is unchanged.

        Raises:
            InputError: The tagger does not use a setting, or a value is invalid.
        """
        if names := [name for name, value in settings.items() if value is not None]:
            raise InputError('this tagger has no setting "{names}". Leave it out.', names=names[0])
        return self

    def knowing(self, facts: Iterable[FactLike]) -> Tagger:
        """Add facts that apply to every text.

        Args:
            facts: Each is `(head, relation, tail)` or `(term, type)`.

        Returns:
            A tagger that uses `facts` in addition to its graph. This one is unchanged.

        Raises:
            InputError: A fact is malformed, or the tagger reads no facts.
        """
        parsed_facts = self._parse_facts(facts)
        return self._add_global_facts(parsed_facts) if parsed_facts else self

    def with_evidence(
        self,
        *,
        facts: Iterable[FactLike] = (),
        passages: Iterable[str] | None = None,
        without: Iterable[Evidence | FactLike] = (),
        extra_passages: Iterable[str] = (),
    ) -> Tagger:
        """Return a tagger that treats each text as `tag` does with these arguments.

        Args:
            facts: See `tag`.
            passages: See `tag`.
            without: See `tag`.
            extra_passages: Compete with the search's passages, instead of replacing them.

        Raises:
            InputError: An argument is invalid, or needs a capability that this tagger lacks.
        """
        evidence = CallEvidence(
            self._parse_facts(facts),
            None if passages is None else self._parse_passages(passages),
            self._parse_passages(extra_passages),
            [
                item.text if isinstance(item, Passage) else item if isinstance(item, str) else to_fact(item)
                for item in without
            ],
        )
        if evidence.excluded and Capability.FACTS not in self.capabilities:
            raise InputError("this tagger reads no evidence, so none can be excluded. Leave out the argument without.")
        has_passages = evidence.passages is not None and Capability.PASSAGES in self.capabilities
        return self._add_evidence(evidence) if has_passages or any(evidence) else self

    def with_cache(
        self, cache: dict[WindowInput, WindowScores], previous: Mapping[WindowInput, WindowScores]
    ) -> Tagger:
        """Return a tagger whose model, if it has one, reuses the `previous` scores and adds all it uses to `cache`."""
        return self

    def preprocess(self, text: str) -> Iterator[WindowInput]:
        """Yield the model input for each window of `text`, without running the model. Other taggers have none."""
        return iter(())

    def explain(self, doc: Doc) -> list[EvidenceEffect]:
        """Attribute the entities of a document to its evidence.

        Args:
            doc: A document that this tagger made.

        Returns:
            An effect for each entity, for each span that evidence removed, and for each fact that supports no label.
        """
        return next(self.explain_many([doc]))

    def explain_many(self, docs: Sequence[Doc]) -> Iterator[list[EvidenceEffect]]:
        """Yield the result of `explain` for each of `docs`, which share batches."""
        for doc in docs:
            yield [EvidenceEffect(span, "no_evidence", span.score or 0.0) for span in doc.entities]

    def explain_range(self, doc: Doc, start: int, end: int) -> list[EvidenceEffect]:
        """Return the effects of `explain` whose span starts from the offset `start` to before `end`."""
        return [effect for effect in self.explain(doc) if start <= effect.span.start < end]

    def _stream_results(self, texts: Iterable[str], **options: Any) -> Iterator[Doc | RequestRejectedError]:
        return self.stream(texts, **options)

    def _tag_in_batches(self, texts: Iterable[str], batch_size: int) -> Iterator[Doc]:
        return chain.from_iterable(map(self._tag_texts, batched(texts, batch_size)))  # noqa: B911

    def _apply_threshold(self, doc: Doc, threshold: float) -> Doc:
        return replace(doc, entities=tuple(span for span in doc.entities if (span.score or 0) > threshold))

    def _add_global_facts(self, facts: list[Fact]) -> Tagger:
        """Required with `Capability.FACTS`."""
        raise NotImplementedError

    def _add_evidence(self, evidence: CallEvidence) -> Tagger:
        """Required with `Capability.FACTS` or `Capability.PASSAGES`."""
        raise NotImplementedError

    def _parse_facts(self, facts: Iterable[FactLike]) -> list[Fact]:
        parsed_facts = [to_fact(fact) for fact in facts]
        if parsed_facts and Capability.FACTS not in self.capabilities:
            raise InputError("this tagger reads no facts. Use general-kgner, general-open or dictionary.")
        return parsed_facts

    def _parse_passages(self, passages: Iterable[str]) -> list[str]:
        texts = list(passages)
        if isinstance(passages, str) or not all(isinstance(text, str) for text in texts):
            raise InputError('passages must be a list of texts. Write passages=["…"].')
        if texts and Capability.PASSAGES not in self.capabilities:
            raise InputError("this tagger reads no passages. Use general-fusion.")
        return texts


def add_facts_if_supported(tagger: Tagger, facts: Iterable[FactLike]) -> Tagger:
    """Return `tagger.knowing(facts)`, or `tagger` itself if it reads no facts."""
    return tagger.knowing(facts) if Capability.FACTS in tagger.capabilities else tagger


def validate_text(text: str) -> str:
    """Return `text`, or raise `InputError` if it is no string or is too long."""
    if not isinstance(text, str):
        raise InputError(
            "a text must be a str, not {text_name}. Call tag_many for a list of texts.", text_name=type(text).__name__
        )
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(
            "the text has {text_count:,} characters, past the limit of {max_text_length:,}. Split it.",
            text_count=len(text),
            max_text_length=MAX_TEXT_LENGTH,
        )
    return text


def _is_number(value: object, number_type: type) -> bool:
    return isinstance(value, number_type) and not isinstance(value, bool)
