from hypothesis import given
from hypothesis import strategies as st

from kgner.text.sentences import split_into_sentences


def test_titles_urls_and_abbreviations_are_not_split():
    sentences = [
        "他看了《你好！李焕英》。",
        "她说：“我真的不信。”",
        "见 a.cn/?id=1 和 3.5 版!",
        "Mr. Li came home.",
        "标题",
        "山" * 200,
    ]
    text = "".join(sentences[:4]) + " 标题 \r\n\n" + sentences[5]
    assert [text[start:end] for start, end in split_into_sentences(text)] == sentences
    assert split_into_sentences("短的。不切。") == [(0, 6)]


@given(st.text("山a.。!?”《》（ \n\u3000", min_size=1, max_size=40))
def test_only_whitespace_separates_sentences(part):
    text = part * 201
    ranges = split_into_sentences(text)
    assert all(start < end for start, end in ranges)
    assert "".join("".join(text[start:end] for start, end in ranges).split()) == "".join(text.split())
