"""Joins a prediction file to the data by text, in any order."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from itertools import zip_longest
from operator import attrgetter
from typing import NamedTuple

from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.text.doc import Doc

MISSING_POLICIES = ("refuse", "empty")  # the policies for a text without a prediction
_MISMATCH_DESCRIPTIONS = {
    "missing": format_message("texts without a prediction, scored as empty"),
    "repeated": format_message("duplicate texts that share one prediction"),
    "unused": format_message("predictions ignored, since their texts are not scored"),
}


class JoinMismatch(NamedTuple):
    """The number of texts or predictions of one file that had no partner."""

    file_name: str
    kind: str
    text_count: int

    def __str__(self) -> str:
        return format_message(
            "{file_name}: {description}: {text_count:,}.",
            file_name=self.file_name,
            description=_MISMATCH_DESCRIPTIONS[self.kind],
            text_count=self.text_count,
        )


class MissingPredictionsError(InputError):
    """Some texts have no prediction, and `missing` is "refuse"."""

    def __init__(self, mismatch: JoinMismatch, total_count: int, example: str) -> None:
        self.mismatch = mismatch
        super().__init__(
            format_message(
                "{file_name}: no prediction for {text_count:,} of the {total_count:,} texts; {example}. "
                "Predict on the same texts, or score those as empty (--missing empty).",
                file_name=mismatch.file_name,
                text_count=mismatch.text_count,
                total_count=total_count,
                example=example,
            )
        )


def get_doc_id(doc: Doc) -> str | None:
    """Return the field `id` as a string, since one tool writes 7 where another writes "7"."""
    return None if doc.fields.get("id") is None else str(doc.fields["id"])


def join_predictions(
    file_name: str, docs: Sequence[Doc], predicted: Sequence[Doc], missing: str = MISSING_POLICIES[0]
) -> tuple[list[Doc], list[JoinMismatch]]:
    """Find the prediction for each of `docs`.

    The texts must be identical, or the offsets would differ. Duplicate texts are matched by id, then by order.

    Args:
        file_name: Names the source of `predicted` in messages.
        docs: The texts to score.
        predicted: The predictions, in any order.
        missing: "refuse" or "empty": how to treat a text without a prediction.

    Returns:
        A prediction for each of `docs`, and the counts of what had no partner.

    Raises:
        MissingPredictionsError: If a text has no prediction, and `missing` is "refuse".
        InputError: If `missing` has another value.
    """
    if missing not in MISSING_POLICIES:
        raise InputError(
            'missing cannot be "{missing}". Choose {missing_policies}.',
            missing=missing,
            missing_policies=" or ".join(MISSING_POLICIES),
        )
    if list(map(_get_id_and_text, docs)) == list(map(_get_id_and_text, predicted)):
        return list(predicted), []
    matches: list[Doc | None] = [None] * len(docs)
    unused = dict(enumerate(predicted))
    for get_key in (_get_id_and_text, attrgetter("text")):
        queues: dict[Hashable, deque[int]] = defaultdict(deque)
        for index, prediction in unused.items():
            queues[get_key(prediction)].append(index)
        for index, doc in enumerate(docs):
            if matches[index] is None and (queue := queues.get(get_key(doc))):
                matches[index] = unused.pop(queue.popleft())
    by_text = {prediction.text: prediction for prediction in predicted}
    missing_indices = [index for index, doc in enumerate(docs) if doc.text not in by_text]
    counts = {
        "missing": len(missing_indices),
        "repeated": sum(match is None for match in matches) - len(missing_indices),
        "unused": len(unused),
    }
    mismatches = [JoinMismatch(file_name, kind, count) for kind, count in counts.items() if count]
    if missing_indices and missing != "empty":
        raise MissingPredictionsError(
            mismatches[0], len(docs), _describe_missing_text(docs, missing_indices[0], unused)
        )
    joined = [match or by_text.get(doc.text) or Doc(doc.text) for doc, match in zip(docs, matches, strict=True)]
    return joined, mismatches


def _get_id_and_text(doc: Doc) -> Hashable:
    return get_doc_id(doc), doc.text


def _describe_missing_text(docs: Sequence[Doc], index: int, unused: dict[int, Doc]) -> str:
    """Quote `docs[index]`, beside the `unused` prediction that has its id or its index."""
    text, doc_id = docs[index].text, get_doc_id(docs[index])
    location = (
        format_message("text {index}", index=index + 1)
        if doc_id is None
        else format_message("text {index} (id {doc_id:.40})", index=index + 1, doc_id=doc_id)
    )
    same_id = (doc for doc in unused.values() if doc_id is not None and get_doc_id(doc) == doc_id)
    other = next(same_id, unused.get(index))
    if other is None or other.text == text:
        return format_message('the first is {location}, "{text:.20}"', location=location, text=text)
    offset = next(offset for offset, (a, b) in enumerate(zip_longest(text, other.text)) if a != b)
    context = slice(max(offset - 10, 0), offset + 10)
    return format_message(
        '{location} differs at character {offset}: the data has "{text}" and the prediction "{other_text}"',
        location=location,
        offset=offset,
        text=text[context],
        other_text=other.text[context],
    )
