"""Merges an edit with the changes that were stored since its base version was read."""

from kgner.annotation.records import Annotation


def merge_annotations(base: Annotation, ours: Annotation, theirs: Annotation) -> tuple[Annotation, bool]:
    """Apply the changes from `base` to `ours` onto `theirs`. Return the result, and whether they conflict."""
    added = {span: origin for span, origin in ours.spans.items() if base.spans.get(span) != origin}
    added_by_them = theirs.spans.keys() - base.spans.keys() - ours.spans.keys()
    conflicting = {span for span in added_by_them if any(span.overlaps(new.start, new.end) for new in added)}
    removed = (base.spans.keys() - ours.spans.keys()) | conflicting
    merged = Annotation(
        _merge_value(base.status, ours.status, theirs.status),
        {span: origin for span, origin in theirs.spans.items() if span not in removed} | added,
        _merge_value(base.flagged, ours.flagged, theirs.flagged),
        _merge_value(base.note, ours.note, theirs.note),
        (theirs.dismissed - (base.dismissed - ours.dismissed)) | (ours.dismissed - base.dismissed),
    )
    distinct_values = ({base.status, ours.status, theirs.status}, {base.note, ours.note, theirs.note})
    return merged, bool(conflicting) or any(len(values) == 3 for values in distinct_values)


def _merge_value[T](base: T, ours: T, theirs: T) -> T:
    return theirs if ours == base else ours
