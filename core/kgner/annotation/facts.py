"""A project's knowledge: its term list (gazetteer) and its asserted facts."""

from collections.abc import Collection, Iterable
from uuid import uuid4

from kgner.annotation import labels
from kgner.annotation.project import Project, resolve_label_id
from kgner.annotation.storage.rows import fetch_column, normalize_mention
from kgner.base.errors import InputError
from kgner.knowledge.graph_files import to_fact
from kgner.text.evidence import Fact

MAX_TERMS = 2_000_000
MAX_TYPES_AS_LABELS = 20
TYPE_RELATION = "类别"


def list_facts(project: Project, excluded_splits: Collection[str] = ()) -> list[Fact]:
    """Return the asserted facts, except those created from a sentence in `excluded_splits`."""
    with project.open_transaction() as db:
        resolver = labels.ProjectLabelResolver(project)
        rows = db.execute("SELECT head, relation, tail, split FROM facts WHERE guess = 0 ORDER BY rowid")
        return [resolve_tail(Fact(*triple), resolver) for *triple, split in rows if split not in excluded_splits]


def list_terms(project: Project) -> list[Fact]:
    with project.open_transaction() as db:
        resolver = labels.ProjectLabelResolver(project)
        rows = db.execute("SELECT head, relation, tail FROM facts WHERE guess = 1 ORDER BY rowid")
        return [resolve_tail(Fact(head, relation, tail, guess=True), resolver) for head, relation, tail in rows]


def list_evaluation_facts(project: Project) -> list[Fact]:
    """Return the facts and terms that a model may receive when it is evaluated on dev or test."""
    return [*list_facts(project, excluded_splits=("dev", "test")), *list_terms(project)]


def resolve_tail(fact: Fact, resolver: labels.ProjectLabelResolver) -> Fact:
    """Replace a tail that names a label by that label's current description."""
    label = resolver.get(fact.tail)
    return fact._replace(tail=label.effective_description) if label else fact


def count_terms(project: Project) -> int:
    with project.open_transaction() as db:
        return db.execute("SELECT count(*) FROM facts WHERE guess = 1").fetchone()[0]


def add_terms(project: Project, terms: Iterable[Fact], limit: int = MAX_TERMS) -> int:
    """Add `terms` and return how many are new. A project without labels takes the terms' types as its labels."""
    rows = ((normalize_mention(term.head), *term[:3]) for term in terms)
    with project.open_transaction(write=True) as db:
        added_count = db.executemany("INSERT OR IGNORE INTO facts VALUES (?, ?, ?, ?, 1, '')", rows).rowcount
        if count_terms(project) > limit:
            raise InputError(
                "a project's term list holds up to {limit:,} entries here. Give a part of it.", limit=limit
            )
        types = fetch_column(db, "SELECT tail FROM facts WHERE guess = 1 GROUP BY tail ORDER BY min(rowid)")
        if not labels.list_labels(project) and len(types) <= MAX_TYPES_AS_LABELS:
            labels.add_labels(project, types)
        _record_term_change(project, "terms_added", added_count)
    return added_count


def clear_terms(project: Project) -> None:
    with project.open_transaction(write=True) as db:
        _record_term_change(project, "terms_removed", db.execute("DELETE FROM facts WHERE guess = 1").rowcount)


def _record_term_change(project: Project, event: str, count: int) -> None:
    if count:
        project.set_setting("term list", uuid4().hex)
        project.record_event(event, count=count)


def add_mention_fact(project: Project, mention: str, label_id: int, sentence_id: int) -> Fact:
    """Assert that `mention` has the type `label_id`, and return that fact."""
    with project.open_transaction(write=True) as db:
        document_id = project.get_sentence(sentence_id).document_id
        (split,) = db.execute("SELECT split FROM documents WHERE id = ?", [document_id]).fetchone()
        label = labels.get_label(project, resolve_label_id(db, label_id))
        fact = to_fact((mention, TYPE_RELATION, label.effective_description))
        add_fact(project, fact, split)
    return fact


def add_fact(project: Project, fact: Fact, split: str) -> None:
    """Assert `fact`, replacing any fact with the same head. `split` is that of its source text, or ""."""
    with project.open_transaction(write=True) as db:
        db.execute("DELETE FROM facts WHERE folded = ? AND guess = 0", [normalize_mention(fact.head)])
        db.execute("INSERT INTO facts VALUES (?, ?, ?, ?, 0, ?)", [normalize_mention(fact.head), *fact[:3], split])
        project.record_event("fact_added", fact=str(fact))


def delete_fact(project: Project, head: str) -> None:
    with project.open_transaction(write=True) as db:
        db.execute("DELETE FROM facts WHERE folded = ? AND guess = 0", [normalize_mention(head)])
        project.record_event("fact_removed", fact=head)
