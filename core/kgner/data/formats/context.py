"""The options and accumulated state that the readers share while reading one file."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.data.formats.dataset import Dataset, Entry, build_majority_entry
from kgner.text.doc import Doc
from kgner.text.normalization import normalize_text
from kgner.text.span import Span

DECODING_RULES = ("conlleval", "strict")


@dataclass
class ReadContext:
    """The read options of one file, and the entries and notes collected so far."""

    name: str  # of the file, or of the current sheet or archive member
    allow_unlabelled: bool = False
    is_prediction: bool = False  # the file holds a tagger's output
    rule: str = DECODING_RULES[0]  # decodes ill-formed predicted tags
    offsets: str | None = None  # the offset convention, if the user specified one
    gold: Sequence[Doc] = ()  # supplies the texts of predictions that have none
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    single_annotator_indices: set[int] = field(default_factory=set)  # entries to merge with other annotators'
    is_rule_used: bool = False
    _seen_messages: set[str] = field(default_factory=set)

    def add_note(self, line_number: int, message: str) -> None:
        self.notes.append(
            format_message("{name}:{line_number}: {message}", name=self.name, line_number=line_number, message=message)
        )

    def add_note_once(self, line_number: int, message: str) -> None:
        """Add a note unless the same `message` was added for an earlier line."""
        if message not in self._seen_messages:
            self._seen_messages.add(message)
            self.add_note(line_number, message)

    def make_error(self, line_number: int, message: object) -> InputError:
        return InputError("{name}:{line_number}: {message}", name=self.name, line_number=line_number, message=message)

    @contextmanager
    def use_name(self, name: str) -> Iterator[None]:
        """Attribute notes and errors to `name`, a sheet or an archive member, inside the block."""
        file_name, self.name = self.name, name
        yield
        self.name = file_name

    def build_dataset(self) -> Dataset:
        """Merge the annotators' records, unify label spellings and return the result."""
        entries = self._unify_labels(_merge_annotator_entries(self.entries, self.single_annotator_indices))
        if disagreement_count := sum(entry.has_disagreement for entry in entries):
            self.notes.append(
                format_message(
                    "{name}: annotators disagree on {disagreement_count:,} texts. "
                    "The majority annotation is used; a text without a majority is unfinished.",
                    name=self.name,
                    disagreement_count=disagreement_count,
                )
            )
        return self.wrap_entries(entries)

    def wrap_entries(self, entries: list[Entry]) -> Dataset:
        """Return a dataset of `entries`, with this context's name and notes."""
        is_labelled = any(entry.finished for entry in entries)
        if self.is_prediction and is_labelled:  # a record without predictions means that no entity was found
            entries = [entry._replace(finished=True) for entry in entries]
        notes = list(dict.fromkeys(self.notes))
        dataset = Dataset(self.name, [], notes, is_labelled, entries, self.rule if self.is_rule_used else "")
        if not self.allow_unlabelled:
            dataset.notes[:0] = dataset.exclusion_notes
        return dataset

    def _unify_labels(self, entries: list[Entry]) -> list[Entry]:
        """Replace labels that differ only in case, width or whitespace with their most frequent spelling."""
        annotations = (spans for entry in entries for spans in (entry.doc.entities, *entry.answers.values()))
        counts = Counter(span.label for spans in annotations for span in spans)
        if any(label.startswith("I-") and f"B-{label[2:]}" in counts for label in counts):
            self.notes.append(
                format_message(
                    "{name}: span labels start with B- and I-, like tags; the spans are not merged.", name=self.name
                )
            )
        by_normal_form: dict[str, str] = {}
        canonical = {
            label: by_normal_form.setdefault(normalize_text(label), label.strip()) for label, _ in counts.most_common()
        }
        renames = {label: new_label for label, new_label in canonical.items() if label != new_label}
        if not renames:
            return entries
        self.notes += [
            format_message('{name}: the label "{old}" is read as {new}.', name=self.name, old=old, new=new)
            for old, new in renames.items()
        ]

        def relabel_spans(spans: Iterable[Span]) -> tuple[Span, ...]:
            return tuple(sorted({replace(span, label=canonical[span.label]) for span in spans}))

        return [
            entry._replace(
                doc=replace(entry.doc, entities=relabel_spans(entry.doc.entities)),
                answers={annotator: relabel_spans(spans) for annotator, spans in entry.answers.items()},
            )
            for entry in entries
        ]


def _merge_annotator_entries(entries: list[Entry], single_annotator_indices: Container[int]) -> list[Entry]:
    """Merge the entries that different annotators have for the same id and text."""
    merged: list[Entry] = []
    index_by_key: dict[Hashable, int] = {}
    occurrence_counts = Counter[Hashable]()
    for index, entry in enumerate(entries):
        target_index = len(merged)
        if index in single_annotator_indices and len(entry.answers) == 1:
            (annotator,), text_key = entry.answers, (str(entry.doc.fields.get("id")), entry.doc.text)
            occurrence_counts[text_key, annotator] += 1
            target_index = index_by_key.setdefault((text_key, occurrence_counts[text_key, annotator]), target_index)
        if target_index == len(merged):
            merged.append(entry)
        else:
            target = merged[target_index]
            merged[target_index] = build_majority_entry(
                replace(target.doc, entities=()), {**target.answers, **entry.answers}
            )
    return merged
