"""Runs a `TagRequest`. An error names the field that caused it."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched
from typing import Any

from kgner.base.errors import InputError
from kgner.inputs.config import DEFAULT_MODEL, OPEN_MODEL
from kgner.inputs.label_descriptions import parse_labels
from kgner.knowledge.graph_files import to_fact
from kgner.tagging.rule_tagger import add_rules
from kgner.tagging.tagger import LinkSpec, Tagger
from kgner_demo.api.schemas import TagRequest
from kgner_demo.jobs import raise_if_cancelled
from kgner_demo.linking import open_offline_linker
from kgner_demo.model_registry import ModelRegistry

EXPLANATION_BATCH_SIZE = 64  # texts


class ApiError(Exception):
    """An error with an HTTP status and, optionally, the request field that caused it."""

    def __init__(self, status: int, message: str, field: str | None = None) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.status, self.field = status, field


@contextmanager
def _attribute_errors_to(field: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise ApiError(422, str(error), field) from None


def tag_texts(registry: ModelRegistry, request: TagRequest) -> list[dict[str, Any]]:
    """Return one `TagResult`, as a dictionary, for each of `request.texts`.

    Raises:
        ApiError: A field of `request` is invalid, or the texts exceed the character limit.
    """
    character_count, limit = sum(map(len, request.texts)), registry.limits.text_characters
    if character_count > limit:
        message = f"they have {character_count:,} characters, past the limit of {limit:,}. Send fewer at a time."
        raise ApiError(413, message, "texts")
    tagger, results = _add_evidence(_select_tagger(registry, request), request), []
    if request.threshold is not None:
        with _attribute_errors_to("threshold"):
            tagger.stream((), threshold=request.threshold)  # validates it
    tagger = add_rules(tagger, values=request.values)
    with _attribute_errors_to("link"):
        link: LinkSpec = request.link and open_offline_linker(tagger)
    tagged_docs = tagger.stream(request.texts, threshold=request.threshold, link=link)
    for docs in batched(tagged_docs, EXPLANATION_BATCH_SIZE):  # noqa: B911
        raise_if_cancelled()
        explanations = tagger.explain_many(docs if request.explain else [])
        for doc in docs:
            result = doc.to_dict() | ({"error": doc.error} if doc.error else {})
            if request.explain:
                result["explanation"] = [effect.to_dict() | {"summary": str(effect)} for effect in next(explanations)]
            results.append(result)
    return results


def _select_tagger(registry: ModelRegistry, request: TagRequest) -> Tagger:
    model = request.model or (OPEN_MODEL if request.labels else "general-fusion" if request.passages else DEFAULT_MODEL)
    with _attribute_errors_to("model"):
        settings = registry.get_supported_settings(model)
    with _attribute_errors_to("labels"):
        if request.labels and "labels" not in settings:
            raise InputError(f"the labels of {model} are fixed. For labels of your own, use {OPEN_MODEL}.")
        labels = parse_labels(request.labels) if request.labels else None
    with _attribute_errors_to("labels" if "labels" in settings else "model"):
        return registry.get_tagger(model, labels=labels)


def _add_evidence(tagger: Tagger, request: TagRequest) -> Tagger:
    if not request.facts and request.passages is None:
        return tagger
    facts = []
    for index, fact_parts in enumerate(request.facts or ()):
        with _attribute_errors_to(f"facts[{index}]"):
            facts.append(to_fact(fact_parts))
    with _attribute_errors_to("facts"):
        tagger = tagger.with_evidence(facts=facts)
    with _attribute_errors_to("passages"):
        return tagger.with_evidence(passages=request.passages)
