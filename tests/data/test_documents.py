"""DOCX, PDF, HTML and Markdown files, each generated here."""

import json
import random
import zipfile
import zlib
from pathlib import Path

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from kgner import InputError, load_data
from kgner.cli import main
from kgner.data.documents import get_page_number, read_files

FULL_LINE = "会议结束以后，代表们参观了中国工商"  # 17 characters
SCANNED_PAGE = b"q 500 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID a EI Q"
CHINESE_FONT = (
    b"<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts[<</Type/Font"
    b"/Subtype/CIDFontType0/BaseFont/STSong-Light/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>>>]>>"
)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def draw_text(*runs):
    """Return a content stream that draws each `(x, y, text)` in 10-point characters."""
    template = b"BT /F 10 Tf %d %d Td <%s> Tj ET\n"
    return b"".join(template % (x, y, text.encode("utf-16-be").hex().encode()) for x, y, text in runs)


def build_pdf(*page_streams, trailer=b"", font=CHINESE_FONT):
    page_references = b" ".join(b"%d 0 R" % (3 + 2 * index) for index in range(len(page_streams)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%s]/MediaBox[0 0 500 800]/Resources<</Font<</F%s>>>>>>" % (page_references, font),
    ]
    for stream in map(zlib.compress, page_streams):
        objects.append(b"<</Type/Page/Parent 2 0 R/Contents %d 0 R>>" % (len(objects) + 2))
        objects.append(b"<</Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (len(stream), stream))
    data, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    return data + table + b"trailer\n<</Root 1 0 R%s>>\nstartxref\n%d\n%%%%EOF\n" % (trailer, len(data))


def read_document(name, content=None, notes=None, max_length=1000):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    (doc,) = read_files([Path(name)], max_length, [] if notes is None else notes, [])
    assert doc.fields["file"] == name
    return doc


def test_docx_has_paragraphs_tables_and_accepted_changes():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "页眉"
    paragraph = document.add_paragraph("\t李明在杭")
    paragraph.add_run("州").bold = True
    for change in (
        "<w:del %s><w:r><w:delText>休息</w:delText></w:r></w:del>",
        "<w:ins %s><w:r><w:t>工作</w:t></w:r></w:ins>",
    ):
        paragraph._p.append(parse_xml(change % nsdecls("w")))
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "名单"
    table.cell(1, 0).text, table.cell(1, 1).text = "王芳", "北京"
    document.add_paragraph("完")
    document.save("a.docx")
    assert read_document("a.docx").text == "李明在杭州工作\n\n名单\n\n王芳 | 北京\n\n完"
    assert read_document("a.doc", Path("a.docx").read_bytes()).text.startswith("李明")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_html_has_only_visible_text(encoding):
    html = """<meta charset="gb2312"><title>新闻</title><style>p {}</style><script>let a = "<p>脚本"</script>
        <nav>首页</nav><p>李明在<b>杭</b>
        州工作&amp;生活<!-- 注释 --><p>New
        York<br>下一行<div style="display: none"><p>隐藏</div><table><tr><td><p>王芳<td>北京<tr><td>完</table>"""
    expected = "新闻\n\n李明在杭州工作&生活\n\nNew York\n下一行\n\n王芳 | 北京\n\n完"
    assert read_document("a.html", html.encode(encoding)).text == expected


def test_unclosed_html_tags_lose_no_text():
    assert read_document("a.htm", "<font>山" * 5000, max_length=5000).text == "山" * 5000


def test_markdown_is_rendered():
    markdown = (
        "---\nid: 1\n---\n# 标题\n\n**李明**在[杭\n州](http://a.example)\n\n- 甲\n- 乙\n\n|人|地|\n|-|-|\n|王芳|北京|\n"
    )
    assert read_document("a.md", markdown).text == "标题\n\n李明在杭州\n\n甲\n\n乙\n\n人 | 地\n\n王芳 | 北京"


def test_pdf_joins_wrapped_lines_across_pages_and_records_page_starts():
    first_page = draw_text(
        (50, 770, "简报"), (50, 116, FULL_LINE), (50, 100, "银行。"), (50, 84, FULL_LINE), (99, 20, "1")
    )
    last_page = draw_text((50, 770, "简报"), (50, 700, "银行杭州分行。"), (99, 20, "3"))
    doc = read_document("a.pdf", build_pdf(first_page, b"", last_page))
    assert doc.text == f"简报\n\n{FULL_LINE}银行。\n\n{FULL_LINE}银行杭州分行。"
    assert [get_page_number(doc, doc.text.index(word)) for word in ("简报", "中国", "杭州")] == [1, 1, 3]


def test_pdf_keeps_lists_and_table_cells_apart():
    names = [(50, 700, "王芳"), (50, 685, "李明")]
    rows = [
        (50, 600, "张伟"),
        (150, 600, "浙江"),
        (150, 588, "大学"),
        (250, 600, "杭州"),
        (50, 570, "刘洋"),
        (150, 570, "北京"),
    ]
    assert read_document("a.pdf", build_pdf(draw_text(*names, *rows))).text.split("\n\n") == [
        "王芳",
        "李明",
        "张伟 | 浙江大学 | 杭州",
        "刘洋 | 北京",
    ]


def test_scanned_pages_of_a_mixed_pdf_are_reported():
    notes = []
    assert read_document("a.pdf", build_pdf(draw_text((50, 700, "杭州")), SCANNED_PAGE), notes).text == "杭州"
    assert notes == ["a.pdf: these pages have images but no text layer, and need OCR: 2."]


ENCRYPTION = b"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<%s>/U<%s>>>" % (b"1" * 64, b"2" * 64)
UNMAPPED_FONT = CHINESE_FONT.replace(b"UniGB-UCS2-H", b"Identity-H").replace(b"GB1", b"Identity")
INVALID_DOCUMENTS = {
    "scan.pdf": (build_pdf(SCANNED_PAGE), "is a scan"),
    "locked.pdf": (build_pdf(b"", trailer=ENCRYPTION), "is encrypted"),
    "unmapped.pdf": (build_pdf(draw_text((50, 700, "杭州")), font=UNMAPPED_FONT), "no Unicode mapping"),
    "truncated.pdf": (build_pdf(b"")[:60], "corrupt or is not a PDF"),
    "long.pdf": (build_pdf(*[b""] * 2001), "limit of 2,000 pages"),
    "locked.docx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
    "old.doc": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old .doc"),
    "truncated.docx": (b"PK\x03\x04", "corrupt or is not DOCX"),
    "empty.html": (b"<script>render()</script>", "contains no text"),
    "long.md": ("山".encode() * 1001, "limit of 1,000 characters"),
}


@pytest.mark.parametrize("name", INVALID_DOCUMENTS)
def test_an_unreadable_document_is_reported_with_its_cause(name):
    content, cause = INVALID_DOCUMENTS[name]
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        read_document(name, content)


def test_the_unpacked_size_is_limited(monkeypatch):
    for module in ("pdf", "word"):
        monkeypatch.setattr(f"kgner.data.documents.{module}.MAX_UNPACKED_BYTES", 10_000)
    with zipfile.ZipFile("a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b" " * 20_000)
    for name, content in (("a.docx", None), ("a.pdf", build_pdf(b"", b" " * 20_000))):
        with pytest.raises(InputError, match="unpacked content exceeds"):
            read_document(name, content)


def test_tag_reads_a_directory_and_continues_after_an_invalid_file(capsys):
    files = {
        "in/a.pdf": build_pdf(draw_text((50, 700, "下雨")), draw_text((50, 700, "在杭州"))),
        "in/b.pdf": build_pdf(SCANNED_PAGE),
        "in/c/d.txt": "杭州\n北京\n".encode(),
        "in/e.png": b"\x89PNG",
        "in/~$f.docx": b"lock",
        "g.md": "*杭州*".encode(),
    }
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    assert main(["tag", "--model=dictionary", "--pattern=LOC=杭州", "in", "g.md", "--out=out.jsonl"]) == 1
    messages = capsys.readouterr().err
    assert "b.pdf: the PDF is a scan" in messages and "e.png" in messages and "f.docx" not in messages
    rows = [json.loads(line) for line in Path("out.jsonl").read_bytes().splitlines()]
    assert [(Path(row["file"]).name, [span.get("page") for span in row["entities"]]) for row in rows] == [
        ("a.pdf", [2]),
        ("d.txt", [None]),
        ("d.txt", []),
        ("g.md", [None]),
    ]
    assert [len(doc.entities) for doc in load_data("out.jsonl").docs] == [1, 1, 0, 1]


def test_pdf_joins_a_narrow_column_below_a_wide_paragraph():
    wide_line = "双方签署了合作协议，" * 3 + "完。"
    left_column = [(50, 680, FULL_LINE), (50, 665, FULL_LINE)]
    doc = read_document("a.pdf", build_pdf(draw_text((50, 740, wide_line), *left_column, (50, 650, "银行。"))))
    assert doc.text == f"{wide_line}\n\n{FULL_LINE}{FULL_LINE}银行。"


def test_pdf_joins_a_wrapped_first_cell_and_replaces_radicals():
    doc = read_document("a.pdf", build_pdf(draw_text((50, 600, "张"), (50, 586, "伟"), (99, 593, "浙江\u2f24学"))))
    assert doc.text == "张伟 | 浙江大学"


def test_a_header_that_is_drawn_last_does_not_split_a_paragraph():
    pages = (draw_text((50, y, text), (50, 770, "简报")) for y, text in ((90, FULL_LINE), (700, "银行。")))
    assert read_document("a.pdf", build_pdf(*pages)).text == f"简报\n\n{FULL_LINE}银行。"


def test_corrupt_documents_raise_only_input_errors():
    document = docx.Document()
    document.add_paragraph("杭州")
    document.save("a.docx")
    generator = random.Random(0)
    samples = {
        "a.docx": Path("a.docx").read_bytes(),
        "a.pdf": build_pdf(draw_text((50, 700, "杭州"))),
        "a.html": b"<p>a</p>",
    }
    for name, content in [*samples.items()] * 20:
        offset = generator.randrange(len(content))
        try:
            assert read_document(name, content[:offset] + generator.randbytes(2) + content[offset + 2 :]).text
        except InputError as error:
            assert str(error).startswith(f"{name}: ")
