"""Tokens and tags: in columns, on entity row, or after a slash."""

import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities
from seqeval.scheme import IOB2, IOBES, Entities

from helpers import triples
from kgner import InputError, load_data, score
from kgner.data import formats, load_predictions

EXPECTED = [("王五到京", [("王五", "PER"), ("京", "LOC")]), ("下雨", [])]
ROWS = [("王", "B-PER"), ("五", "I-PER"), ("到", "O"), ("京", "B-LOC"), ("下", "O"), ("雨", "O")]


def format_table(row, header="", gap=""):
    """Format `ROWS` with the template `row`, whose fields are token, tag, sentence, position and index."""
    rows = [
        row.format(token=token, tag=tag, sentence=1 + index // 4, position=1 + index % 4, index=index) + "\n"
        for index, (token, tag) in enumerate(ROWS)
    ]
    return header + "".join(rows[:4]) + gap + "".join(rows[4:])


LAYOUTS = {
    "numbered rows": format_table("{position}\t{token}\t{tag}\t-\t_", "# global.columns = ID FORM NER\n", "\n"),
    "numbered, no empty rows": format_table("{position} {token} {tag}"),
    "sentence numbers, no header": format_table("{sentence},{token},{tag}"),
    "sentence names": format_table("s{sentence}\t{token}\t{tag}"),
    "data frame with sentences": format_table("{index},{sentence},{token},n,{tag}", ",sentence_id,words,pos,labels\n"),
    "an empty row inside": format_table("{sentence},{token},{tag}", "sent_id,word,tag\n").replace("1,到", ",,\n1,到"),
    "fenced": format_table("{token} {tag}", "```text\n", "\n") + "```\n",
    "sentence last": format_table("{token};{tag};{sentence}", "字;标签;句子编号\n"),
    "sentence on its first row only": "Sentence #,Word,Tag\nSentence: 1,王,B-PER\n,五,I-PER\n,到,O\n,京,B-LOC\n"
    "Sentence: 2,下,O\n,雨,O\n",
    "chunks before entities": format_table("{token} NN B-NP {tag}", "-DOCSTART- -X- -X- O\n\n", "\n"),
    "scores after tags": format_table("{token} {tag} 0.9{index}", gap="\n"),
    "comments": format_table("{token} {tag}", "#first\n# id 7\tdomain=zh\n", "\n#\n# a note, with B-LOC = x\n"),
    "joined without an empty row": format_table("{token} {tag}", "\ufeff", "\ufeff"),
    "joined with their headers": format_table("{token},{tag}", "char,tag\n", "char,tag\n"),
    "tabs and spaces": "王\tB-PER\n五 I-PER\n到\tO\n京\tB-LOC\n\n下\tO\n雨 O\n",
    "tag after label": "王 PER-B\n五 PER-I\n到 O\n京 LOC-B\n\n下 O\n雨 O\n",
    "slashes": "王/B-PER 五/E-PER 到/O 京/S-LOC\n下/O 雨/O\n",
    "parts of speech": "王/nr 五/nr 到/Vg 京/ns\n下/v 雨/n\n",
    "lac": "王五/PER 到/v 京/LOC\n下雨/v\n",
    "ltp": "王五/nh 到/v 京/ns\n下雨/nt\n",
    "text and tags": "text,tags\n王五到京,B-PER I-PER O B-LOC\n下雨,O O\n",
    "control characters": "王\x02五\x02到\x02京\tB-PER\x02I-PER\x02O\x02B-LOC\n下\x02雨\tO\x02O\n",
    "documents and sentences": format_table("{sentence},1,{token},{tag}", "doc_id,sentence_id,word,tag\n"),
    "a slash on each line": format_table("{token}/{tag}", gap="\n"),
    "two slashes": "王/nr/B-PER 五/nr/I-PER 到/v/O 京/ns/B-LOC\n下/v/O 雨/n/O\n",
    "tags below": "王 五 到 京\nB-PER I-PER O B-LOC\n\n下 雨\nO O\n",
    "yedda": "[@王五#PER*]到[@京#LOC*]\n下雨\n",
    "boson": "{{PER:王五}}到{{LOC:京}}\n下雨\n",
    "elements": "<PER>王五</PER>到<LOC>京</LOC>\n下雨\n",
    "words' tags before entities": format_table("{token} S-n {tag}", gap="\n"),
    "cmeee": "王五到京|||0    1    PER|||3    3    LOC|||\n下雨|||\n",
}


def parse_entities(text, **options):
    return [(doc.text, triples(doc)) for doc in formats.parse_dataset(text, "x", **options).docs]


@pytest.mark.parametrize("allow_unlabelled", [False, True])
@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_is_parsed(name, allow_unlabelled):
    assert parse_entities(LAYOUTS[name], allow_unlabelled=allow_unlabelled) == EXPECTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("去 O\nSan B-LOC\nJose I-LOC\n看 O\nN B-ORG\nB I-ORG\nA I-ORG\n", ("去San Jose看NBA", ["San Jose", "NBA"])),
        ("用 O\niph B-X\n##one I-X\n", ("用iphone", ["iphone"])),
        ("# text = 用 Mac，好\n用 O\nMac B-X\n， O\n好 O\n", ("用 Mac，好", ["Mac"])),
        ("5 m B-X\n0 m I-X\n7 m O\n", ("507", ["50"])),
        ("# O\n京 B-X\n", ("#京", ["京"])),
        (',,O\n京,B-X\n",O\n', (',京"', ["京"])),
        (
            "[京/ns 大学/n]nt 的/u [新/a 街/ns]l 张三/nr 李四/nr\n",
            ("京大学的新街张三李四", ["京大学", "街", "张三", "李四"]),
        ),
        ("欧阳/nr 修/nr [/w 了{le5}/u\n", ("欧阳修[了", ["欧阳修"])),
    ],
)
def test_tokens_are_joined_into_text(text, expected):
    ((joined_text, entities),) = parse_entities(text)
    assert (joined_text, [name for name, _ in entities]) == expected


@pytest.mark.parametrize("delimiter", ["\t", " ", ","])
def test_label_may_contain_a_space(delimiter):
    text = "京|B-City Name\n有|O\n湖|B-City Part\n".replace("|", delimiter)
    assert parse_entities(text) == [("京有湖", [("京", "City Name"), ("湖", "City Part")])]


def test_ignored_column_is_reported():
    dataset = formats.parse_dataset(LAYOUTS["data frame with sentences"], "x")
    assert dataset.notes == ['x:2: column 4, with cells such as "n", is ignored.']
    assert [doc.fields for doc in dataset.docs] == [{"id": "1"}, {"id": "2"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("到 O\n了 O\n京 ns B-LOC\n", "x:3: the row .* has 3 columns, expected 2"),
        ("京 LOC\n到 O\n了 O\n", 'x:1: the row "京 LOC" has no tag'),
        ("到 京 O B-LOC\n", "x:1: the row has several characters and tags"),
        ("京|B-LOC 城|I-LOC 的|O\n", "no labels were found"),
        ("他/r 工作/v\n", "parts of speech without proper nouns"),
        ("他/PN 在/P 京/NR 工作/VV\n", "treebank tags"),
        ("[京/ns 大学/n\n他/r [京/ns [大/a 学/n]nt\n", "x:2: no ] closes"),
        ("京|||0 0 LOC|||\n京|||LOC|||\n", 'x:2: "LOC" is not a span'),
    ],
)
def test_invalid_rows_raise(text, message):
    with pytest.raises(InputError, match=message):
        parse_entities(text)


@pytest.mark.parametrize(("rule", "f1"), [("conlleval", 80), ("strict", 50)])
@pytest.mark.parametrize("header", ["", "token pred gold\n"])
def test_gold_and_predictions_side_by_side(tmp_path, rule, f1, header):
    rows = [("王", "B-PER", "I-PER"), ("到", "O", "O"), ("京", "B-LOC", "B-LOC"), ("沪", "B-LOC", "O")]
    path = tmp_path / "both"
    path.write_text(header + "".join(f"{t} {b} {a}\n" if header else f"{t} {a} {b}\n" for t, a, b in rows), "utf-8")
    predicted = load_predictions(path, rule)
    assert (score(load_data(path, rule=rule).docs, predicted.docs).f1, predicted.rule) == (f1, rule)


@pytest.mark.parametrize(("letters", "scheme"), [("BI", IOB2), ("BIES", IOBES)])
@given(data=st.data())
def test_predicted_tags_are_decoded_like_seqeval(letters, scheme, data):
    tags = data.draw(st.lists(st.sampled_from(["O", *(f"{a}-{b}" for a in letters for b in "XY")]), max_size=9))
    tags += ["O", f"{letters[-1]}-X"]
    text = "".join(f"山 {tag}\n" for tag in tags)

    def decode_spans(rule):
        return [
            (s.label, s.start, s.end)
            for s in formats.parse_dataset(text, is_prediction=True, rule=rule).docs[0].entities
        ]

    assert decode_spans("conlleval") == [(label, start, end + 1) for label, start, end in get_entities(tags)]
    assert decode_spans("strict") == [
        (entity.tag, entity.start, entity.end) for entity in Entities([tags], scheme).entities[0]
    ]


def test_peak_memory_is_a_small_multiple_of_file_size():
    text = ("京 B-LOC\n" + "山 O\n" * 39 + "\n") * 500
    tracemalloc.start()
    formats.parse_dataset(text)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 25 * len(text.encode())
