"""The progress of fetching an export."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

type FetchStage = Literal["download", "index"]
type ProgressCallback = Callable[[FetchStage, float], None]  # receives the completed fraction of the stage

_DESCRIPTIONS = {"download": "Downloading", "index": "Indexing"}
_BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def ignore_progress(stage: FetchStage, fraction: float) -> None:
    """A `ProgressCallback` that does nothing."""


@contextmanager
def show_progress_bars(name: str) -> Iterator[ProgressCallback]:
    """Yield a callback that draws a bar on standard error for each stage that takes over two seconds."""
    from tqdm import tqdm

    bars: dict[FetchStage, tqdm] = {}

    def close_bars() -> None:
        for bar in bars.values():
            bar.close()

    def update_bar(stage: FetchStage, fraction: float) -> None:
        if stage not in bars:
            close_bars()
            bars[stage] = tqdm(
                desc=f"{_DESCRIPTIONS[stage]} {name}",
                total=1000,
                bar_format=_BAR_FORMAT,
                delay=2,
                miniters=0,
                mininterval=0.2 if sys.stderr.isatty() else 10,  # a notebook or a log also shows it
            )
        bars[stage].update(round(1000 * fraction) - bars[stage].n)

    try:
        yield update_bar
    finally:
        close_bars()
