"""Parses an article into its name, definition and aliases."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from kgner.knowledge.wikipedia.markup import find_variants, remove_parentheses, strip_markup
from kgner.text.normalization import to_simplified_chinese

LEAD_LENGTH = 160  # characters that are stored
DEFINITION_LENGTH = 56
_PARSED_LENGTH = 900  # characters of raw text in which the lead is sought
_MIN_LENGTH_FOR_SURNAME = 1500  # characters; only a person with a longer article is known by surname alone

_TITLE = re.compile(r"(.+?)\s*[（(]([^（()）]+)[）)]")
_NO_ENTITY_TITLE = re.compile(r"列表|年表|索引|^[前]?\d+(?:年代?|世纪|月\d+日)?$|^\d+年.{2,3}$|^[A-Za-z]+:")
_DISAMBIGUATION = re.compile(r"可以指|可能指|可能是指?[：:]|可指[：:]|可以是[：:]|消歧义")
_ALIAS_LIST = re.compile(
    r"(?:[又亦也或俗通简旧原别昵全常][称名译]|[本艺笔]名|曾用名|[台港陆]译|译[为作名]|[又也]叫做?|缩写|称之?为)"
    r"[为作做是]?[：:]?\s*([^，,；;。（()）\n]{2,60})"
)
_ALIAS_SEPARATOR = re.compile(r"[、/／]|或[称者]?|以?及|(?<=[》」”])和?(?=[《「“])")
_LATIN_NAME = re.compile(r"[（(](?:[^（()）：:]{1,6}[：:])?\s*\"?([A-Za-z][A-Za-z0-9 .&'!-]{1,38})\"?[，,；;）)]")
_FIRST_PARENTHESIS = re.compile(r"([^，,（(]*)[（(]([^）)]*)")
_MAX_CUE_OFFSET = 5  # characters before a cue such as 简称, as in 中国大陆又称
_SUBJECT = re.compile(r"《([^》]{2,30})》|([^，,（(是为。：、]{2,24})(?=[，,（(]|是)")
_GENERIC_SUFFIX = re.compile(
    r"(?:(?:科技|控股|集团|股份)*有限(?:责任)?公司|公司|集团|汽车|电子|电器|控股|(?:足球|篮球)?俱乐部|乐队|乐团|合唱团|系列"
    r"|特别行政区|自治区|[市省县区州队网])$"
)
_QUOTES = "《》「」『』“”‘’\"' 　"
_CLAUSE_END = re.compile(r"[，,；;。]")


class NameKind(IntEnum):
    """Where a name of an entity comes from."""

    TITLE = 0
    QUALIFIED_TITLE = 1  # the title without its bracketed qualifier
    ALIAS = 2  # stated in the lead, or listed on a disambiguation page
    LATIN = 3
    SHORT_FORM = 4  # the name without a generic suffix such as 公司
    SURNAME = 5


class RawArticle(NamedTuple):
    """A record of an export."""

    id: str
    url: str
    title: str
    text: str


class Article(NamedTuple):
    """An article about one entity. `lead` is in simplified script, without markup or parentheses."""

    id: str
    url: str
    title: str
    name: str
    qualifier: str
    lead: str
    length: int
    names: dict[str, NameKind]


class DisambiguationPage(NamedTuple):
    """A name, and the titles that its page lists."""

    name: str
    titles: list[str]


def parse_article(raw: RawArticle) -> Article | DisambiguationPage | None:
    """Parse a record. Return None for a list, a date or an empty page."""
    title = strip_markup(raw.title).strip()
    name, qualifier = split_title(_simplify_characters(title))
    body = _simplify_characters(raw.text[:_PARSED_LENGTH].removeprefix(f"{raw.title}\n").lstrip())
    paragraphs = [line for line in map(str.strip, strip_markup(body).split("\n")) if line]
    if not paragraphs or _NO_ENTITY_TITLE.search(name):
        return None
    if qualifier == "消歧义" or _DISAMBIGUATION.search(paragraphs[0][:80]):
        return DisambiguationPage(name, [_CLAUSE_END.split(line.replace("：", "，"))[0] for line in paragraphs[1:]])
    first_paragraph = next((line for line in paragraphs if "。" in line), paragraphs[0])
    names = {name: NameKind.QUALIFIED_TITLE if qualifier else NameKind.TITLE}
    for alias, kind in _find_aliases(name, first_paragraph, body, len(raw.text)):
        if 2 <= len(alias := alias.strip(_QUOTES)) <= 40:
            names.setdefault(alias, kind)
    lead = remove_parentheses(first_paragraph)[:LEAD_LENGTH]
    return Article(raw.id, raw.url, title, name, qualifier, lead, len(raw.text), names)


def split_title(title: str) -> tuple[str, str]:
    """Return the name and the qualifier of a title such as 刺猬 (乐队). The qualifier may be empty."""
    match = _TITLE.fullmatch(title)
    return (match[1], match[2]) if match else (title, "")


def extract_definition(lead: str) -> str:
    """Return the first sentence of `lead`, cut after its last clause within `DEFINITION_LENGTH` characters."""
    sentence, period, _ = lead.partition("。")
    if len(sentence) < DEFINITION_LENGTH:
        return sentence + period
    ends = [end.start() for end in _CLAUSE_END.finditer(sentence, DEFINITION_LENGTH // 2, DEFINITION_LENGTH)]
    return f"{sentence[: ends[-1] if ends else DEFINITION_LENGTH - 1]}…"


def _find_aliases(name: str, paragraph: str, body: str, length: int) -> Iterator[tuple[str, NameKind]]:
    sentence = paragraph.partition("。")[0]
    full_names = [name, *find_variants(body)]
    if (subject := _SUBJECT.match(sentence)) and (subject[1] or _is_name_variant(subject[2], name)):
        full_names.append(subject[1] or subject[2])
    yield from ((full_name, NameKind.ALIAS) for full_name in full_names)
    # A later parenthesis, or a cue in the middle of a clause, gives the alias of something else.
    first_parenthesis = _FIRST_PARENTHESIS.match(sentence)
    is_about_subject = first_parenthesis and first_parenthesis[1].strip(_QUOTES) in full_names
    clauses = _CLAUSE_END.split(first_parenthesis[2]) if first_parenthesis and is_about_subject else []
    for clause in (*clauses, *_CLAUSE_END.split(remove_parentheses(sentence))):
        alias_list = _ALIAS_LIST.search(clause.removeprefix(name))
        if alias_list and alias_list.start() <= _MAX_CUE_OFFSET:
            aliases = _ALIAS_SEPARATOR.split(alias_list[1].partition("是")[0])
            yield from ((alias, NameKind.ALIAS) for alias in aliases if "：" not in alias)
    if latin_name := _LATIN_NAME.search(sentence, 0, len(name) + 60):
        yield latin_name[1], NameKind.LATIN
    for full_name in full_names:
        yield _GENERIC_SUFFIX.sub("", full_name), NameKind.SHORT_FORM
        if "·" in full_name:
            yield full_name.replace("·", ""), NameKind.ALIAS
            if length >= _MIN_LENGTH_FOR_SURNAME:
                yield full_name.rpartition("·")[2], NameKind.SURNAME


def _is_name_variant(subject: str, name: str) -> bool:
    """Return whether the subject of the first sentence is a form of `name`, rather than the start of a statement."""
    ends_like_name = subject[-1] == name[-1] or "·" in subject or _GENERIC_SUFFIX.search(subject) is not None
    is_topic = subject in name and not name.endswith(subject)  # as 北京市 is of 北京市行政区划
    return not is_topic and ends_like_name and len(set(subject) & set(name)) >= 2 and not _ALIAS_LIST.search(subject)


def _simplify_characters(text: str) -> str:
    """Convert one character at a time, which is a hundred times faster than OpenCC's conversion by phrases."""
    return text.translate(_build_simplification_table())


@cache
def _build_simplification_table() -> list[str]:
    return [to_simplified_chinese(chr(code))[0] if code >= 0x3400 else chr(code) for code in range(0xA000)]
