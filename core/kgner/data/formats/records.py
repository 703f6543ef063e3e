"""Converts JSON records to entries: kgner's own, and those of annotation tools, data sets and taggers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.data.formats import label_studio, offsets
from kgner.data.formats.context import ReadContext
from kgner.data.formats.dataset import Entry, build_majority_entry
from kgner.data.formats.json_values import NumberedRecords
from kgner.data.formats.mentions import RawMention, looks_like_entities, parse_mentions
from kgner.data.formats.offsets import CODE_POINTS, INCLUSIVE, OFFSET_CONVENTIONS, UTF_16, format_command
from kgner.data.formats.record_schemas import ParsedRecord, flatten_records, is_label_studio_task, parse_record
from kgner.data.formats.tagged import (
    ParsedTag,
    TaggedText,
    TokenizedText,
    align_tokens,
    decode_tagged_texts,
    join_tokens,
    parse_tag,
)
from kgner.text.doc import Doc
from kgner.text.span import Span

EXAMPLE_RECORD = '{"text": "我在杭州", "entities": [{"start": 2, "end": 4, "label": "LOC"}]}'
_NATIVE_KEYS = {"id", "text", "entities", "meta", "source"}
_SPAN_KEYS = {"start", "end", "label", "text"}
_SCORED_SPAN_KEYS = {*_SPAN_KEYS, "score"}
_NATIVE_LIST_KEYS = ("relations", "explanation", "not_in_text")
_OUTSIDE_TAG = ParsedTag("O", "", "O")


def read_records(context: ReadContext, records: Iterable[tuple[int, Any]]) -> None:
    """Append the entries of `records`, pairs of line number and JSON value, to `context.entries`.

    Raises:
        InputError: A record is malformed, or the file's offset convention is ambiguous.
    """
    reader = _RecordReader(context)
    for line_number, value, text_keys in _attach_text_keys(_merge_uie_prompts(flatten_records(records))):
        try:
            if doc := _parse_native_record(value):
                context.entries.append(Entry(doc))
            elif is_label_studio_task(value):
                for record in label_studio.parse_task(value, text_keys, context.is_prediction):
                    reader.add_record(line_number, record)
            else:
                reader.add_record(line_number, parse_record(value, context.is_prediction))
        except InputError as error:
            raise context.make_error(line_number, error) from error
        except (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
            message = format_message(
                "the record's schema is not supported. Write {example_record}.", example_record=EXAMPLE_RECORD
            )
            raise context.make_error(line_number, message) from error
    reader.resolve_deferred()


def _attach_text_keys(records: NumberedRecords) -> Iterator[tuple[int, Any, dict[str, str]]]:
    """Add `label_studio.find_text_keys` to each record. Records are streamed until the first Label Studio task."""
    for line_number, value in records:
        if is_label_studio_task(value):
            remaining = list(chain([(line_number, value)], records))
            text_keys = label_studio.find_text_keys(task for _, task in remaining if is_label_studio_task(task))
            yield from ((*record, text_keys) for record in remaining)
        else:
            yield line_number, value, {}


def _parse_native_record(value: Any) -> Doc | None:
    """Fast path for kgner's own schema with flat, verified entities. Return None for any other record."""
    if type(value) is not dict or not value.keys() <= _NATIVE_KEYS:
        return None
    text, entities = value.get("text"), value.get("entities")
    spans: list[Span] = []
    if type(text) is not str or type(entities) is not list:
        return None
    for entity in entities:
        if type(entity) is not dict or not _SPAN_KEYS <= entity.keys() <= _SCORED_SPAN_KEYS:
            return None
        start, end, score = entity["start"], entity["end"], entity.get("score", 0.0)
        if (type(start), type(end), type(score), type(entity["label"])) != (int, int, float, str):
            return None
        if not 0 <= start < end <= len(text) or text[start:end] != entity["text"] or (spans and start < spans[-1].end):
            return None
        spans.append(Span(start, end, entity["label"], entity["text"], entity.get("score")))
    fields = {key: value[key] for key in value if key not in ("text", "entities")} if len(value) > 2 else {}
    return Doc(text, tuple(spans), fields=fields)


def _merge_uie_prompts(records: NumberedRecords) -> NumberedRecords:
    """Merge UIE's training records, of which there is one per text and label."""
    record_by_text: dict[str, tuple[int, Any]] = {}
    for line_number, value in records:
        if isinstance(value, dict) and "prompt" in value and value.keys() == {"content", "result_list", "prompt"}:
            text = value["content"]
            _, record = record_by_text.setdefault(str(text), (line_number, {"text": text, "entities": []}))
            record["entities"].append({str(value["prompt"]): value["result_list"]})
        else:
            yield line_number, value
    yield from record_by_text.values()


class _AmbiguousRecord(NamedTuple):
    entry_index: int
    line_number: int
    default_convention: str | None
    entry_by_convention: dict[str, Entry]  # only the conventions under which the record is valid


class _RecordReader:
    """Converts records to entries, deferring those that depend on the whole file's tag scheme or offset convention."""

    def __init__(self, context: ReadContext) -> None:
        self.context = context
        self.tagged_texts: dict[int, TaggedText] = {}  # by entry index
        self.ambiguous_records: dict[str, list[_AmbiguousRecord]] = {}  # by alternative convention
        self.verified_conventions: dict[str, int] = {}  # the first line at which a string confirmed each
        self.unverified_line_number: int | None = None  # the first line with offsets but no string
        self.gold_text_by_id = {str(doc.fields["id"]): doc.text for doc in context.gold if "id" in doc.fields}
        self.is_matched_by_index = False

    def add_record(self, line_number: int, record: ParsedRecord) -> None:
        entries = self.context.entries
        declared = record.fields.pop("offsets") if record.fields.get("offsets") in tuple(OFFSET_CONVENTIONS) else None
        convention = declared or self.context.offsets
        if record.text is None and record.tokens is None:
            record.text = self._find_gold_text(record)
        if record.is_single_annotator:
            self.context.single_annotator_indices.add(len(entries))
        for key, value in record.fields.items():
            if key == "other_results" or (key not in _NATIVE_LIST_KEYS and looks_like_entities(value)):
                self.context.add_note_once(
                    line_number, format_message('"{key}" is kept as a field, and not read as entities.', key=key)
                )
        if tagged_text := _build_tagged_text(line_number, record):
            self.tagged_texts[len(entries)] = tagged_text
            entries.append(Entry(Doc(""), record.is_finished))
        elif convention is None and record.alternative_convention:
            entries.append(self._try_conventions(line_number, record, record.alternative_convention))
        else:
            entries.append(self._build_entry(line_number, record, convention))

    def _find_gold_text(self, record: ParsedRecord) -> str:
        """Return the gold text for a prediction without one: by id, or else by index."""
        gold, index = self.context.gold, len(self.context.entries)
        if not gold or not (record.is_finished or not record.fields.keys() - {"id"}):
            keys = ", ".join(record.fields) or "only entities"
            raise InputError(
                'the record has no "text" (it has {keys:.80}). Write {example_record}.',
                keys=keys,
                example_record=EXAMPLE_RECORD,
            )
        record.is_finished = True
        if "id" in record.fields and self.gold_text_by_id:
            record_id = str(record.fields["id"])
            if record_id not in self.gold_text_by_id:
                raise InputError(
                    "the record has no text, and no gold text has its id {record_id}. Fix the id.", record_id=record_id
                )
            return self.gold_text_by_id[record_id]
        if index >= len(gold):
            raise InputError(
                "the records have no texts, and outnumber the {gold_count:,} gold texts. Add the texts.",
                gold_count=len(gold),
            )
        self.is_matched_by_index = True
        return gold[index].text

    def _try_conventions(self, line_number: int, record: ParsedRecord, alternative: str) -> Entry:
        """Read `record` in code points and in `alternative`, and defer the choice if the results differ."""
        entry_by_convention, errors = {}, []
        for convention in (CODE_POINTS, alternative):
            try:
                entry_by_convention[convention] = self._build_entry(line_number, record, convention)
            except InputError as error:
                errors.append(error)
        if not entry_by_convention:
            raise errors[0]
        if errors or entry_by_convention[CODE_POINTS] != entry_by_convention[alternative]:
            self.ambiguous_records.setdefault(alternative, []).append(
                _AmbiguousRecord(len(self.context.entries), line_number, record.default_convention, entry_by_convention)
            )
        return next(iter(entry_by_convention.values()))

    def _build_entry(self, line_number: int, record: ParsedRecord, convention: str | None) -> Entry:
        tokens = _locate_tokens(record.tokens or [], record.text) if record.has_token_offsets else None
        text = tokens.text if tokens else record.text or ""
        locate_entities = partial(self._locate_entities, line_number, text, tokens, convention)
        spans, span_by_id, is_complete = locate_entities(record.entities or [])
        fields = record.fields
        if isinstance(fields.get("relations"), list):
            fields = fields | {"relations": [_convert_relation(item, span_by_id) for item in fields["relations"]]}
        doc = Doc(text, spans, fields=fields)
        is_finished = record.is_finished and (is_complete or self.context.is_prediction)
        if not record.annotations:
            return Entry(doc, is_finished)
        annotations = {annotator: locate_entities(entities)[0] for annotator, entities in record.annotations.items()}
        entry = build_majority_entry(replace(doc, entities=()), annotations)
        if record.is_adjudicated or not is_finished or (len(entry.answers) == 1 and entry.doc != doc):
            return Entry(doc, is_finished, entry.answers, record.is_adjudicated)
        return entry

    def _locate_entities(
        self, line_number: int, text: str, tokens: TokenizedText | None, convention: str | None, entities: Any
    ) -> tuple[tuple[Span, ...], dict[Any, Span], bool]:
        """Return the spans, the spans by id, and whether every entity was found in `text`."""
        context = self.context
        add_note = partial(context.add_note, line_number)

        def report_ignored_key(key: str) -> None:
            context.add_note_once(line_number, format_message('the entity key "{key}" is ignored.', key=key))

        spans, span_by_id, string_mentions = [], {}, []
        for mention in parse_mentions(entities, text, report_ignored_key):
            if mention.start is None:
                string_mentions.append(mention)
                continue
            if mention.is_end_ambiguous and not mention.text and convention is None:
                raise InputError(
                    "end_idx is inclusive in some data sets and exclusive in others. "
                    "Choose one: kgner convert FILE --offsets {inclusive} (or {code_points}) --to jsonl.",
                    inclusive=INCLUSIVE,
                    code_points=CODE_POINTS,
                )
            used_convention = convention or CODE_POINTS
            if tokens and len(tokens.starts) != len(text):
                context.add_note_once(line_number, format_message("the record's offsets are read as token indices."))
                mention, used_convention = _to_character_offsets(mention, tokens, convention), CODE_POINTS
            span, used_convention = offsets.locate_by_offsets(text, mention, used_convention)
            if convention is None and not mention.text:
                self.unverified_line_number = self.unverified_line_number or line_number
            elif convention is None and used_convention != CODE_POINTS:
                self.verified_conventions.setdefault(used_convention, line_number)
            spans.append(span)
            if mention.id is not None:
                span_by_id[mention.id] = span
        string_spans, missing_strings = (
            offsets.locate_by_strings(text, string_mentions, add_note) if string_mentions else ([], [])
        )
        outcome = (
            format_message("it is not counted")
            if context.is_prediction
            else format_message("the text counts as unfinished")
        )
        for string in missing_strings:
            add_note(
                format_message(
                    'the entity "{string:.40}" is not in the text; {outcome}.', string=string, outcome=outcome
                )
            )
        unique_spans = tuple(dict.fromkeys(spans + string_spans))
        if len(unique_spans) < len(spans):
            add_note(format_message("a duplicate span is read once."))
        return unique_spans, span_by_id, not missing_strings

    def resolve_deferred(self) -> None:
        """Replace the placeholder entries once every record has been added."""
        context, entries = self.context, self.context.entries
        decoded_entries = decode_tagged_texts(context, list(self.tagged_texts.values()))
        for index, entry in zip(self.tagged_texts, decoded_entries, strict=True):
            entries[index] = entry._replace(finished=entries[index].finished)
        for convention, line_number in self.verified_conventions.items():
            if self.unverified_line_number and convention != UTF_16:
                raise context.make_error(
                    self.unverified_line_number,
                    format_message(
                        "line {line_number} shows that {convention}, but these entities have no string to verify "
                        "that. If it holds for all, run {command}; if not, pass {code_points} instead.",
                        line_number=line_number,
                        convention=OFFSET_CONVENTIONS[convention],
                        command=format_command(convention),
                        code_points=CODE_POINTS,
                    ),
                )
            context.add_note(
                line_number,
                format_message(
                    "the entities' strings show that {convention}.",
                    convention=OFFSET_CONVENTIONS[convention],
                ),
            )
        for alternative, records in self.ambiguous_records.items():
            convention = self._choose_convention(records, alternative)
            context.add_note(
                records[0].line_number,
                format_message(
                    "the file is read assuming that {convention}.",
                    convention=OFFSET_CONVENTIONS[convention],
                ),
            )
            for record in records:
                entries[record.entry_index] = record.entry_by_convention[convention]
        if self.is_matched_by_index and len(entries) != len(context.gold):
            raise InputError(
                "{context_name}: its {entry_count:,} records have no texts, and the gold has {gold_count:,}. "
                "Give each record its text or its id.",
                context_name=context.name,
                entry_count=len(entries),
                gold_count=len(context.gold),
            )

    def _choose_convention(self, records: list[_AmbiguousRecord], alternative: str) -> str:
        """Return the only convention under which all `records` are valid, or else their schema's default."""
        conventions = (CODE_POINTS, alternative)
        valid = [name for name in conventions if all(name in record.entry_by_convention for record in records)]
        if len(valid) == 2:
            valid = [name for name in valid if all(record.default_convention == name for record in records)]
        if valid:
            return valid[0]
        entries = records[0].entry_by_convention
        first, second = ({*entries[name].doc.entities} if name in entries else set() for name in conventions)
        strings = [
            f'"{min(spans).text:.40}"' if spans else format_message("no span")
            for spans in (first - second, second - first)
        ]
        raise self.context.make_error(
            records[0].line_number,
            format_message(
                "the entity is {entity} if {convention}, and is {other_entity} if {other_convention}. "
                "Choose one: kgner convert FILE --offsets {code_points} (or {alternative}) --to jsonl.",
                entity=strings[0],
                convention=OFFSET_CONVENTIONS[CODE_POINTS],
                other_entity=strings[1],
                other_convention=OFFSET_CONVENTIONS[alternative],
                code_points=CODE_POINTS,
                alternative=alternative,
            ),
        )


def _locate_tokens(tokens: list[str], text: str | None) -> TokenizedText:
    tokenized = join_tokens(tokens) if text is None else align_tokens(tokens, text)
    if tokenized is None:
        raise InputError("the record's tokens do not match its text. Fix the tokens, or remove the text.")
    return tokenized


def _build_tagged_text(line_number: int, record: ParsedRecord) -> TaggedText | None:
    """Return the record's tokens and tags, or None if it holds spans."""
    if record.tags is None:
        return _build_pipeline_tagged_text(line_number, record)
    tokens, text = record.tokens, record.text
    if tokens is None or len(tokens) != len(record.tags):
        text = text or ""
        words = text.split()
        tokenizations = (list(text), words, list("".join(words)))
        tokens = next((candidate for candidate in tokenizations if len(candidate) == len(record.tags)), None)
        if tokens is None:
            count = len(record.tokens or text)
            raise InputError(
                "the record has {count} tokens and {tag_count} tags. Give each token one tag.",
                count=count,
                tag_count=len(record.tags),
            )
        if tokens is words and not all(map(str.isascii, words)):  # the spaces only separate tokens
            text = None
    return TaggedText(_locate_tokens(tokens, text), record.tags, line_number, 0, record.fields)


def _build_pipeline_tagged_text(line_number: int, record: ParsedRecord) -> TaggedText | None:
    """Read the transformers pipeline's output without aggregation, which has one entity per tagged token."""
    tokens, text = record.entities, record.text or ""
    if not tokens or not isinstance(tokens, list):
        return None
    if not all(isinstance(token, dict) and "word" in token and parse_tag(str(token.get("entity"))) for token in tokens):
        return None
    tagged_ranges: list[tuple[int, int, ParsedTag]] = []
    for token in tokens:
        if tagged_ranges and text[tagged_ranges[-1][1] : token["start"]].strip():
            tagged_ranges.append((tagged_ranges[-1][1], token["start"], _OUTSIDE_TAG))
        Doc(text, (Span(token["start"], token["end"], token["entity"]),))  # validates the offsets
        tagged_ranges.append((token["start"], token["end"], parse_tag(token["entity"]) or _OUTSIDE_TAG))
    starts, ends, tags = zip(*tagged_ranges, strict=True)
    return TaggedText(TokenizedText(text, starts, ends), tags, line_number, 0, record.fields)


def _to_character_offsets(mention: RawMention, tokens: TokenizedText, convention: str | None) -> RawMention:
    last_index = mention.end if convention == INCLUSIVE else mention.end - 1
    if not 0 <= mention.start <= last_index < len(tokens.starts):
        raise InputError(
            "the token range {start} to {end} is empty or exceeds the record's {start_count} tokens. Fix the indices.",
            start=mention.start,
            end=mention.end,
            start_count=len(tokens.starts),
        )
    return mention._replace(start=tokens.starts[mention.start], end=tokens.ends[last_index])


def _convert_relation(relation: Any, span_by_id: Mapping[Any, Span]) -> Any:
    """Replace a tool's span ids with `[start, end, label]`. A relation in an unknown schema is returned unchanged."""
    if not isinstance(relation, dict):
        return relation
    if relation.get("from_id") in span_by_id and relation.get("to_id") in span_by_id:
        spans = (span_by_id[relation["from_id"]], span_by_id[relation["to_id"]])
        source, target = ([span.start, span.end, span.label] for span in spans)
    elif {"head_span", "child_span"} <= relation.keys():  # Prodigy
        source, target = (
            [relation[key].get(name) for name in ("start", "end", "label")] for key in ("head_span", "child_span")
        )
    else:
        return relation
    return {"from": source, "to": target, "type": relation.get("type", relation.get("label", ""))}
