"""Retrains a project's pre-annotation model. A new model is adopted only if its dev F1 is higher."""

import random
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kgner.annotation import facts, labels
from kgner.annotation.project import Project
from kgner.annotation.storage.rows import fetch_column
from kgner.annotation.suggestions import apply_project_labels
from kgner.base.fingerprint import compute_fingerprint
from kgner.data.formats.writers import to_json_line
from kgner.knowledge.source_specs import NONE
from kgner.model.checkpoint import CONFIG_FILE, Checkpoint
from kgner.tagging.loading import open_tagger
from kgner.tagging.tagger import Tagger, add_facts_if_supported
from kgner.text.doc import Doc
from kgner.text.evidence import Fact
from kgner.text.labels import map_doc_labels
from kgner.text.scoring import score
from kgner.training.trainer import train

# In finished sentences. After the first round the count must double, or grow by MAX_ROUND_INTERVAL.
FIRST_ROUND_THRESHOLD, MAX_ROUND_INTERVAL = 40, 640
MAX_TRAIN_SIZE, MIN_DEV_SIZE, MAX_DEV_SIZE = 2000, 15, 300


class RetrainingRound(NamedTuple):
    id: int
    setup_fingerprint: str
    sentence_count: int
    old_f1: float | None
    new_f1: float | None
    error: str

    @property
    def is_adopted(self) -> bool:
        return (self.new_f1 or 0) > (self.old_f1 or 0)


def list_rounds(project: Project) -> list[RetrainingRound]:
    with project.open_transaction() as db:
        return [RetrainingRound(*row) for row in db.execute("SELECT * FROM rounds ORDER BY id")]


def compute_setup_fingerprint(project: Project, model: str) -> str:
    """Fingerprint the base model, labels and term list. Rounds with another fingerprint no longer apply."""
    return compute_fingerprint(model, labels.get_label_descriptions(project), project.get_setting("term list"))


def _list_current_rounds(project: Project, model: str) -> list[RetrainingRound]:
    setup_fingerprint = compute_setup_fingerprint(project, model)
    return [item for item in list_rounds(project) if item.setup_fingerprint == setup_fingerprint]


def get_models_directory(project: Project) -> Path:
    return project.path.parent / ".models" / compute_fingerprint(project.path.name, project.get_setting("id"))


def find_retrained_checkpoint(project: Project, model: str) -> Path | None:
    """Return the directory of the retrained checkpoint that replaces `model`, if there is one."""
    adopted_ids = [item.id for item in _list_current_rounds(project, model) if item.is_adopted]
    directory = get_models_directory(project) / str(adopted_ids[-1]) if adopted_ids else None
    return directory if directory and (directory / CONFIG_FILE).exists() else None


def count_finished(project: Project) -> int:
    with project.open_transaction() as db:
        return db.execute("SELECT count(*) FROM sentences WHERE state = 'done'").fetchone()[0]


def list_training_texts(project: Project, states: Sequence[str], limit: int) -> list[str]:
    """Return the first `limit` sentences of the train split whose state is in `states`."""
    query = f"""SELECT sentences.text FROM sentences JOIN documents ON documents.id = document
        WHERE split = 'train' AND state IN ({", ".join("?" * len(states))}) ORDER BY sentences.id LIMIT ?"""
    with project.open_transaction() as db:
        return fetch_column(db, query, [*states, limit])


def count_unfinished_training_sentences(project: Project) -> int:
    """Return the number of sentences in the train split whose state is `todo`."""
    query = "SELECT count(*) FROM sentences JOIN documents ON documents.id = document WHERE split = ? AND state = ?"
    with project.open_transaction() as db:
        return db.execute(query, ("train", "todo")).fetchone()[0]


def get_next_threshold(project: Project, model: str) -> int:
    """Return the number of finished sentences at which the next round starts."""
    last_count = max((item.sentence_count for item in _list_current_rounds(project, model)), default=0)
    return max(FIRST_ROUND_THRESHOLD, last_count + min(last_count, MAX_ROUND_INTERVAL))


def is_round_due(project: Project, model: str) -> bool:
    return count_finished(project) >= get_next_threshold(project, model)


def record_round(
    project: Project,
    setup_fingerprint: str,
    sentence_count: int,
    scores: tuple[float, float] | None = None,
    error: str = "",
) -> RetrainingRound:
    query = "INSERT INTO rounds VALUES (NULL, ?, ?, ?, ?, ?) RETURNING *"
    with project.open_transaction(write=True) as db:
        row = db.execute(query, [setup_fingerprint, sentence_count, *(scores or (None, None)), error]).fetchone()
        return RetrainingRound(*row)


def retrain_model(
    project: Project, model: str, base_tagger: Tagger, start: str | Path, **options: Any
) -> RetrainingRound:
    """Run one round, and keep only the better checkpoint.

    Args:
        project: Supplies the finished sentences, labels and knowledge.
        model: The project's pre-annotation model name.
        base_tagger: The tagger that `model` names; the baseline until a round is adopted.
        start: The checkpoint to fine-tune.
        **options: Passed to `kgner.train`.
    """
    setup_fingerprint, sentence_count = compute_setup_fingerprint(project, model), count_finished(project)
    current_directory, models_directory = find_retrained_checkpoint(project, model), get_models_directory(project)
    descriptions = labels.get_label_descriptions(project)
    train_docs, dev_docs = _sample_train_and_dev(project)
    output_directory = models_directory / "training"
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir(parents=True)
    config = Checkpoint.open(start).config
    if config.knowledge_kind == "graph":  # only terms: facts change often, so they are passed with each sentence
        term_paths = write_knowledge(output_directory / "knowledge", facts.list_terms(project))
        options["graph"] = extend_graph_spec(config.options.graph, term_paths)
    train(train_docs, output_directory, dev=dev_docs, start=start, labels=descriptions, progress=False, **options)
    baseline = open_tagger(current_directory) if current_directory else apply_project_labels(base_tagger, project)
    old_f1, new_f1 = (
        _evaluate_tagger(project, tagger, dev_docs) for tagger in (baseline, open_tagger(output_directory))
    )
    result = record_round(project, setup_fingerprint, sentence_count, (old_f1, new_f1))
    if result.is_adopted:
        output_directory.rename(models_directory / str(result.id))
    for directory in set(models_directory.iterdir()) - {current_directory, models_directory / str(result.id)}:
        shutil.rmtree(directory, ignore_errors=True)
    return result


def group_knowledge_by_file(knowledge: Iterable[Fact]) -> dict[str, list[Sequence[str]]]:
    """Return rows by file name. Pairs are read back as term list entries, and triples as asserted facts."""
    files: dict[str, list[Sequence[str]]] = {}
    for fact in knowledge:
        name, row = ("project-terms.jsonl", (fact.head, fact.tail)) if fact.guess else ("project-facts.jsonl", fact[:3])
        files.setdefault(name, []).append(row)
    return files


def write_knowledge(directory: Path, knowledge: Iterable[Fact]) -> list[Path]:
    files = group_knowledge_by_file(knowledge)
    for name, rows in files.items():
        directory.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("".join(map(to_json_line, rows)), "utf-8")
    return [directory / name for name in files]


def extend_graph_spec(graph: str, paths: Iterable[str | Path]) -> str:
    """Return the graph specification `graph` with the files `paths` appended."""
    return "+".join(str(part) for part in (graph, *paths) if part != NONE) or NONE


def _sample_train_and_dev(project: Project) -> tuple[list[Doc], list[Doc]]:
    """While dev is small, a fixed fifth of train moves to it, so that no round has trained on those sentences."""
    train_docs, dev_docs = (project.list_finished_docs(split, by_sentence=True) for split in ("train", "dev"))
    if len(dev_docs) < MIN_DEV_SIZE:
        dev_docs += [doc for doc in train_docs if int(compute_fingerprint(doc.text), 16) % 5 == 0]
        train_docs = [doc for doc in train_docs if int(compute_fingerprint(doc.text), 16) % 5]
    sample = random.Random(0).sample
    return sample(train_docs, min(len(train_docs), MAX_TRAIN_SIZE)), sample(dev_docs, min(len(dev_docs), MAX_DEV_SIZE))


def _evaluate_tagger(project: Project, tagger: Tagger, gold_docs: list[Doc]) -> float:
    docs = add_facts_if_supported(tagger, facts.list_evaluation_facts(project)).tag_many(doc.text for doc in gold_docs)
    resolver, names = labels.ProjectLabelResolver(project), {span.label for doc in docs for span in doc.entities}
    mapping = {name: label.name if (label := resolver[name]) else "" for name in names}
    return score(gold_docs, [map_doc_labels(doc, mapping) for doc in docs]).f1
