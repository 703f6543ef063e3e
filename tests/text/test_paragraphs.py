import pytest

from kgner.text.paragraphs import find_paragraphs
from kgner.text.sentences import split_into_sentences

WRAPPED = "会议由浙江省人民政府主办，复旦\n大学的代表在会上发言，随后前往哈\n尔滨。"


def split_paragraphs(text):
    return [text[start:end] for start, end in find_paragraphs(text)]


@pytest.mark.parametrize(
    "text",
    [
        WRAPPED,
        WRAPPED.replace("\n", "\r\n"),
        WRAPPED.replace("\n", " \n"),
        "\u3000\u3000" + WRAPPED,
        "昨天出席开幕式的有来\n自中国科学院上海有机\n化学研究所的两位院士\n和三位教授，以及学生\n代表。",
    ],
)
def test_hard_wrapped_prose_is_one_paragraph(text):
    assert split_paragraphs(text) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "张三\n李四\n王五",
        "中国建设银行上海市分行\n浙江大学医学院附属医院\n复旦大学",
        "获奖单位如下：\n中国建设银行上海市分行\n浙江大学附属医院\n以上单位请领奖。",
        "张三，北京大学教授\n李四，清华大学教授",
        "1. 代表团先去了湖北\n2. 京东的代表没有去。",
        "单位：浙江大学医学院\n地址：浙江省杭州市。",
        "代表团今天抵达湖北\n京东的代表在机场迎接，随后一同前往会场。",
        "第一句话已经说完了。\n第二句话也说完了。",
        "张三\t北京大学的教授\n李四\t已经退休。",
    ],
)
def test_lists_headings_and_complete_sentences_keep_their_lines(text):
    assert split_paragraphs(text) == text.split("\n")


def test_blank_line_ends_a_paragraph():
    assert len(split_paragraphs(WRAPPED.replace("\n", "\n\n"))) == 3


def test_sentence_splitting_keeps_a_wrapped_sentence_whole():
    text = "\n".join([WRAPPED] * 10)
    assert [text[start:end] for start, end in split_into_sentences(text)] == [WRAPPED] * 10
