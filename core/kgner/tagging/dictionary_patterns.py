"""Regular expressions for the dictionary tagger. A user's pattern may backtrack, so size and run time are limited."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import regex

from kgner.base.errors import InputError
from kgner.text.evidence import Fact

PATTERN_PREFIX = "regex:"  # marks a term as a regular expression
MAX_PATTERN_LENGTH = 1_000  # characters
MAX_PATTERN_COUNT = 200
MAX_REPEATS = 10_000  # of one item, by counts such as {3}, which compilation unrolls
TIMEOUT_SECONDS = 1.0  # for all patterns on one text, and as much again for each 100,000 characters
PatternSpec = Mapping[str, str] | Iterable[str]


def parse_patterns(patterns: PatternSpec) -> tuple[Fact, ...]:
    """Convert `{label: pattern}`, or strings such as `PHONE=1\\d{10}`, to facts whose head is the pattern."""
    if isinstance(patterns, Mapping):
        pairs = list(patterns.items())
    else:
        pairs = [str(item).partition("=")[::2] for item in ([patterns] if isinstance(patterns, str) else patterns)]
    if not all(isinstance(part, str) and part.strip() for pair in pairs for part in pair):
        raise InputError(r"a pattern needs a label and a regular expression. Write PHONE=1\d{10}.")
    return tuple(Fact(PATTERN_PREFIX + pattern, "", label.strip()) for label, pattern in pairs)


def _estimate_repeats(pattern: str) -> int:
    """Return an upper bound on unrolled repeats, which assumes that all repeated groups are nested."""
    group_counts, item_counts = (
        [max(int(count), 1) for count in regex.findall(rf"{lookbehind}\{{([0-9]+)[,}}]", pattern)]
        for lookbehind in (r"(?<=\))", r"(?<!\))")
    )
    return math.prod(group_counts) * max(item_counts, default=1)


def validate_patterns(patterns: list[Fact]) -> list[Fact]:
    """Return `patterns`, or raise `InputError` if there are too many or one is invalid or too large."""
    if len(patterns) > MAX_PATTERN_COUNT:
        raise InputError(
            "there are {pattern_count:,} patterns, past the limit of {max_pattern_count}. Join some with |.",
            pattern_count=len(patterns),
            max_pattern_count=MAX_PATTERN_COUNT,
        )
    for fact in patterns:
        _compile_pattern(fact.head)
    return patterns


@lru_cache(MAX_PATTERN_COUNT)
def _compile_pattern(head: str) -> regex.Pattern[str]:
    pattern = head[len(PATTERN_PREFIX) :]
    verbose = regex.sub(r"#.*\n|\s", "", pattern)  # as (?x) would read it
    if len(pattern) > MAX_PATTERN_LENGTH or max(_estimate_repeats(pattern), _estimate_repeats(verbose)) > MAX_REPEATS:
        raise InputError('the pattern "{pattern:.60}" is too large. Shorten it, or lower its counts.', pattern=pattern)
    try:
        return regex.compile(pattern, cache_pattern=False)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise InputError(
            '"{pattern:.60}" is not a valid regular expression ({error}). Fix its syntax.', pattern=pattern, error=error
        ) from error


def find_pattern_matches(patterns: Sequence[Fact], text: str) -> list[tuple[int, int, Fact]]:
    """Return the start, end and fact of each non-blank match in `text`, or raise `InputError` on a timeout."""
    timeout = TIMEOUT_SECONDS * (1 + len(text) // 100_000)
    deadline = time.thread_time() + timeout
    matches = []
    for fact in patterns:
        try:
            iterator = _compile_pattern(fact.head).finditer(
                text, timeout=max(deadline - time.thread_time(), 0), concurrent=True
            )
            matches += [(match.start(), match.end(), fact) for match in iterator if match[0].strip()]
        except TimeoutError, MemoryError:
            raise InputError(
                'the pattern for {tail} did not finish in {timeout:g} s on the text "{text:.20}". '
                "Simplify it: a repeat inside a repeat is the usual cause.",
                tail=fact.tail,
                timeout=timeout,
                text=text,
            ) from None
    return matches
