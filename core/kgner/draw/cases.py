"""A sentence with each system's prediction. It is self-contained, so it renders without the models."""

from collections.abc import Iterable
from dataclasses import dataclass

from kgner.base.fingerprint import compute_fingerprint
from kgner.inputs.tree import SentenceTree
from kgner.text.palette import assign_colours
from kgner.text.span import Span

SYSTEM_LETTERS = "ABCD"


@dataclass(frozen=True)
class CaseRow:
    """The gold spans, or one system's spans and evidence. The field names are keys of `pins.json`."""

    name: str
    entities: tuple[Span, ...]
    evidence: tuple[str, ...] = ()
    trees: tuple[SentenceTree, ...] = ()  # a KGNER model's input, for each window with a branch
    is_gold: bool = False


@dataclass(frozen=True)
class ComparisonSnapshot:
    """The formatted results of the comparison that a case is from. The field names are keys of `pins.json`."""

    data: str  # the data's name
    fingerprint: str  # of that name, the gold, the mapping and every prediction
    description: str
    table: tuple[tuple[str, ...], ...] = ()
    verdicts: tuple[str, ...] = ()


@dataclass(frozen=True)
class ComparisonCase:
    text: str
    rows: tuple[CaseRow, ...]
    note: str = ""
    snapshot: ComparisonSnapshot | None = None

    @property
    def key(self) -> str:
        rows = [[row.name, serialize_spans(row.entities)] for row in self.rows]
        return compute_fingerprint(self.text, self.snapshot and self.snapshot.fingerprint, rows)

    @property
    def gold(self) -> tuple[Span, ...] | None:
        return next((row.entities for row in self.rows if row.is_gold), None)

    @property
    def system_names(self) -> list[str]:
        return [row.name for row in self.rows if not row.is_gold]

    @property
    def legend(self) -> str:
        return " · ".join(f"{letter}: {name}" for letter, name in zip(SYSTEM_LETTERS, self.system_names, strict=False))

    def get_captioned_rows(self, gold_caption: str = "gold") -> list[tuple[str, CaseRow]]:
        """Return each row with its system's letter, or with `gold_caption`."""
        letters = iter(SYSTEM_LETTERS)
        return [(gold_caption if row.is_gold else next(letters), row) for row in self.rows]


def serialize_spans(spans: Iterable[Span]) -> list[tuple[int, int, str]]:
    """Return the start, end and label of each span, as stored hashes and results hold them."""
    return [(span.start, span.end, span.label) for span in spans]


def build_palette(cases: Iterable[ComparisonCase]) -> dict[str, str]:
    return assign_colours([span.label for case in cases for row in case.rows for span in row.entities])
