"""JSON records in the schemas of annotation tools, data sets and taggers."""

import json
import zipfile

import pytest

from helpers import triples
from kgner import Doc, InputError, Span, load_data
from kgner.annotation.importing import import_dataset
from kgner.annotation.project import Project
from kgner.data import formats, load_predictions
from kgner.data.formats import Entry
from kgner.data.formats.texts import read_texts
from kgner.data.formats.writers import WRITERS

TEXT, TAGS = "王五到京", ["B-PER", "I-PER", "O", "B-LOC"]
DOC = Doc(TEXT, (Span(0, 2, "PER"), Span(3, 4, "LOC")))


def map_entities(build):
    return [build(span.start, span.end, span.label, span.text) for span in DOC.entities]


UIE = {s.label: [{"text": s.text, "start": s.start, "end": s.end, "probability": 0.9}] for s in DOC.entities}
SCHEMAS = {
    "tokens": {"id": "0", "tokens": ["王五", "到", "京"], "ner_tags": ["B-PER", "O", "B-LOC"], "pos_tags": [1, 2, 3]},
    "text as a list": {"text": list(TEXT), "labels": TAGS},
    "tags in a string": {"sentence": TEXT, "label": " ".join(TAGS)},
    "spaced text": {"text": " ".join(TEXT), "tags": TAGS},
    "offsets of tokens": {"tokens": ["王五", "到", "京"], "entities": [[0, 1, "PER"], [2, 3, "LOC"]]},
    "every offset": {
        "sentence": list(TEXT),
        "ner": map_entities(lambda start, end, label, _: {"index": list(range(start, end)), "type": label}),
    },
    "inclusive": {
        "text": TEXT,
        "entities": map_entities(
            lambda start, end, label, text: {"start_idx": start, "end_idx": end - 1, "type": label, "entity": text}
        ),
    },
    "from one": {"text": TEXT, "entities": map_entities(lambda start, end, label, text: [text, label, start + 1, end])},
    "camel case": {
        "originalText": TEXT,
        "entities": map_entities(lambda start, end, label, _: {"startPos": start, "endPos": end, "labelType": label}),
    },
    "nested range": {
        "text": TEXT,
        "entity_list": map_entities(
            lambda start, end, label, text: {
                "entity_index": {"begin": start, "end": end},
                "entity_type": label,
                "entity": text,
            }
        ),
    },
    "range as a pair": {
        "text": TEXT,
        "ents": map_entities(lambda start, end, label, text: {"name": text, "span": [start, end], "type": label}),
    },
    "offset and length": {
        "text": TEXT,
        "entities": map_entities(
            lambda start, end, label, text: {"text": text, "category": label, "offset": start, "length": end - start}
        ),
    },
    "label first": {
        "text": TEXT,
        "labels": map_entities(lambda start, end, label, text: ["T1", label, start, end, text]),
    },
    "columns": {"text": TEXT, "entities": {"start": [0, 3], "end": [2, 4], "label": ["PER", "LOC"]}},
    "old doccano": {
        "text": TEXT,
        "annotations": map_entities(
            lambda start, end, label, _: {"label": label, "start_offset": start, "end_offset": end}
        ),
    },
    "label studio JSON-MIN": {
        "text": TEXT,
        "label": map_entities(
            lambda start, end, label, text: {"start": start, "end": end, "text": text, "labels": [label]}
        ),
    },
    "spacy's pair": [TEXT, {"entities": map_entities(lambda start, end, label, _: [start, end, label])}],
    "wrapped": {
        "classes": ["PER"],
        "annotations": [[TEXT, {"entities": map_entities(lambda start, end, label, _: [start, end, label])}]],
    },
    "in a string": {
        "text": TEXT,
        "entities": json.dumps(map_entities(lambda start, end, label, _: [start, end, label])),
    },
    "slots": {"text": TEXT, "intent": "GO", "slots": {"PER": "王五", "LOC": "京"}},
    "strings by label": {"text": TEXT, "entities": {"PER": ["王五"], "LOC": ["京"], "ORG": []}},
    "labels by string": {"text": TEXT, "entities": {"王五": "PER", "京": "LOC"}},
    "string and label": {"text": TEXT, "entities": map_entities(lambda _, __, label, text: [text, label])},
    "pipeline": {
        "text": TEXT,
        "entities": map_entities(
            lambda start, end, label, _: {"entity_group": label, "word": "[UNK]", "start": start, "end": end}
        ),
    },
    "pipeline's tokens": {
        "text": TEXT,
        "entities": [
            {"entity": TAGS[index], "word": TEXT[index], "index": index + 1, "start": index, "end": index + 1}
            for index in (0, 1, 3)
        ],
    },
    "uie": {"text": TEXT, **UIE},
}


def to_jsonl(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def parse_records(*records, **options):
    return formats.parse_dataset(to_jsonl(*records), "x", **options)


@pytest.mark.parametrize("name", SCHEMAS)
def test_schema_is_parsed(name):
    record = SCHEMAS[name]
    for text in (to_jsonl(record, record), json.dumps([record, record], indent=1), f"{record!r}\n{record!r}\n"):
        assert formats.parse_dataset(text).docs == [DOC, DOC]


def test_uie_training_records_are_merged_by_text():
    assert parse_records(*({"content": TEXT, "result_list": UIE[label], "prompt": label} for label in UIE)).docs == [
        DOC
    ]


def test_strings_without_offsets():
    dataset = parse_records(
        {"text": "京大在京，京", "entities": [["京", "LOC"], ["京大", "ORG"]]},
        {"text": "下雨", "entities": [["沪", "LOC"]]},
    )
    assert [(s.start, s.label) for doc in dataset.docs for s in doc.entities] == [(0, "ORG"), (3, "LOC"), (5, "LOC")]
    assert 'x:2: the entity "沪" is not in the text; the text counts as unfinished.' in dataset.notes
    assert len(dataset.docs) == 1


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"tokens": list(TEXT), "ner_tags": [1, 2, 0, 3]}, "x:1: the tags are numbers"),
        ({"tokens": list(TEXT), "tags": TAGS[:3]}, "x:1: the record has 4 tokens and 3 tags"),
        ({"tokens": list(TEXT), "tags": ["PER", "PER", "O", "O"]}, 'x:1: "PER" is not a tag'),
        ({"text": TEXT, "entities": [{"von": 0, "bis": 2, "art": "PER"}]}, "x:1: the entity with the keys von, bis"),
        ({"text": TEXT, "entities": ["王五"]}, "x:1: the entity '王五' has no label"),
        ({"text": TEXT, "entities": [[3, 3, "LOC"]]}, "x:1: .*--offsets inclusive"),
        ({"text": TEXT, "ner": [{"index": [0, 3], "type": "X"}]}, "x:1: .*is discontinuous"),
        ({"text": TEXT, "entities": [{"start_idx": 0, "end_idx": 1, "type": "X"}]}, "x:1: end_idx .*--offsets"),
        (
            {"data": {"text": TEXT}, "annotations": [{"result": [{"type": "taxonomy", "value": {"start": 0}}]}]},
            "of type taxonomy",
        ),
        ({"text": TEXT, "label": "news"}, "no labels were found.*text, label"),
        ({"text": TEXT, "entities": [{"start": 3, "end": 3, "label": "L", "text": "京"}, [0, 1, "P"]]}, "no string"),
    ],
)
def test_invalid_record_raises(record, message):
    with pytest.raises(InputError, match=message):
        parse_records(record)


@pytest.mark.parametrize("field", [{"label": "E-mail"}, {"tags": [{"name": "闻"}]}, {"labels": list("甲乙丙丁")}])
def test_a_field_with_a_name_like_labels_stays_a_field(field):
    (entry,) = parse_records({"text": TEXT} | field, allow_unlabelled=True).entries
    assert (entry.finished, entry.doc.fields) == (False, field)


def test_truncated_array_raises():
    with pytest.raises(InputError, match="may be truncated"):
        formats.parse_dataset(json.dumps([DOC.to_dict()] * 2, indent=1)[:-1])


EMOJI_TEXT = "😀到京城了"


@pytest.mark.parametrize(
    ("record", "options", "expected"),
    [
        ({"id": 1, "label": [[3, 5, "LOC"]]}, {}, "京城"),
        ({"id": 1, "entities": [{"id": 4, "start_offset": 3, "end_offset": 5, "label": "LOC"}]}, {}, "京城"),
        ({"label": [[3, 6, "LOC"]]}, {}, "京城了"),
        ({"id": 1, "label": [[1, 2, "LOC"]]}, {}, "到"),
        ({"label": [[2, 4, "LOC"]]}, {"offsets": "code-points"}, "京城"),
        ({"label": [[3, 5, "LOC"]]}, {"offsets": "utf-16"}, "京城"),
        ({"id": 1, "entities": [{"start": 2, "end": 4, "label": "LOC"}]}, {}, "京城"),
    ],
)
def test_doccano_offset_convention(record, options, expected):
    assert triples(parse_records({"text": EMOJI_TEXT} | record, **options).docs[0]) == [(expected, "LOC")]


def test_ambiguous_offsets_error_names_both_conventions():
    with pytest.raises(
        InputError,
        match=r'x:1: .*"京城" if offsets count code points.*"到京" if offsets count UTF-16.*--offsets code-points',
    ):
        parse_records({"text": EMOJI_TEXT, "label": [[2, 4, "LOC"]]})


def make_task(*annotations, **extra):
    return {"id": 3, "data": {"text": TEXT, "source": "报"}, "annotations": list(annotations)} | extra


def make_annotation(annotator, spans=DOC.entities, **extra):
    values = ({"start": span.start, "end": span.end, "labels": [span.label]} for span in spans)
    return {
        "completed_by": annotator,
        "result": [{"id": f"r{index}", "value": value} for index, value in enumerate(values)],
    } | extra


@pytest.mark.parametrize(
    "record",
    [
        make_task(),
        make_task(make_annotation(1, was_cancelled=True)),
        make_task(predictions=[make_annotation(None)]),
        make_task(make_annotation(1), make_annotation(2, ())),
        {"text": TEXT},
        {"text": TEXT, "entities": None},
        {"text": TEXT, "tags": []},
        {"text": TEXT, "spans": [], "answer": "ignore"},
        {"text": TEXT, "entities": [], "finished": False},
    ],
)
def test_unfinished_text_is_excluded_from_docs(record):
    dataset = parse_records(record, Doc("下雨").to_dict())
    assert (dataset.docs, [entry.finished for entry in dataset.entries]) == ([Doc("下雨")], [False, True])
    assert dataset.notes[0] == "x: 1 of 2 texts are unfinished or rejected, and left out."


def test_majority_annotation_is_used_unless_adjudicated():
    annotations = [make_annotation({"id": 1, "email": "a@b.cn"}), make_annotation(2), make_annotation(3, ())]
    (entry,) = parse_records(make_task(*annotations)).entries
    assert entry == Entry(DOC, True, {"a@b.cn": DOC.entities, "2": DOC.entities, "3": ()})
    assert entry.doc.fields == {"id": 3, "source": "报"}
    (entry,) = parse_records(make_task(make_annotation(3, (), ground_truth=True), *annotations[:2])).entries
    assert (entry.doc, entry.finished, entry.is_adjudicated) == (Doc(TEXT), True, True)


def test_per_annotator_records_and_files_are_merged(tmp_path):
    records = {"甲": DOC.to_dict() | {"id": 1}, "乙": Doc(TEXT).to_dict() | {"id": 1}}
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for annotator, record in records.items():
            archive.writestr(f"{annotator}.jsonl", to_jsonl(record))
    expected = [Entry(Doc(TEXT), False, {"甲": DOC.entities, "乙": ()})]
    assert formats.read_dataset(tmp_path / "export.zip", allow_unlabelled=True).entries == expected
    assert (
        parse_records(
            *(record | {"annotator": annotator} for annotator, record in records.items()), allow_unlabelled=True
        ).entries
        == expected
    )


def test_a_project_gives_its_finished_texts(tmp_path):
    project = Project.create(tmp_path / "p.sqlite", "试验")
    import_dataset(project, parse_records(DOC.to_dict() | {"id": 7}, {"text": "下雨"}, allow_unlabelled=True))
    dataset = load_data(project.path)
    assert (dataset.docs, dataset.docs[0].fields, len(dataset.entries)) == ([DOC], {"id": 7}, 2)
    assert list(read_texts(project.path, 100, [])) == [Doc(TEXT), Doc("下雨")]


def test_brat(tmp_path):
    (tmp_path / "a.txt").write_text(TEXT, "utf-8")
    (tmp_path / "a.ann").write_text("T1\tPER 0 2\t王五\nT2\tLOC 3 4\t京\nR1\t到 Arg1:T1 Arg2:T2\nA1\tNeg T1\n", "utf-8")
    for path in (tmp_path, tmp_path / "a.ann"):
        dataset = load_data(path)
        assert (dataset.docs, dataset.docs[0].fields) == ([DOC], {"id": "a", "relations": RELATIONS})
        assert "attributes" in dataset.notes[0]


RELATIONS = [{"from": [0, 2, "PER"], "to": [3, 4, "LOC"], "type": "到"}]
FIELDS = {"id": "a7", "meta": {"页": 2}, "source": "=报", "relations": RELATIONS}
NESTED = Doc("😀京大", (Span(1, 2, "LOC"), Span(1, 3, "ORG")))


def round_trip(name, texts):
    notes = []
    return formats.parse_dataset("".join(WRITERS[name](texts, notes))), notes


@pytest.mark.parametrize("name", ["jsonl", "doccano", "label-studio", "csv"])
def test_fields_nesting_duplicates_and_unfinished_texts_round_trip(name):
    entries = [Entry(Doc(TEXT, DOC.entities, fields=FIELDS)), Entry(NESTED), Entry(NESTED), Entry(Doc("下雨"))]
    entries += [Entry(DOC, finished=False), Entry(Doc("下雨"), finished=False)]
    dataset, notes = round_trip(name, entries)
    assert (dataset.entries, dataset.docs[0].fields, notes) == (entries, FIELDS, [])


@pytest.mark.parametrize("name", ["jsonl", "label-studio"])
def test_annotations_round_trip(name):
    answers = {"甲": DOC.entities, "2": ()}
    entries = [Entry(Doc(TEXT), False, answers), Entry(Doc(TEXT, DOC.entities[:1]), True, answers, is_adjudicated=True)]
    entries += [Entry(DOC, True, {annotator: DOC.entities}) for annotator in answers]
    assert round_trip(name, entries)[0].entries == entries


def test_column_writer_reports_dropped_data():
    dataset, notes = round_trip("bio", [Doc(TEXT, fields=FIELDS), NESTED, Entry(DOC, finished=False)])
    assert [triples(doc) for doc in dataset.docs] == [[], [("京大", "ORG")]]
    for dropped in ('"id"', '"meta"', '"source"', '"relations"', "1 unfinished", "京 (LOC)"):
        assert dropped in " ".join(notes)


def test_dangling_relation_is_reported():
    assert round_trip("doccano", [Doc(TEXT, DOC.entities[:1], fields=FIELDS)])[1] == [
        "text 1: a relation does not join two of its entities, and is left out."
    ]


GOLD = [Doc(TEXT, fields={"id": 5}), Doc("下雨", fields={"id": 6})]
PIPELINE = SCHEMAS["pipeline"]["entities"]
PREDICTIONS = {
    "uie": json.dumps([UIE, {}]),
    "uie, as printed": f"{[UIE]!r}\n[{{}}]\n",
    "uie with texts": to_jsonl({"text": TEXT, "uie_result": [UIE]}, {"text": "下雨", "uie_result": [{}]}),
    "pipeline": json.dumps([PIPELINE, []]),
    "pipeline, a line each": to_jsonl(PIPELINE, []),
    "modelscope": to_jsonl(
        {
            "output": map_entities(
                lambda start, end, label, text: {"type": label, "start": start, "end": end, "span": text}
            )
        },
        {"output": []},
    ),
    "ids": to_jsonl({"id": "5", "pred": TAGS}, {"id": 6, "pred": ["O", "O"]}),
    "beside the gold": to_jsonl({"text": TEXT, "labels": ["O"] * 4, "predictions": TAGS}, {"text": "下雨"}),
    "label studio": to_jsonl(
        make_task(make_annotation(1, ()), predictions=[make_annotation(None)]), {"data": {"text": "下雨"}}
    ),
}


@pytest.mark.parametrize("name", PREDICTIONS)
def test_prediction_file_is_parsed(tmp_path, name):
    (tmp_path / "answers").write_text(PREDICTIONS[name], "utf-8")
    assert load_predictions(tmp_path / "answers", gold=GOLD).docs == [DOC, Doc("下雨")]


@pytest.mark.parametrize(("gold", "message"), [(GOLD[::-1], "says"), (GOLD[:1], "outnumber"), (GOLD * 2, "gold has 4")])
def test_predictions_without_texts_must_match_gold(gold, message):
    with pytest.raises(InputError, match=message):
        parse_records([UIE, {}], is_prediction=True, gold=gold)
