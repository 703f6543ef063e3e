"""Matches the undeclared short forms in a text to its full names. The rules prefer a missed match to a wrong one."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from kgner.linking.declarations import is_generic_name

_REGIONS = (
    "中国 北京 上海 天津 重庆 河北 山西 辽宁 吉林 黑龙江 江苏 浙江 安徽 福建 江西 山东 河南 湖北 湖南 广东 海南 "
    "四川 贵州 云南 陕西 甘肃 青海 台湾 内蒙古 广西 西藏 宁夏 新疆 香港 澳门 深圳 广州 杭州 南京 苏州 成都 武汉 西安 "
    "宁波 青岛 厦门 合肥 长沙 郑州 济南 福州 无锡 东莞 佛山 珠海 大连 沈阳 美国 英国 法国 德国 日本 韩国"
)
_REGION_PREFIX = re.compile(rf"(?:{_REGIONS.replace(' ', '|')})[省市]?|\w{{2,3}}[省市](?!场)")
_COMPANY_SUFFIX = re.compile(r"(?:股份)?有限(?:责任)?公司$|(?<![分子总])公司$|(?:集团|控股|股份)$")
_INDUSTRY_SUFFIX = re.compile(r"(?:新能源|信息|网络)?(?:科技|技术)$|实业$")
_BRACKETED_QUALIFIER = re.compile(r"[（(](?:集团|控股)[）)]")
_DIVISION_SUFFIX = re.compile(r"(?:[省市县区镇州]|特别行政区|(?:壮族|回族|维吾尔)?自治区)$")
_MIN_LENGTH_WITHOUT_REGION = 4  # 工商银行 identifies 中国工商银行, but 外交部 does not identify 中国外交部
_MAX_OMITTED_LENGTH = 2  # consecutive characters


def find_abbreviations(names: Collection[str], label_family: str) -> dict[str, str]:
    """Map each short form in `names` to its full name, if exactly one of `names` can be that.

    Args:
        names: The distinct normalized names of one text that have the same label family.
        label_family: PER, LOC or ORG. Names of any other family have no undeclared short forms.
    """
    if label_family not in _SHORT_FORM_GENERATORS:
        return {}
    full_names: defaultdict[str, set[str]] = defaultdict(set)
    for name in names:
        for short_form in _SHORT_FORM_GENERATORS[label_family](name):
            if short_form != name and len(short_form) > 1 and short_form in names:
                full_names[short_form].add(name)
    if label_family == "ORG":
        for short_form, name in _find_contractions(names):
            full_names[short_form].add(name)
    abbreviations: dict[str, str] = {}
    for short_form in sorted(full_names, key=len, reverse=True):  # so that a candidate is already resolved
        candidates = {abbreviations.get(name, name) for name in full_names[short_form]}
        if len(candidates) == 1 and not is_generic_name(short_form):
            abbreviations[short_form] = candidates.pop()
    return abbreviations


def list_company_stems(name: str) -> list[str]:
    """Return `name` without one, two and more of its legal-form suffixes, such as 股份有限公司 and 集团."""
    stems, name = [], _BRACKETED_QUALIFIER.sub("", name)
    while (stem := _COMPANY_SUFFIX.sub("", name)) != name and len(stem) > 1:
        stems.append(name := stem)
    return stems


def remove_division_suffix(name: str) -> str:
    """Return 杭州 for 杭州市."""
    return _DIVISION_SUFFIX.sub("", name)


def is_subsequence(part: str, whole: str) -> bool:
    characters = iter(whole)
    return all(character in characters for character in part)


def _generate_person_short_forms(name: str) -> Iterator[str]:
    parts = name.split("·")
    yield from (parts[0], parts[-1])


def _generate_location_short_forms(name: str) -> Iterator[str]:
    yield remove_division_suffix(name)


def _generate_organization_short_forms(name: str) -> Iterator[str]:
    stems = list_company_stems(name)
    stems += [_INDUSTRY_SUFFIX.sub("", stems[-1])] if stems else []
    for stem in (name, *stems):
        region = _REGION_PREFIX.match(stem)
        local_name = stem[region.end() :] if region else stem
        if not local_name:  # 上海 is no short form of 上海实业有限公司
            continue
        forms = [stem, local_name] if stems or len(local_name) >= _MIN_LENGTH_WITHOUT_REGION else [stem]
        suffixes = ("", "公司", "集团", "股份") if stems else ("",)
        for form in (form + suffix for form in forms for suffix in suffixes if suffix in name):
            if len(form) < len(name):
                yield form


_SHORT_FORM_GENERATORS = {
    "PER": _generate_person_short_forms,
    "LOC": _generate_location_short_forms,
    "ORG": _generate_organization_short_forms,
}


def _find_contractions(names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield each contraction with its full name. Names are indexed by their ends, which avoids comparing all pairs."""
    names_by_ends: defaultdict[str, list[str]] = defaultdict(list)
    for name in names:
        if len(name) > 3 and not name.isascii():
            window = _MAX_OMITTED_LENGTH + 1
            for key in {name[0] + second + last for second in name[1 : 1 + window] for last in name[-window:]}:
                names_by_ends[key].append(name)
    for short_form in names:
        candidates = names_by_ends.get(short_form[:2] + short_form[-1:], ())
        yield from ((short_form, name) for name in candidates if _is_contraction(short_form, name))


def _is_contraction(short_form: str, name: str) -> bool:
    """Return whether `short_form` shortens several words of `name` and omits none, as 中科院 does 中国科学院."""
    name = re.sub("[和与]", "", name)
    position = omission_count = run_length = 0
    for character in short_form:
        omitted_length = name.find(character, position) - position
        # Two characters omitted after a whole word are a word themselves, as in 中国(人民)银行.
        if not 0 <= omitted_length <= (_MAX_OMITTED_LENGTH if run_length == 1 else 1):
            return False
        run_length = 1 if omitted_length else run_length + 1
        omission_count += omitted_length > 0
        position += omitted_length + 1
    remaining_length = len(name) - position
    return remaining_length <= _MAX_OMITTED_LENGTH and omission_count + (remaining_length > 0) >= 2
