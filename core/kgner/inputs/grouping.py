"""Groups inputs of similar length into batches."""

from collections.abc import Iterator, Sequence


def group_by_length(lengths: Sequence[int], max_tokens: int, max_padding: float = 1.0) -> Iterator[list[int]]:
    """Yield groups of indices into `lengths`, shortest first.

    Args:
        lengths: Of each input.
        max_tokens: In a padded group. A longer input is a group of its own.
        max_padding: In a group, as a fraction of `max_tokens`.
    """
    group: list[int] = []
    token_count = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded_count = (len(group) + 1) * lengths[index]
        padding = padded_count - token_count - lengths[index]
        if group and (padded_count > max_tokens or padding > max_padding * max_tokens):
            yield group
            group, token_count = [], 0
        group.append(index)
        token_count += lengths[index]
    if group:
        yield group
