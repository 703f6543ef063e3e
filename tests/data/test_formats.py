"""Format detection, encodings, error messages and round trips."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import triples
from kgner import Doc, InputError, Span, load_data
from kgner.data import formats
from kgner.data.formats.writers import WRITERS

EXPECTED = [Doc("王五到京", (Span(0, 2, "PER"), Span(3, 4, "LOC"))), Doc("下雨")]
EQUIVALENT_FILES = {
    "bio": "王 B-PER\n五 I-PER\n到 O\n京 B-LOC\n\n下 O\n雨 O\n",
    "conll": "-DOCSTART- -X- O\n\n王\tnr\tB-PER\n五\tnr\tE-PER\n到\tv\tO\n京\tns\tS-LOC\n\n\n下\tv\tO\n雨\tn\tO",
    "title and case": "token  label\n王  b_PER\n五  i_PER\n到  o\n京  b_LOC \n \n下  o\n雨  o\n",
    "csv": "王,B-PER\n五,I-PER\n到,O\n京,B-LOC\n,\n下,O\n雨,O\n",
    "quoted, tag first": '"B-PER";"王"\n"I-per";"五"\n"O";"到"\n"B-LOC";"京"\n\n"O";"下"\n"O";"雨"\n',
    "k-bert as csv": 'id,label,text_a\n1,"B-PER I-PER O B-LOC","王 五 到 京"\n,,\n2,O O,下 雨\n',
    "fenced": "```json\n" + json.dumps([doc.to_dict() for doc in EXPECTED]) + "\n```\n",
    "words": "王五 B-PER\n到 O\n京 B-LOC\n\n下雨 O\n",
    "iob1": "王 I-PER\n五 I-PER\n到 O\n京 I-LOC\n\n下 O\n雨 O\n",
    "weibo": "王0\tB-PER\n五1\tI-PER\n到0\tO\n京0\tB-LOC\n\n下0\tO\n雨1\tO\n",
    "k-bert": "text_a\tlabel\n王 五 到 京\tB-PER I-PER O B-LOC\n\n下 雨\tO O\n",
    "msra": "王五/nr 到/o 京/ns \n下雨/o\n",
    "doccano": '{"text":"王五到京","entities":[{"id":1,"label":"PER","start_offset":0,"end_offset":2},'
    '{"id":2,"label":"LOC","start_offset":3,"end_offset":4}],"relations":[]}\n\n{"text":"下雨","entities":[]}',
    "cluener": '{"text":"王五到京","label":{"PER":{"王五":[[0,1]]},"LOC":{"京":[[3,3]]}}}\n{"text":"下雨","label":{}}',
    "array": json.dumps([doc.to_dict() for doc in EXPECTED], indent=2, ensure_ascii=False),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_each_format_in_each_encoding(tmp_path, name, encoding):
    path = tmp_path / "data"
    path.write_text(EQUIVALENT_FILES[name], encoding=encoding, newline="\n" if encoding == "utf-8" else "\r\n")
    assert formats.read_dataset(path).docs == EXPECTED


def test_shared_equivalent_files(shared):
    expected = formats.read_dataset(shared / "inputs" / "same.expected.jsonl").docs
    assert [formats.read_dataset(path).docs for path in (shared / "inputs" / "same").iterdir()] == [expected] * 9


def test_repairs_are_reported_with_their_lines():
    text = "阿 B-PER.NAM\n姐 I-PER.NOM\n\n甲 B-ORG\n乙 M-ORG\n丙 E-LOC\n丁 M-ORG\n"
    dataset = formats.parse_dataset(text, "dev.bio")
    assert [triples(doc) for doc in dataset.docs] == [[("阿姐", "PER.NAM")], [("甲乙丙", "ORG")]]
    assert {note.split(": ")[0] for note in dataset.notes} == {"dev.bio:2", "dev.bio:6", "dev.bio:7"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("杭 B-LOC\n州\n", 'x:2: the row "州" has no tag'),
        ("杭 州\tB-LOC I-LOC\n杭 州\tO\n", "x:2: the row's characters and tags do not pair up"),
        ('{"text": "杭"}\n{"text": ', "x:2: this is not valid JSON"),
        ('{"text": "杭", "label": [[0, 5, "LOC"]]}', "x:1: the span 0 to 5 ends after the text"),
        ('{"text": "杭", "found": [[0, 1, "LOC"]]}', 'has "found" but no "entities"'),
        ('{"words": 1}', r'x:1: the record has no "text" \(it has words'),
        ("今天真热\n", "no labels were found"),
        ("我 在 杭 州 玩 O O B-LOC I-LOC O\n", "x:1: the row has several characters and tags"),
        ("\n", "the file is empty"),
    ],
)
def test_errors_give_location_and_cause(text, message):
    with pytest.raises(InputError, match=message):
        formats.parse_dataset(text, "x")


def test_label_spellings_are_unified():
    dataset = formats.parse_dataset("京 B-LOC\n沪 B-loc\n杭 B-LOC\n")
    assert ({span.label for span in dataset.docs[0].entities}, len(dataset.notes)) == ({"LOC"}, 1)


def test_label_studio_offsets_in_utf16_units():
    result = [{"value": {"start": 3, "end": 5, "text": "杭州", "labels": ["LOC"]}}]
    (doc,) = formats.parse_dataset(
        json.dumps([{"data": {"text": "🎉在杭州"}, "annotations": [{"result": result}]}])
    ).docs
    assert doc.entities == (Span(2, 4, "LOC"),)


@given(st.lists(st.sampled_from([*'{}[]",: \t\n/0山', "B-X", "I-X", "O", '"text"', '"label"', '"data"'])).map("".join))
def test_any_input_gives_docs_or_input_error(text):
    try:
        assert all(isinstance(doc, Doc) for doc in formats.parse_dataset(text).docs)
    except InputError as error:
        assert str(error).startswith("input")


@st.composite
def generate_flat_doc(draw):
    pieces = draw(
        st.lists(st.tuples(st.text('山5O #/",{𠮷\u3000', min_size=1, max_size=3), st.sampled_from("-AB")), min_size=1)
    )
    text, spans = "", []
    for piece, label in pieces:
        spans += [] if label == "-" else [Span(len(text), len(text) + len(piece), label)]
        text += piece
    return Doc(text, tuple(spans))


@pytest.mark.parametrize("name", WRITERS)
@given(docs=st.lists(generate_flat_doc(), min_size=1, max_size=3))
def test_round_trips(name, docs):
    notes = []
    assert formats.parse_dataset("".join(WRITERS[name](docs, notes))).docs == docs
    assert notes == []


def test_bio_writes_one_row_per_character_and_reports_dropped_data():
    assert (
        "".join(WRITERS["bio"]([Doc("我爱厦门", (Span(2, 4, "LOC"),))], [])) == "我\tO\n爱\tO\n厦\tB-LOC\n门\tI-LOC\n"
    )
    notes = []
    list(WRITERS["bio"]([Doc("厦\n门", (Span(0, 3, "LOC"), Span(2, 3, "X"))), Doc("")], notes))
    assert len(notes) == 3


def test_csv_escapes_formulas():
    _, row = csv.reader(io.StringIO("".join(WRITERS["csv"]([Doc("=1+1", (Span(2, 4, "@x"),))], []))))
    assert row == ["1", "'=1+1", "2", "4", "'@x", "'+1"]


@pytest.mark.parametrize(
    ("name", "sentences", "entities"),
    [("weibo", 270, 414), ("resume", 477, 1630), ("msra", 4365, 6181), ("medical", 755, 2721), ("youku", 1001, 1570)],
)
def test_public_test_splits(shared, name, sentences, entities):
    docs = load_data(f"{name}:test").docs
    assert (len(docs), sum(len(doc.entities) for doc in docs)) == (sentences, entities)
