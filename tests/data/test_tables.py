"""CSV and Excel, with labels or without."""

import io
import json
import tracemalloc

import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from helpers import triples
from kgner import Doc, InputError, Span, load_data
from kgner.data import formats
from kgner.data.formats.texts import read_texts, stream_texts

DOCS = [Doc("王五到京", (Span(0, 2, "PER"), Span(3, 4, "LOC"))), Doc("沪,雨", (Span(0, 1, "LOC"),))]
ROWS = [["text", "start", "end", "label"], ["王五到京", 0, 2, "PER"], ["沪,雨", 0, 1, "LOC"], ["王五到京", 3, 4, "LOC"]]
NOTES = [["项目", "内容"], *[["日期", "三月"]] * 9]
LABELLED = {
    "in any order": 'text,start,end,label\n王五到京,0,2,PER\n"沪,雨",0,1,LOC\n王五到京,3,4,LOC\n',
    "titled, in Chinese": "三月的标注\n\n类型;文本;开始;结束\nPER;王五到京;0;2\nLOC;;3;4\nLOC;沪,雨;0.0;1.0\n",
    "a space after each comma": "id, text, entity, type\n1, 王五到京, 王五, PER\n1, 王五到京, 京, LOC\n"
    '2, "沪,雨", 沪, LOC\n',
    "without offsets": "sentence\tentity\ttype\n王五到京\t王五\tPER\n王五到京\t京\tLOC\n沪,雨\t沪\tLOC\n",
    "a cell of JSON": 'text,label\n王五到京,"[[0, 2, ""PER""], [3, 4, ""LOC""]]"\n"沪,雨","[(0, 1, \'LOC\')]"\n未标,\n',
    "cells of lists": "tokens\tner_tags\n['王五' '到' '京']\t['B-PER' 'O' 'B-LOC']\n['沪', ',雨']\t['B-LOC', 'O']\n",
}


@pytest.mark.parametrize("name", LABELLED)
def test_each_labelled_table(name):
    assert formats.parse_dataset(LABELLED[name]).docs == DOCS


def test_table_with_empty_entity_columns_is_unlabelled():
    with pytest.raises(InputError, match="no labels were found"):
        formats.parse_dataset("text,start,end,label\n王五到京,,,\n")


def test_per_entity_column_is_reported():
    dataset = formats.parse_dataset("id,text,start,end,label,by\n7,王五到京,0,2,PER,甲\n7,王五到京,3,4,LOC,乙\n", "x")
    assert dataset.docs[0].fields == {"id": "7"}
    assert dataset.notes == ['x:3: the column "by" differs between the rows of a text, and is ignored.']


@pytest.mark.parametrize(
    "sheets",
    [
        {"Notes": [["请勿改动"]], "data": ROWS},
        {"data": ROWS, "Sheet2": NOTES},
        {"一月": ROWS[:2] + ROWS[3:], "其他": [["text"], ["请勿改动"]], "二月": ROWS[:1] + ROWS[2:3]},
        {"字": [["王五", "B-PER"], ["到", "O"], ["京", "B-LOC"], [], ["沪", "B-LOC"], [",雨", "O"]], "Sheet2": NOTES},
    ],
)
def test_notes_sheet_is_skipped(workbook, sheets):
    dataset = load_data(workbook(sheets))
    assert dataset.docs == DOCS
    assert len(dataset.notes) == 1 and "is skipped" in dataset.notes[0]


@pytest.mark.parametrize("header", [[], [["评论"]]])
def test_a_notes_sheet_beside_plain_texts(workbook, header):
    path = workbook({"填表说明": NOTES, "Sheet1": [*header, ["王五到京"], ["沪上下雨"]], "Sheet2": [["勿改"]]})
    assert [doc.text for doc in read_texts(path, 100, [])] == ["王五到京", "沪上下雨"]
    assert formats.read_dataset(path, allow_unlabelled=True).docs == [Doc("王五到京"), Doc("沪上下雨")]


def test_formatted_empty_cells_take_no_memory(tmp_path):
    book = Workbook()
    for row in range(1, 301):
        book.active.cell(row, 1, "王五到京了")
        book.active.cell(row, 16384).font = Font(bold=True)
    book.save(tmp_path / "wide.xlsx")
    tracemalloc.start()
    assert len(formats.read_dataset(tmp_path / "wide.xlsx", allow_unlabelled=True).docs) == 300
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5_000_000
    book.active.cell(2, 16384, "远")
    book.save(tmp_path / "wide.xlsx")
    with pytest.raises(InputError, match=r":2: .*limit of 256 columns"):
        formats.read_dataset(tmp_path / "wide.xlsx", allow_unlabelled=True)


TEXTS = ["王五;到京;了,很好", "沪上下雨;很大"]
PLAIN = {
    "a.csv": ('ID,text,来源\n7,"{0}",报\n8,{1},\n', {"id": "7", "来源": "报"}),
    "b.csv": ('标题;评论内容\n好;"{0}"\n差;"{1}"\n', {"标题": "好"}),
    "c.csv": ("留言\n{0}\n{1}\n", {}),
    "d.csv": ('心得\n"{0}"\n{1}\n', {}),
    "e.csv": ('"{0}"\n{1}\n', {}),
    "f.tsv": ("label\treview\n1\t{0}\n0\t{1}\n", {"label": "1"}),
    "events.tsv": ("text\tstart\tend\ttype\n{0}\t1\t2\t会\n{1}\t1\t2\t会\n", None),
    "g.jsonl": ('{{"id": 7, "content": "{0}", "tags": ["a"]}}\n\n{{"content": "{1}"}}', {"id": 7, "tags": ["a"]}),
    "h.json": ('[\n"{0}",\n"{1}"\n]', {}),
    "i.json": ('{{"data": [{{"id": 7, "review": "{0}", "text": "{0}"}},\n{{"text": "{1}"}}]}}', None),
    "j.txt": ("{0}\n{1}\n", {}),
}


@pytest.mark.parametrize("name", PLAIN)
def test_plain_texts_are_the_same_for_tagging_and_for_import(tmp_path, name):
    template, fields = PLAIN[name]
    (tmp_path / name).write_text(template.format(*TEXTS), "gbk")
    for docs in (
        list(read_texts(tmp_path / name, 100, [])),
        formats.read_dataset(tmp_path / name, allow_unlabelled=True).docs,
    ):
        assert [doc.text for doc in docs] == TEXTS
        assert fields is None or docs[0].fields == fields


@pytest.mark.parametrize(
    "text",
    ["张三，你好！", "看http://example.org/ns", "限速60km/h", "男/女", "缺维生素 B-12", '["引"]号', "#话题# {笑}"],
)
def test_text_resembling_labels_is_unchanged(text):
    assert list(stream_texts(io.BytesIO(text.encode()), "x", 100)) == [Doc(text)]
    dataset = formats.parse_dataset(text, allow_unlabelled=True)
    assert (dataset.docs, dataset.is_labelled) == ([Doc(text)], False)


@pytest.mark.parametrize("text", ["质量有问题\n王五到京了\n", "王五到京\n问题\n", "1,评论\n2,王五到京了\n"])
def test_a_text_is_not_taken_for_the_header(text):
    assert len(formats.parse_dataset(text, "x.csv", allow_unlabelled=True).docs) == 2


@pytest.mark.parametrize("last_text", ['说"好"', '好"', "好"])
def test_unclosed_quote_in_tsv_is_literal(last_text):
    texts = ['"王五说', "沪上下雨", last_text]
    content = "id\ttext\n" + "".join(f"{number}\t{text}\n" for number, text in enumerate(texts))
    assert [doc.text for doc in formats.parse_dataset(content, "x.tsv", allow_unlabelled=True).docs] == texts


def test_quoted_tsv_cell_may_span_lines():
    assert formats.parse_dataset('id\ttext\n1\t"王五\n到京"\n', "x.tsv", allow_unlabelled=True).docs == [
        Doc("王五\n到京")
    ]


def test_shared_labelled_and_plain_inputs(shared):
    directory = shared / "inputs"
    for name, expected in json.loads((directory / "labelled.expected.json").read_bytes()).items():
        docs = load_data(directory / "labelled" / name).docs
        assert [[doc.text, list(map(list, triples(doc)))] for doc in docs] == expected, name
    for path in (directory / "plain").iterdir():
        docs = formats.read_dataset(path, allow_unlabelled=True).docs
        assert docs == list(read_texts(path, 100, []))
        assert len(docs) == {"records": 1, "short-utf8": 1, "leading-quote": 4}.get(path.stem, 2)


def test_earlier_result_and_user_fields_are_preserved():
    old = {"text": "京", "entities": [], "explanation": [], "finished": False, "offsets": "utf-16", "id": 1}
    user_fields = {"error": "无", "finished": "五月", "offsets": [1]}
    lines = "\n".join(map(json.dumps, [old, {"text": "京"} | user_fields]))
    docs = stream_texts(io.BytesIO(lines.encode()), "x", 100)
    assert [{"text": doc.text, **doc.fields} for doc in docs] == [old, {"text": "京"} | user_fields]


def test_user_columns_named_entities_and_error_are_preserved(tmp_path):
    (tmp_path / "a.csv").write_text("text,entities,error\n王五到京,王五,无\n", "utf-8")
    assert [doc.fields for doc in read_texts(tmp_path / "a.csv", 100, [])] == [{"entities": "王五", "error": "无"}]
