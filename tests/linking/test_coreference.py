import pytest

import kgner
from helpers import parse_markup
from kgner.knowledge.segmenter_cache import load_segmenter
from kgner.linking.coreference import add_declared_mentions, find_antecedents
from kgner.linking.declarations import find_declarations


def list_pairs(markup):
    return [(span.text, antecedent.text) for span, antecedent in sorted(find_antecedents(parse_markup(markup)).items())]


@pytest.mark.parametrize(
    ("clause", "names"),
    [
        ("（以下简称“星澜”）", ["星澜"]),
        ("(下称星澜)", ["星澜"]),
        ("（简称：星澜）", ["星澜"]),
        ("（以下簡稱「星瀾」）", ["星瀾"]),
        (' (以下简称:"星澜)', ["星澜"]),
        ("（以下简称“星澜”或“公司”）", ["星澜", "公司"]),
        ("（以下简称星澜、星澜股份）", ["星澜", "星澜股份"]),
        ("（Star Lan, Inc.，简称星澜，股票代码：600000）", ["Star Lan, Inc.", "星澜"]),
        ("（英文：Star Lan）", ["Star Lan"]),
        ("（有限合伙）（以下简称“星澜（杭州）”）", ["星澜（杭州）"]),
        ("，简称为星澜，成立于去年", ["星澜"]),
        ("（以下统称“各方”）", []),
        ("（杭州）", []),
        ("（XL.US）", []),
        ("（www.example.com）", []),
        ("（称重设备厂商）", []),
        ("的新产品（简称星一）", []),
    ],
)
def test_declarations_follow_their_entity(clause, names):
    doc = parse_markup(f"[星澜精密机械有限公司/ORG]{clause}")
    declarations = find_declarations(doc.text, doc.entities)
    assert [declaration.name for declaration in declarations] == names
    assert all(doc.text.startswith(declaration.name, declaration.start) for declaration in declarations)


def test_a_role_is_no_latin_name():
    assert list_pairs("[李明/PER]（[CEO/PER]）和[安娜/PER]（[Anna Berg/PER]）") == [("Anna Berg", "安娜")]


def test_a_redeclared_name_changes_its_antecedent():
    markup = "[星澜机械/ORG]（下称甲厂）停产，[甲厂/ORG]裁员。[青禾食品/ORG]（下称甲厂）复工，[甲厂/LOC]招人。"
    assert list_pairs(markup) == [("甲厂", "星澜机械"), ("甲厂", "青禾食品")]


@pytest.mark.parametrize(
    ("label", "short_form", "full_name"),
    [
        ("ORG", "星澜", "杭州星澜科技股份有限公司"),
        ("ORG", "星澜集团", "星澜（集团）有限公司"),
        ("ORG", "工商银行", "中国工商银行"),
        ("ORG", "北大", "北京大学"),
        ("ORG", "中科院", "中国科学院"),
        ("ORG", "世卫组织", "世界卫生组织"),
        ("ORG", "国家发改委", "国家发展和改革委员会"),
        ("LOC", "杭州", "杭州市"),
        ("PER", "伯格", "安娜·伯格"),
    ],
)
def test_an_unambiguous_abbreviation_is_resolved(label, short_form, full_name):
    assert list_pairs(f"[{short_form}/{label}]就是[{full_name}/{label}]") == [(short_form, full_name)]


@pytest.mark.parametrize(
    "names",
    [
        "中国银行/ORG 中国人民银行/ORG",
        "中国银行/ORG 中国银行北京分行/ORG",
        "北京大学/ORG 北京理工大学/ORG",
        "北大/ORG 北京理工大学/ORG",
        "中科院/ORG 中国社会科学院/ORG",
        "上海市委/ORG 上海市教育委员会/ORG",
        "外交部/ORG 中国外交部/ORG",
        "腾讯/ORG 腾讯音乐/ORG",
        "上海/ORG 上海实业有限公司/ORG",
        "银行/ORG 杭州银行股份有限公司/ORG",
        "南大/ORG 南京大学/ORG 南昌大学/ORG",
        "吉林/LOC 吉林省/LOC 吉林市/LOC",
        "伯格/PER 安娜·伯格/PER 汉斯·伯格/PER",
        "杭州/ORG 杭州市/LOC",
    ],
)
def test_distinct_or_ambiguous_names_stay_apart(names):
    assert list_pairs("和".join(f"[{name}]" for name in names.split())) == []


def test_a_chain_of_short_forms_has_one_antecedent():
    markup = "[星澜科技有限公司/ORG]、[星澜科技/ORG]（[XL Tech/ORG]）、[星澜/ORG]"
    assert {full_name for _, full_name in list_pairs(markup)} == {"星澜科技有限公司"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "星澜早年：[星澜机械厂/ORG]（简称星澜）扩产，星澜说，[星澜大厦/LOC]完工。",
            "星澜早年：[星澜机械厂/ORG]（简称[星澜/ORG]）扩产，[星澜/ORG]说，[星澜大厦/LOC]完工。",
        ),
        (
            "[中国青禾食品厂/ORG]（下称[中国/LOC]青禾或公司）称，[中国青禾/PER]是一家公司。",
            "[中国青禾食品厂/ORG]（下称[中国青禾/ORG]或公司）称，[中国青禾/ORG]是一家公司。",
        ),
        (
            "[中原油料厂/ORG]（简称“中油”）涨价，其中油价最高。",
            "[中原油料厂/ORG]（简称“[中油/ORG]”）涨价，其中油价最高。",
        ),
        ("[青禾协会/ORG]（QH）不是QHX。QH。", "[青禾协会/ORG]（[QH/ORG]）不是QHX。[QH/ORG]。"),
        (
            "《[关于放假的通知/BOOK]》（以下简称《通知》）已通知各方，《通知》有效。",
            "《[关于放假的通知/BOOK]》（以下简称《[通知/BOOK]》）已通知各方，《[通知/BOOK]》有效。",
        ),
    ],
)
def test_later_mentions_of_a_declared_name_are_tagged(before, after):
    assert add_declared_mentions(parse_markup(before), load_segmenter()) == parse_markup(after)


@pytest.mark.slow
def test_the_default_model_reads_a_declared_name_as_a_fact():
    text = "杭州远山精密机械有限公司（以下简称“蓝天”）今天发布公告。去年蓝天的收入增长了一成。"
    doc = kgner.load("general-kgner").tag(text)
    assert kgner.Span(text.rindex("蓝天"), text.rindex("蓝天") + 2, "ORG") in doc.entities
