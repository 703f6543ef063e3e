"""Finds dates, times, amounts of money and percentages, and normalizes them.

cn2an converts the numerals, and Babel's CLDR data names the currencies. A text's own date is unknown, so a year that it
does not state is written XXXX, and relative expressions such as 昨天 are not tagged.
"""

import datetime
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache

from kgner.text.normalization import normalize_with_offsets
from kgner.text.span import Span

VALUE_LABELS = ("DATE", "TIME", "MONEY", "PERCENT")
_CURRENCY_CODES = "USD EUR JPY GBP HKD TWD KRW AUD CAD SGD CHF RUB INR THB MOP NZD VND BRL MYR CNY".split()  # noqa: SIM905
_COLLOQUIAL_CURRENCIES = {
    "元": "CNY", "块钱": "CNY", "¥": "CNY", "美金": "USD", "$": "USD", "us$": "USD", "€": "EUR", "£": "GBP",
    "港币": "HKD", "hk$": "HKD", "台币": "TWD", "日圆": "JPY", "澳元": "AUD", "加元": "CAD", "卢布": "RUB",
}  # fmt: skip
_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_AFTERNOON_PERIODS = ("下午", "傍晚", "晚上", "晚间", "晚")
_LEAP_YEAR = 2000  # validates a date that has no year

_HAN_DIGIT = "〇零一二两三四五六七八九"
_NUMERAL = f"0-9{_HAN_DIGIT}十百千万亿"
_START = f"(?<![{_NUMERAL}几数余多])(?<![0-9][.,，])"
_SMALL_NUMBER = f"(?:[0-9]{{1,2}}|[{_HAN_DIGIT}十]{{1,3}})"
_DECIMAL = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,6}|[0-9]{1,18})(?:\.[0-9]{1,12})?"
_HAN_NUMBER = f"[一二两三四五六七八九十零][{_HAN_DIGIT}十百千万亿]{{0,24}}(?:点[{_HAN_DIGIT}]{{1,6}})?"
_AMOUNT = f"(?P<number>{_DECIMAL}|{_HAN_NUMBER})(?P<scales>[百千]?万?亿?)"
_MONTH_AND_DAY = f"(?P<month>{_SMALL_NUMBER})月(?:份|(?P<day>{_SMALL_NUMBER})[日号])?"
_PERIOD = "凌晨|清晨|早上|早晨|上午|中午|下午|傍晚|晚上|晚间|晚"

type _Normalizer = Callable[[re.Match[str]], str]


def _parse_number(numeral: str) -> Decimal:
    """Raises `ValueError` for a malformed numeral, and for an estimate such as 三四."""
    if numeral.isascii():
        return Decimal(numeral.replace(",", ""))
    from cn2an import cn2an

    if re.search("[一二两三四五六七八九]{2}", numeral.partition("点")[0]):
        raise ValueError(numeral)
    return Decimal(str(cn2an(numeral.replace("〇", "零"), "normal")))


def _format_number(number: Decimal) -> str:
    return f"{number.normalize():f}"


def _normalize_date(match: re.Match[str]) -> str:
    from cn2an import cn2an

    groups = match.groupdict()
    year = int(cn2an(groups["year"].replace("〇", "零"), "smart")) if groups.get("year") else None
    parts = [int(_parse_number(groups[name])) for name in ("month", "day") if groups.get(name)]
    datetime.date(year or _LEAP_YEAR, *[*parts, 1, 1][:2])
    return "-".join([f"{year:04}" if year else "XXXX", *(f"{part:02}" for part in parts)])


def _normalize_time(match: re.Match[str]) -> str:
    groups = match.groupdict()
    hour, minute, second = (int(_parse_number(groups.get(name) or "0")) for name in ("hour", "minute", "second"))
    period = groups["period"] or ""
    if hour == 12 and period.startswith(("凌晨", "晚")):
        hour = 0
    elif (period in _AFTERNOON_PERIODS and 0 < hour < 12) or (period == "中午" and hour < 3):
        hour += 12
    time = datetime.time(hour, 30 if groups.get("half") else minute, second)
    return time.isoformat("seconds" if groups.get("second") else "minutes")


def _normalize_money(match: re.Match[str]) -> str:
    amount = _parse_number(match["number"])
    for scale in match["scales"]:
        amount *= _SCALES[scale]
    return f"{_format_number(amount)} {_load_currency_codes()[match['currency']]}"


def _normalize_percentage(match: re.Match[str]) -> str:
    return _format_number(_parse_number(match["number"]) / (-100 if match["sign"] else 100))


@cache
def _load_currency_codes() -> dict[str, str]:
    from babel.numbers import get_currency_name

    return {get_currency_name(code, locale="zh"): code for code in _CURRENCY_CODES} | _COLLOQUIAL_CURRENCIES


@cache
def _compile_rules() -> list[tuple[str, re.Pattern[str], _Normalizer]]:
    currencies = sorted(_load_currency_codes(), key=len, reverse=True)
    symbols = "|".join(re.escape(name) for name in currencies if name[-1] in "$¥€£")
    names = "|".join(name for name in currencies if name.isalpha())
    year = "(?P<year>[12][0-9]{3}|[一二][〇零一二三四五六七八九]{3})"
    clock = f"(?:(?P<half>半)|(?P<minute>{_SMALL_NUMBER})分(?:(?P<second>{_SMALL_NUMBER})秒)?|[钟整])"
    rules: list[tuple[str, str, _Normalizer]] = [
        ("DATE", f"{_START}{year}年(?:{_MONTH_AND_DAY}|(?![代前后多]|历史|的历史))", _normalize_date),
        ("DATE", rf"{_START}{year}([-/.])(?P<month>[0-9]{{1,2}})\2(?P<day>[0-9]{{1,2}})(?![0-9])", _normalize_date),
        ("DATE", f"{_START}(?<!农历){_MONTH_AND_DAY}(?![天薪]|初[一二三四五六七八九十])", _normalize_date),
        ("TIME", f"(?P<period>{_PERIOD})(?P<hour>{_SMALL_NUMBER})[点时]{clock}?", _normalize_time),
        ("TIME", f"{_START}(?P<period>)(?P<hour>{_SMALL_NUMBER})[点时]{clock}", _normalize_time),
        ("TIME", f"{_START}(?<=[日号])(?P<period>)(?P<hour>[0-9]{{1,2}})[点时]", _normalize_time),
        (
            "TIME",
            rf"{_START}(?<![:：])(?P<period>{_PERIOD})?(?P<hour>[0-9]{{1,2}})[:：](?P<minute>[0-9]{{2}})"
            "(?:[:：](?P<second>[0-9]{2}))?(?![0-9]|[战击险获力负不胜])",
            _normalize_time,
        ),
        (
            "MONEY",
            f"{_START}{_AMOUNT}(?:元(?=新?台币|港币|人民币))?(?P<currency>{names})(?![素宵旦化论])",
            _normalize_money,
        ),
        ("MONEY", f"(?P<currency>人民币|新台币|港币|{symbols}){_AMOUNT}(?![{_NUMERAL}])元?", _normalize_money),
        ("PERCENT", f"{_START}(?P<sign>(?<!%)-)?(?P<number>{_DECIMAL})%", _normalize_percentage),
        ("PERCENT", f"(?P<sign>负)?百分之(?P<number>{_DECIMAL}|{_HAN_NUMBER})", _normalize_percentage),
    ]
    return [(label, re.compile(pattern), normalize) for label, pattern, normalize in rules]


def find_values(text: str) -> Iterator[Span]:
    """Yield a span with its `value` for each date, time, amount and percentage in `text`. Spans may overlap."""
    # Normalization drops whitespace, which must stay between numbers, as in 2023-08-16 18:24.
    for segment in re.finditer(r"(?:[^\S\r\n]*+[^\s\d]|(?<!\d)[^\S\r\n]*+\d|\d)++", text):
        normalized, offsets = normalize_with_offsets(text, *segment.span())
        for label, pattern, normalize in _compile_rules():
            for match in pattern.finditer(normalized):
                with suppress(ValueError):  # such as 2月30日
                    yield Span(offsets[match.start()], offsets[match.end() - 1] + 1, label, value=normalize(match))
