"""Inter-annotator agreement: pairwise F1 by exact span and label, on the texts that both annotators finished."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from kgner.annotation.project import Project
from kgner.data.formats.dataset import Dataset
from kgner.text.scoring import EntityCounts, find_prediction_errors
from kgner.text.span import Span


@dataclass(frozen=True)
class PairAgreement:
    annotator_a: str
    annotator_b: str
    text_count: int
    counts_by_label: dict[str, EntityCounts]

    @property
    def f1(self) -> float:
        return _compute_f1(self.counts_by_label)

    def to_dict(self) -> dict[str, Any]:
        pair = {"a": self.annotator_a, "b": self.annotator_b, "texts": self.text_count}
        return pair | _serialize_scores(self.counts_by_label)


@dataclass(frozen=True)
class AgreementReport:
    pairs: list[PairAgreement]
    # Label pairs on overlapping spans. The same label twice: different boundaries. "": no entity.
    confusions: Counter[tuple[str, str]]

    @property
    def counts_by_label(self) -> dict[str, EntityCounts]:
        tables = [pair.counts_by_label for pair in self.pairs]
        names = sorted({name for table in tables for name in table})
        return {name: _sum_counts(table[name] for table in tables if name in table) for name in names}

    @property
    def f1(self) -> float:
        return _compute_f1(self.counts_by_label)

    def to_dict(self) -> dict[str, Any]:
        confusions = [{"labels": [a, b or None], "count": count} for (a, b), count in self.confusions.most_common()]
        pairs = [pair.to_dict() for pair in self.pairs]
        return _serialize_scores(self.counts_by_label) | {"pairs": pairs, "confusions": confusions}


def _compute_f1(counts_by_label: Mapping[str, EntityCounts]) -> float:
    """Two annotators who both find no entity agree fully."""
    return _sum_counts(counts_by_label.values()).f1 if counts_by_label else 100.0


def _sum_counts(counts: Iterable[EntityCounts]) -> EntityCounts:
    return EntityCounts(*map(sum, zip(*((item.hits, item.gold, item.predicted) for item in counts), strict=True)))


def _serialize_scores(counts_by_label: Mapping[str, EntityCounts]) -> dict[str, Any]:
    labels = {
        name: {"f1": counts.f1, "spans": counts.gold + counts.predicted} for name, counts in counts_by_label.items()
    }
    return {"f1": _compute_f1(counts_by_label), "labels": labels}


def compute_agreement(texts: Iterable[Mapping[str, Sequence[Span]]]) -> AgreementReport:
    """Compare every pair of annotators. Each item of `texts` holds one text's spans by annotator."""
    text_counts, confusions = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    span_counts: dict[tuple[str, str], list[Counter[str]]] = defaultdict(lambda: [Counter(), Counter(), Counter()])
    for annotations in texts:
        for a, b in combinations(sorted(annotations), 2):
            spans_a, spans_b = set(annotations[a]), set(annotations[b])
            text_counts[a, b] += 1
            for counter, spans in zip(span_counts[a, b], (spans_a & spans_b, spans_a, spans_b), strict=True):
                counter.update(span.label for span in spans)
            for _, span_a, span_b in (
                find_prediction_errors(annotations[a], annotations[b]) if spans_a != spans_b else ()
            ):
                names = sorted(span.label for span in (span_a, span_b) if span)
                confusions[names[0], "".join(names[1:])] += 1
    pairs = []
    for (a, b), (hits, counts_a, counts_b) in sorted(span_counts.items()):
        by_label = {
            name: EntityCounts(hits[name], counts_a[name], counts_b[name]) for name in sorted(counts_a | counts_b)
        }
        pairs.append(PairAgreement(a, b, text_counts[a, b], by_label))
    return AgreementReport(pairs, confusions)


def compute_project_agreement(project: Project) -> AgreementReport:
    """Compare by sentence, so that partly finished documents count."""
    with project.open_transaction() as db:
        revision = db.execute("SELECT id, time FROM history WHERE person IS NOT '' ORDER BY id DESC LIMIT 1").fetchone()
        return _compute_cached_agreement(project.path, revision)


@lru_cache(4)
def _compute_cached_agreement(path: Path, _revision: Hashable) -> AgreementReport:
    """`_revision` ignores the adjudicator's edits, which change no annotator's annotation."""
    query = (
        "SELECT sentence, person, start, stop, name FROM answers LEFT JOIN spans USING (sentence, person) "
        "LEFT JOIN labels ON id = label WHERE status = 'done' AND person != '' AND sentence IN "
        "(SELECT sentence FROM answers WHERE status = 'done' AND person > '' GROUP BY 1 HAVING count(*) > 1) "
        "ORDER BY sentence, person"
    )
    with Project(path).open_transaction() as db:
        return compute_agreement(
            {name: [Span(*row[2:]) for row in rows if row[4]] for name, rows in groupby(sentence_rows, itemgetter(1))}
            for _, sentence_rows in groupby(db.execute(query), itemgetter(0))
        )


def compute_dataset_agreement(datasets: Mapping[str, Dataset]) -> AgreementReport:
    """Treat each dataset as one annotator unless it names several. Repeated texts are paired by `id`, then order."""
    texts: dict[tuple[str, int], dict[str, Sequence[Span]]] = defaultdict(dict)
    for name, dataset in datasets.items():
        is_team = len({annotator for entry in dataset.entries for annotator in entry.answers}) > 1
        prefix, text_counts = "" if len(datasets) == 1 else f"{name}:", Counter[str]()
        for entry in sorted(dataset.entries, key=lambda entry: _get_id_sort_key(entry.doc.fields.get("id"))):
            text_counts[entry.doc.text] += 1
            annotations = texts[entry.doc.text, text_counts[entry.doc.text]]
            if is_team:
                annotations |= {prefix + annotator: spans for annotator, spans in entry.answers.items()}
            elif entry.finished:
                annotations[name] = entry.doc.entities
    return compute_agreement(texts.values())


def _get_id_sort_key(value: object) -> tuple[int, str]:
    text = "" if value is None else str(value)
    return len(text), text
