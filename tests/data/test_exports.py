"""Exports of WebAnno, GLiNER and Label Studio."""

import json

import pytest

from helpers import triples
from kgner import Doc, InputError, Span, load_data
from kgner.data import formats
from kgner.data.formats.writers import WRITERS


def parse_entities(content, **options):
    dataset = formats.parse_dataset(content if isinstance(content, str) else json.dumps(content), "x", **options)
    return [(doc.text, triples(doc)) for doc in dataset.docs]


def test_empty_chunk_column_is_not_gold_and_iob1_is_detected():
    text = "王 _ O I-PER\n五 _ O I-PER\n赵 _ O B-PER\n到 _ O O\n"
    assert parse_entities(text) == [("王五赵到", [("王五", "PER"), ("赵", "PER")])]


WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value


#Text=😀王五
1-1\t0-2\t😀\tw\t_\t_\t
1-2\t2-4\t王五\tnr\t*\tPER\\_NAME\t

#Sentence.id=s2
#Text=在宁波 大学城
2-1\t5-6\t在\tp\t_\t_\t
2-2\t6-8\t宁波\tns\t*[1]|*[2]\tORG[1]|LOC[2]\t
2-3\t9-12\t大学城\tn\t_\t_\t
2-3.1\t9-11\t大学\t_\t*[1]\tORG[1]\t
"""


def test_webanno_tsv_with_stacked_spans_subtokens_and_utf16_offsets():
    assert parse_entities(WEBANNO) == [
        ("😀王五", [("王五", "PER_NAME")]),
        ("在宁波 大学城", [("宁波", "LOC"), ("宁波 大学", "ORG")]),
    ]
    assert formats.parse_dataset(WEBANNO).docs[1].fields == {"id": "s2"}


def test_webanno_span_without_a_label_leaves_the_text_unfinished():
    assert [entry.finished for entry in formats.parse_dataset(WEBANNO.replace("PER\\_NAME", "*")).entries] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ner.type.NamedEntity", "Other", "x: expected one span layer"),
        ("6-8", "9-11", "x:13: the token .* is not at its offsets"),
        ("\t5-6\t", " 5-6 ", "x:12: expected a token id"),
    ],
)
def test_malformed_webanno_raises(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_entities(WEBANNO.replace(old, new))


TOKENS = ["宁波", "大学", "的", "王五"]


@pytest.mark.parametrize(
    ("records", "options"),
    [
        ([{"tokenized_text": TOKENS, "ner": [[0, 1, "ORG"]]}], {}),
        ([{"text": "宁波大学的王五", "tokenized_text": TOKENS, "ner": [[0, 1, "ORG"]]}], {}),
        ([{"tokens": TOKENS, "ner": [[0, 1, "ORG"]]}, {"tokens": TOKENS, "ner": [[3, 3, "PER"]]}], {}),
        ([{"tokens": TOKENS, "ner": [[0, 2, "ORG"]]}, {"tokens": TOKENS, "ner": [[3, 4, "PER"]]}], {}),
        ([{"tokens": TOKENS, "entities": [[0, 2, "ORG"]]}], {}),
        ([{"tokens": TOKENS, "entities": [{"start": 0, "end": 1, "label": "ORG", "text": "宁波大学"}]}], {}),
        ([{"tokens": TOKENS, "ner": [[0, 1, "ORG"]]}], {"offsets": "inclusive"}),
    ],
)
def test_token_end_convention_is_inferred_from_the_whole_file(records, options):
    assert parse_entities(records, **options)[0] == ("宁波大学的王五", [("宁波大学", "ORG")])


@pytest.mark.parametrize(
    ("span", "message"), [([0, 1, "ORG"], '"宁波" if .*"宁波大学" if ends are inclusive'), ([2, 9, "X"], "token range")]
)
def test_ambiguous_or_invalid_token_range_raises(span, message):
    with pytest.raises(InputError, match=f"x:1: .*{message}"):
        parse_entities([{"tokens": TOKENS, "ner": [span]}])


def make_span(start, end, text=None, to_name="text"):
    value = {"start": start, "end": end, "labels": ["LOC"]} | ({"text": text} if text else {})
    return {"id": f"{to_name}{start}", "to_name": to_name, "type": "labels", "value": value}


def make_task(data, *results):
    return {"id": 1, "data": data, "annotations": [{"completed_by": 1, "result": list(results)}]}


def test_label_studio_task_with_two_texts_gives_two_docs():
    data = {"title": "宁波", "text": "在杭州", "source": "报"}
    tasks = [make_task(data), make_task(data, make_span("0", 2.0, to_name="title"), make_span(1, 3))]
    expected = [("宁波", []), ("在杭州", []), ("宁波", [("宁波", "LOC")]), ("在杭州", [("杭州", "LOC")])]
    assert parse_entities(tasks) == expected
    assert formats.parse_dataset(json.dumps(tasks)).docs[0].fields == {"id": 1, "source": "报", "to_name": "title"}


def test_label_studio_text_key_is_inferred_from_span_strings():
    data = {"text": "附注", "描述": "在杭州", "地区": "杭州"}
    tasks = [make_task(data), make_task(data, make_span(1, 3, "杭州"))]
    assert parse_entities(tasks) == [("在杭州", []), ("在杭州", [("杭州", "LOC")])]


def test_label_studio_unknown_to_name_raises():
    with pytest.raises(InputError, match="x:1: cannot tell which key of data"):
        parse_entities([make_task({"title": "宁波", "text": "在杭州"}, make_span(0, 2, to_name="a"), make_span(1, 3))])


@pytest.mark.parametrize("path", ["/data/upload/1/a.txt", "s3://texts/a", "https://example.org/texts/7"])
@pytest.mark.parametrize("string", [None, "杭州"])
def test_label_studio_path_instead_of_text_raises(path, string):
    with pytest.raises(InputError, match="x:1: the task holds the path"):
        parse_entities([make_task({"text": path}, make_span(1, 3, string))])


@pytest.mark.parametrize(
    ("text", "span", "expected"),
    [
        ("雨\r\n雨\r\n杭州好", make_span(4, 6, "杭州"), "杭州"),
        ("雨\r\n雨\r\n杭州好", make_span(4, 6), "杭州"),
        ("在杭\r\n州", make_span(1, 4, "杭\\n州"), "杭\r\n州"),
        ("在San \t Jose", make_span(1, 11, "San Jose"), "San \t Jose"),
        ("https://example.org/a", make_span(8, 15, "example"), "example"),
    ],
)
def test_label_studio_browser_offsets_and_strings(text, span, expected):
    assert parse_entities([make_task({"text": text}, span)]) == [(text, [(expected, "LOC")])]


def test_label_studio_round_trip_with_crlf():
    doc = Doc("山\r\n山山", (Span(3, 4, "LOC"),))
    (result,) = formats.parse_dataset("".join(WRITERS["label-studio"]([doc], []))).docs
    assert (result, result.fields) == (doc, {})


SHARED_EXPORTS = {
    "webanno.conll": [[("李明", "PER"), ("王芳", "PER"), ("杭州", "LOC")]],
    "webanno.tsv": [[("李明", "PER"), ("杭州", "LOC")]],
    "gliner.json": [[("李明", "人名"), ("杭州", "地名")]],
    "inclusive-tokens.json": [[("李明", "人名"), ("浙江大学", "机构")]],
    "label-studio-two-texts.json": [[("宁波", "LOC")], [("杭州", "LOC")]],
    "label-studio-crlf.json": [[("李明", "PER"), ("杭州", "LOC")]],
    "label-studio-spaces.json": [[("New  York", "LOC")]],
    "label-studio-own-column.json": [[("水泵", "设备")]],
}


def test_shared_exports(shared):
    directory = shared / "inputs" / "exports"
    for name, expected in SHARED_EXPORTS.items():
        assert list(map(triples, load_data(directory / name).docs)) == expected, name
    with pytest.raises(InputError, match="holds the path"):
        load_data(directory / "label-studio-url.json")
