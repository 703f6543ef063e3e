"""Graphs, word lists and corpora as files."""

import csv
import io

import pytest
from openpyxl import Workbook

from kgner import Fact, InputError
from kgner.knowledge.corpus import read_passages
from kgner.knowledge.graph_files import GraphRow, parse_graph_rows, read_facts

FACTS = [Fact("杭州", "类别", "城市"), Fact("李明", "职业", "歌手")]
LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"
EQUIVALENT_FILES = {
    "tsv": "杭州\t类别\t城市\n\n李明\t职业\t歌手\t\n",
    "csv": 'Head,Relation,Tail\n"杭州","类别","城市"\n,,\n李明, 职业, 歌手\n',
    "custom order": "尾实体;头实体;关系\n城市;杭州;类别\n歌手;李明;职业\n",
    "spaces": "杭州 类别  城市\n李明 职业 歌手",
    "objects": '{"head":"杭州","relation":"类别","tail":"城市"}\n{"subject":"李明","predicate":"职业","object":"歌手"}',
    "lists": '["杭州","类别","城市"]\n["李明","职业","歌手"]',
    "an array": '[["杭州","类别","城市"],\n["李明","职业","歌手"]]',
    "n-triples": '# note\n<urn:x/%E6%9D%AD%E5%B7%9E> <urn:x/类别> "\\u57CE市"@zh .\n'
    f'<urn:x/Q1> <urn:x/职业> <urn:x/歌手> .\n<urn:x/Q1> {LABEL} "Li"@en .\n<urn:x/Q1> {LABEL} "李明"@zh .\n',
    "neo4j": ":START_ID,:END_ID,:TYPE\n杭州,城市,类别\n李明,歌手,职业\n",
    "bracketed": "(杭州, 类别, 城市)\n(李明, 职业, 歌手)\n",
    "edges": "Source,Target,Type\n杭州,城市,类别\n李明,歌手,职业\n",
    **{
        header: f"{header}\n杭州,类别,城市\n李明,职业,歌手\n"
        for header in (
            "名称,类型,值",
            "entity,attribute,value",
            "实体1,关系,实体2",
            "公司名称,关系,内容",
            "甲方,关系,宾语",
        )
    },
}


def parse_rows(text, default_label=""):
    skipped, notes = [], []
    return list(parse_graph_rows(text, "g", skipped, notes, default_label)), skipped, notes


def parse_graph(text, default_label=""):
    rows, skipped, notes = parse_rows(text, default_label)
    return [row.fact for row in rows], skipped + notes


def save_workbook(path, **sheets):
    book = Workbook()
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for row in csv.reader(io.StringIO(text)):
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_layout_is_parsed(name):
    assert parse_graph(EQUIVALENT_FILES[name]) == (FACTS, [])


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("head,type,relation,tail\n杭州,LOC,类别,城市\n", 'g:1: the column "type" is ignored.'),
        ('{"type": "x", "head": "杭州", "relation": "类别", "tail": "城市"}', 'g:1: the key "type" is ignored.'),
        ("名称,关系,是什么,备注\n杭州,类别,城市,好\n", 'g:1: the column "备注" is ignored.'),
        ("# made in May\n杭州\t类别\t城市\n", "g:1: this comment is skipped"),
        ("甲方,乙方,关系\n杭州,城市,类别\n", "g:1: this row is read as the header head, tail, relation"),
        ("foo,bar,baz\n杭州,类别,城市\n", "g:1: this row is read as a header"),
        ('["杭州", "类别", "城市"]\n["李明", "职\n', "g:2: this is not valid JSON"),
        ('["李明", "职\n["杭州", "类别", "城市"]\n', "g:1: this is not valid JSON"),
        ('<urn:x/杭州> <urn:x/类别> "城市" .\n<urn:x/杭州> <urn:x/坐标> _:b .\n', "g:2: a blank node"),
    ],
)
def test_ignored_content_is_reported(text, note):
    facts, (skipped,) = parse_graph(text)
    assert facts == FACTS[:1] and skipped.startswith(note)


def test_a_fact_holds_for_each_chinese_label():
    labels = "".join(f"<urn:s> {LABEL} {name} .\n" for name in ('"雪梨"@zh-tw', '"Sydney"@en', '"悉尼"@zh-cn'))
    facts, _ = parse_graph(f'{labels}<urn:s> <urn:x/是> "城市" .\n<urn:x/歌剧院> <urn:x/在> <urn:s> .\n')
    assert list(map(str, facts)) == ["悉尼 · 是 · 城市", "雪梨 · 是 · 城市", "歌剧院 · 在 · 悉尼"]


TERMS = [Fact("星澜社", "", "机构", guess=True), Fact("Star 9", "", "机构", guess=True)]


@pytest.mark.parametrize(
    "text",
    [
        "星澜社\t机构\nStar 9\t机构\n",
        "术语,类别\n星澜社,机构\nStar 9,机构\n",
        "星澜社 3 nt\nStar 9 20 nt\n",
        "星澜社 nt 3 n 1\nStar 9 ntc 20\n",
        "星澜社,3,机构\nStar 9,20,机构\n",
        "星澜社\tnt\nStar 9\tnt\n",
        '{"机构": ["星澜社", "Star 9"]}',
        '{"label": "机构", "pattern": "星澜社"}\n{"label": "机构", "pattern": "Star 9"}',
    ],
)
def test_terms_are_gazetteer_entries(text):
    assert parse_graph(text) == (TERMS, [])


@pytest.mark.parametrize("text", ["星澜社\t12\nStar 9\t5\n", "星澜社 12 n\nStar 9 5 nz\n", "星澜社,0.5\nStar 9,0.1\n"])
def test_count_or_part_of_speech_is_not_a_label(text):
    with pytest.raises(InputError, match=r"g:1: the terms have no label.*g=机构"):
        parse_graph(text)
    assert parse_graph(text, default_label="机构") == (TERMS, [])


def test_bare_terms_take_the_default_label():
    assert [fact.head for fact in parse_graph("名称\n星澜社\nStar Lan\n一,二\n京\n", default_label="机构")[0]] == [
        "星澜社",
        "Star Lan",
        "一,二",
        "京",
    ]


@pytest.mark.parametrize("text", ["社团,类别\n星澜社,机构\n", "name,type,source\n星澜社,机构,百科\n"])
def test_header_is_not_a_term(text):
    assert parse_graph(text)[0] == TERMS[:1]


@pytest.mark.parametrize("text", ["词,词频\n星澜社,3\n", "星澜社\t1,234\n青禾社\t-5%\n"])
def test_counts_in_other_forms(text):
    with pytest.raises(InputError, match="the terms have no label"):
        parse_graph(text)


def test_a_word_may_end_in_a_number():
    assert parse_graph("星澜社\nStar 9\n京\n", default_label="机构")[0][:2] == TERMS


def test_numbered_rows_without_a_header():
    assert parse_graph("1,星澜社,机构\n2,Star 9,机构\n")[0] == TERMS


def test_a_number_may_be_a_tail():
    assert parse_graph("李明 年龄 30\n王五 age 41\n")[0] == [Fact("李明", "年龄", "30"), Fact("王五", "age", "41")]


@pytest.mark.parametrize("header", ["", "head,relation,tail\n"])
def test_a_workbook_with_a_notes_sheet(tmp_path, header):
    path = save_workbook(
        tmp_path / "g.xlsx", 说明="名称,类型\n甲,乙\n丙,丁\n", 表=f"{header}杭州,类别,城市\n李明,职业,歌手\n"
    )
    skipped = []
    assert list(read_facts(path, skipped)) == FACTS
    assert len(skipped) == 1 and skipped[0].startswith('g.xlsx: the sheet "说明" is skipped')


def test_a_corpus_may_be_a_table_or_have_a_broken_line(tmp_path):
    table = 'id,title,text\n1,杭,"杭州,城市"\n'
    (tmp_path / "c.csv").write_text(table, "utf-8")
    (tmp_path / "c.jsonl").write_text('{"title": "杭", "text": "杭州,城市"}\n{"text": "李\n', "utf-8")
    skipped = []
    for path in (tmp_path / "c.csv", save_workbook(tmp_path / "c.xlsx", 表=table), tmp_path / "c.jsonl"):
        assert [passage[:2] for passage in read_passages(path, skipped)] == [("杭州,城市", "杭")]
    assert [note.partition(": ")[0] for note in skipped] == ["c.jsonl:2"]


def test_wikiextractor_tags_are_not_passages(tmp_path):
    article = '<doc id="{0}" url="u" title="{0}">\n{0}\n\n{0}在浙江。\n</doc>\n'
    (tmp_path / "wiki_00").write_text(article.format("杭州") + article.format("宁波"), "utf-8")
    passages = [passage[:2] for passage in read_passages(tmp_path / "wiki_00", [])]
    assert passages == [("杭州在浙江。", "杭州"), ("宁波在浙江。", "宁波")]


DEVICES = {"水泵 · 设备", "风机 · 设备", "漏水 · 故障"}


@pytest.mark.parametrize(
    "text",
    [
        "设备,故障\n水泵,漏水\n风机\n",
        "三月清单\n设备,故障,状态\n水泵,漏水,已核\n风机,,已核\n",
        "故障\t设备\n漏水\t水泵\n\t风机\n",
        "设备,水泵\n设备,风机\n故障,漏水\n",
        "设备\t水泵、风机\n故障\t漏水、\n",
        "水泵,设备,已核\n风机,设备,已核\n漏水,故障,新增\n",
        "水泵,设备\n风机,设备,旧称鼓风机\n漏水,故障\n",
        "水泵,设备,甲,一期\n风机,设备,乙,二期\n漏水,故障,丙,三期\n",
        '{"水泵": "设备", "风机": "设备", "漏水": "故障"}',
        '{\n "水泵": "设备",\n "风机": "设备",\n "漏水": "故障"\n}',
        "水泵\tshui beng\t设备\n风机\tfeng ji\t设备\n漏水\tlou shui\t故障\n",
    ],
)
def test_term_list_layout_is_inferred(text):
    rows, skipped, _ = parse_rows(text)
    assert ({str(row.fact) for row in rows}, skipped) == (DEVICES, [])
    assert all(row.fact.guess for row in rows)


def test_label_column_is_recognized_by_repetition_alone():
    facts, notes = parse_graph("甲类,水泵\n甲类,风机\n乙类,漏水\n甲类,阀门\n")
    assert (facts[0], notes) == (Fact("水泵", "", "甲类", True), ["g:1: the columns are read as (label, term)."])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("苹果,水果\n苹果,公司\n苹果,电影\n苹果,品牌\n", "苹果 · 水果"),
        ("医院,机构\n学校,机构\n水泵,设备\n", "医院 · 机构"),
        ("感冒,症状,发热\n肺炎,症状,发热\n胃炎,症状,腹痛\n", "感冒 · 症状 · 发热"),
        ("A320,类别,飞机\nA380,类别,飞机\n", "A320 · 类别 · 飞机"),
        ("京 ns\n沪 ns\n", "京 · 地名"),
    ],
)
def test_default_layout_is_kept_despite_superficial_cues(text, expected):
    facts, messages = parse_graph(text)
    assert (str(facts[0]), len(facts), messages) == (expected, text.count("\n"), [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("感冒,药物,泰诺\n胃炎,药物,达喜\n", r"\(head, relation, tail\) or \(term, label, remark\)"),
        ("设备,水泵,风机\n故障,漏水,异响\n", r"\(head, relation, tail\), or a label followed by terms"),
        ("甲,子\n甲,丑\n乙,寅\n丙,卯\n", r"\(term, label\) or \(label, term\)"),
        ("".join(f"甲{index}号,乙{index}号\n" for index in range(6)), "no label repeats.*one label per column"),
        ("".join(f"甲{index}号,乙{index}号,丙\n" for index in range(20)), "no relation repeats.*one label per column"),
    ],
)
def test_ambiguous_layout_error_names_both_readings(text, message):
    with pytest.raises(InputError, match=f"g:1: .*{message}.*Add the header row"):
        parse_graph(text)
    header = "head,relation,tail\n" if "relation" in message else "term,label\n"
    assert len(parse_graph(header + text)[0]) == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "水泵、风机、阀门。\n",
        "水泵、风机\n阀门、\n",
        "水泵，风机，阀门",
        "水泵 风机 阀门\n",
        "'shui'beng 水泵\n'feng'ji 风机\n'fa'men 阀门\n",
        "水泵 shui beng 12\n风机 feng ji 3\n阀门 fa men 1\n",
        "水泵\tshui'beng\t12\n风机\tfeng'ji\t3\n阀门\tfa'men\t1\n",
    ],
)
def test_unlabelled_list_takes_the_default_label(text):
    assert list(map(str, parse_graph(text, "设备")[0])) == ["水泵 · 设备", "风机 · 设备", "阀门 · 设备"]


@pytest.mark.parametrize(
    "terms", [["New York", "New Delhi", "New Haven", "New Bern"], ["头、颈部肿瘤", "肺炎", "胃炎"]]
)
def test_separator_inside_a_term_is_preserved(terms):
    assert [fact.head for fact in parse_graph("\n".join(terms), "X")[0]] == terms


@pytest.mark.parametrize(
    "text",
    [
        "id,term,label\nD1,水泵,设备\nD7,风机,设备\n",
        "编号,器材,类别\nD1,水泵,设备\nD7,风机,设备\n",
        "D1,水泵,设备\nD7,风机,设备\n",
        "水泵,设备,D1\n风机,设备,D7\n",
        "deviceId:ID(Device),name:string,:LABEL\nD1,水泵,设备\nD7,风机,设备\n",
        "CLASS LABEL,ITEM LABEL,ITEM\n设备,水泵,D1\n设备,风机,D7\n",
        "item,itemLabel,classLabel\nD1,水泵,设备\nD7,风机,设备\n",
        '?item\t?itemLabel\t?typeLabel\nD1\t"水泵"@zh\t"设备"@zh\nD7\t"风机"@zh\t"设备"@zh\n',
        '{"id": "D1", "term": "水泵", "label": "设备"}\n{"id": "D7", "term": "风机", "label": "设备"}',
    ],
)
def test_id_column_is_kept_and_no_row_is_skipped(text):
    rows, skipped, _ = parse_rows(text)
    assert rows == [GraphRow(Fact("水泵", "", "设备", True), "D1"), GraphRow(Fact("风机", "", "设备", True), "D7")]
    assert skipped == []


def test_ignored_column_is_logged_but_is_not_a_skipped_row(tmp_path, caplog):
    (tmp_path / "terms.csv").write_text("id,term,label,备注\n7,水泵,设备,旧\n", "utf-8")
    skipped = []
    assert (len(list(read_facts(tmp_path / "terms.csv", skipped))), skipped) == (1, [])
    assert 'terms.csv:1: the column "备注" is ignored.' in caplog.text and '"id"' not in caplog.text


@pytest.mark.parametrize(
    ("head", "name", "sense"),
    [
        ("李明[男歌手]", "李明", "男歌手"),
        ("李明（1990年生歌手）", "李明", "1990年生歌手"),
        ("Li Ming (singer)", "Li Ming", "singer"),
        ("李明[" + "长" * 70 + "]", "李明", "长" * 70),
        ("脂蛋白(a)", "脂蛋白(a)", ""),
        ("星澜（杭州）有限公司", "星澜（杭州）有限公司", ""),
    ],
)
def test_sense_suffix_is_split_from_the_head(head, name, sense):
    assert parse_rows(f"{head}\t类别\t歌手\n")[0] == [GraphRow(Fact(name, "类别", "歌手"), sense=sense)]


def test_term_with_parentheses_also_matches_in_full():
    rows, _, _ = parse_rows("星澜大学（华东）,机构\n")
    assert [(row.fact.head, row.sense) for row in rows] == [("星澜大学（华东）", "华东"), ("星澜大学", "华东")]


def test_label_suffix_means_sparql_only_beside_iris():
    assert parse_graph("term,label,coarse_label,fine_label\n星澜社,机构,甲,乙\n")[0] == TERMS[:1]
    assert parse_graph("head,headLabel,relation,tail,tailLabel\n杭州,LOC,类别,城市,X\n")[0] == FACTS[:1]
    assert parse_graph("city,cityLabel,propLabel,valueLabel\nhttp://example.org/Q1,杭州,类别,城市\n")[0] == FACTS[:1]


def test_neo4j_browser_export():
    text = 'a.name,type(rel),b.name\n"""杭州""","""类别""","""城市"""\n"""李明""","""职业""","""歌手"""\n'
    assert parse_graph(text) == (FACTS, [])


@pytest.mark.parametrize("header", [":START_ID(Person),:END_ID(Job),:TYPE", "source,target,relation"])
def test_edge_list_of_ids_raises(header):
    with pytest.raises(InputError, match=r"g:1: .* holds ids such as 11, not names.*nodes file"):
        parse_graph(f"{header}\n11,21,职业\n12,22,职业\n")


@pytest.mark.parametrize("ending", ["", '王五,别名,小"五"\n', '王五,别名,小五"\n'])
def test_stray_quote_skips_only_its_row(ending):
    rows, skipped, _ = parse_rows(f'杭州,类别,城市\n宁波,别名,"甬\n李明,职业,歌手\n{ending}')
    assert [row.fact for row in rows[:2]] == FACTS and len(rows) == 2 + bool(ending)
    assert [message.partition(": ")[0] for message in skipped] == ["g:2"]


def test_quoted_cell_may_span_lines():
    rows, skipped, _ = parse_rows('杭州,简介,"省会\n古都"\n李明,职业,歌手\n王五\n')
    assert [row.fact.tail for row in rows] == ["省会\n古都", "歌手"] and skipped[0].startswith("g:4: ")


SHARED_GRAPHS = {
    "hanlp-dictionary.txt": ["星澜社 · 机构"],
    "jieba-user-dictionary.txt": ["星澜社 · 机构", "Star Lan乐队 · 机构"],
    "two-scripts.nt": ["悉尼 · 类别 · 城市", "雪梨 · 类别 · 城市"],
    "sense-suffix.csv": ["蒲公英 · 职业 · 歌手", "白鹭 · 职业 · 歌手"],
    "neo4j-browser.csv": ["白鹭 · 职业 · 歌手", "青禾 · 类别 · 乐队"],
    "sparql.csv": ["白鹭 · 歌手", "青禾 · 乐队"],
    **{f"{stem}.jsonl": ["蒲公英 · 职业 · 歌手"] for stem in ("broken-line", "extra-key")},
    **{
        f"{stem}.csv": ["蒲公英 · 职业 · 歌手"]
        for stem in ("extra-column", "source-target", "other-header", "name-type-value", "page-header")
    },
}


def test_shared_graphs(shared, tmp_path):
    directory = shared / "inputs" / "graphs"
    for name, expected in SHARED_GRAPHS.items():
        paths = [directory / name]
        if name.endswith(".csv"):
            paths.append(save_workbook(tmp_path / "g.xlsx", 表=paths[0].read_text("utf-8-sig")))
        for path in paths:
            assert list(map(str, read_facts(path, []))) == expected, path
    skipped = []
    assert len(list(read_facts(directory / "stray-quote.csv", skipped))) == 22
    assert [message.partition(": ")[0] for message in skipped] == ["stray-quote.csv:2"]
    assert len(list(read_passages(directory / "wikiextractor-corpus.txt", []))) == 1
    for name, message in (("neo4j-edges.csv", "nodes file"), ("word-and-count.txt", "have no label")):
        with pytest.raises(InputError, match=message):
            list(read_facts(directory / name, []))


def test_shared_term_lists(shared):
    for path in (shared / "inputs" / "terms").iterdir():
        is_unlabelled = path.stem in ("pinyin-first", "one-line")
        facts = list(read_facts(path, [], "药物" if is_unlabelled else ""))
        assert Fact("布洛芬", "", "药物", True) in facts, path
        assert {fact.tail for fact in facts} <= {"药物", "疾病"} and (not is_unlabelled or len(facts) == 3), path
