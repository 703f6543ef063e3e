"""Finds the names that a text declares for an entity: 全称（以下简称X） and 国际能源署（IEA）."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from kgner.text.labels import get_label_family
from kgner.text.normalization import normalize_text
from kgner.text.span import Span

MAX_NAME_LENGTH = 60  # characters
_BRACKETED_CLAUSES = re.compile(
    r"[》”」]?(?:[（(](?:有限合伙|特殊普通合伙|普通合伙)[）)])?\s?[（(]((?:[^（()）]|[（(][^（()）]{0,20}[）)]){2,120})[）)]"
)
_APPOSITIVE_CLAUSE = re.compile(r"[》”」]?[，,]\s?((?:以下)?简称[^，,。；;（()）\n]{2,30})")
_CLAUSE = re.compile(r"(?:[^，,；;“《]|“[^”]*”|《[^》]*》|,\s?(?=(?:Inc|Ltd|LLC)\b))+")
_CUE = re.compile(
    r"\s*(?:(?:以下|下文|后文|本文|以後|下|中文|英文|证券|股票)中?均?)?"
    r"(?:[简簡][称稱]|(?<=[下文])[称稱]|[又亦俗][称稱]|[缩縮][写寫]|(?<=英文)(?:名称|名|全称)?(?=[:：]))[为為作]?[:：]?\s*"
)
_NAME = re.compile(r"《[^《》]+》|[“\"「『‘']([^“”\"「」『』‘’']+)[”\"」』’']?|((?:(?!或)[^、/“\"「『‘《])+)")
_CONJUNCTIONS = frozenset({"和", "及", "与", "者", "称", "简称"})
_LATIN_NAME = re.compile(r"[A-ZÀ-Þ][A-Za-zÀ-ɏ0-9 &'’.,\s-]+|[a-z]+[A-Z][A-Za-z0-9]*")
_STOCK_CODE = re.compile(r"\w+\.[A-Z]{1,2}|[A-Z]{1,2}\d+")
_GENERIC_NAME = re.compile(
    r"(?:[本该此我贵]次?|上市|目标|标的|[子母分总]|控股|项目|合资)?"
    r"(?:公司|集团|企业|银行|行|院|校|局|所|会|司|学校|学院|大学|医院|法院|中心|协会|基金|基金会|委员会|研究院|平台|项目"
    r"|大会|会议|论坛|大赛|赛事|园区|新区|合作区|示范区|股东|交易所|通知|意见|办法|条例|规定|规划|方案|报告|协议|合同|决定"
    r"|指引|指南|公告|计划|草案|措施|细则|标准|白皮书|征求意见稿|实施方案|实施办法|实施意见|行动方案|行动计划|若干措施)"
    r"|[甲乙丙丁双各买卖]方|(?:发行|保荐|申请|被申请|管理|托管|转让|受让|出租|承租|委托|受托|收购|借款|担保)[人方]|[原被]告人?"
)


class Declaration(NamedTuple):
    """`name`, written at the offset `start`, stands for the entity `antecedent`. A title keeps its 《》."""

    antecedent: Span
    name: str
    start: int


@lru_cache(10_000)
def is_generic_name(name: str) -> bool:
    """Return whether `name` is a common noun, such as 公司 or 甲方, which each text defines for itself."""
    return _GENERIC_NAME.fullmatch(normalize_text(name).strip("《》")) is not None


def find_declarations(text: str, entities: Iterable[Span]) -> list[Declaration]:
    """Return the names that are declared directly after one of `entities`, in text order."""
    longest_by_end = {span.end: span for span in sorted(entities, key=lambda span: -span.start)}
    declarations = []
    for end, span in sorted(longest_by_end.items()):
        if match := _BRACKETED_CLAUSES.match(text, end) or _APPOSITIVE_CLAUSE.match(text, end):
            for clause in _CLAUSE.finditer(text, *match.span(1)):
                declarations += [
                    Declaration(span, name, text.index(name, clause.start()))
                    for name in _parse_clause(clause[0], span.label)
                    if 2 <= len(name) <= MAX_NAME_LENGTH and name != text[span.start : span.end]
                ]
    return declarations


def _parse_clause(clause: str, label: str) -> Iterator[str]:
    if cue := _CUE.match(clause):
        for match in _NAME.finditer(clause, cue.end()):
            if (name := (match[1] or match[0]).strip()) not in _CONJUNCTIONS:
                yield name
    elif _LATIN_NAME.fullmatch(name := clause.strip()) and not _STOCK_CODE.fullmatch(name):
        is_role = get_label_family(label) == "PER" and name.isupper()  # as in 张三（CEO）
        if not is_role:
            yield name
