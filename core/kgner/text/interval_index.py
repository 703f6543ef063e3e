"""Overlap queries on character ranges."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate
from operator import attrgetter


class IntervalIndex[T]:
    """Finds the items that overlap a range by binary search, so that a query does not scan the whole document.

    Args:
        items: In any order. They may overlap each other.
        get_bounds: Returns an item's start and end offsets, end excluded.
    """

    def __init__(self, items: Iterable[T], get_bounds: Callable[[T], tuple[int, int]] = attrgetter("start", "end")):
        self._entries = sorted(((*get_bounds(item), item) for item in items), key=lambda entry: entry[0])
        self._max_ends = list(accumulate((end for _, end, _ in self._entries), max))

    def find_overlapping(self, start: int, end: int) -> list[T]:
        """Return the items that share a character with `[start, end)`, ordered by their start."""
        first_index = bisect_right(self._max_ends, start)
        stop_index = bisect_left(self._entries, end, key=lambda entry: entry[0])
        return [item for _, item_end, item in self._entries[first_index:stop_index] if item_end > start]
