"""Drives Annotate's own loop with the gold labels in a person's place: suggest, correct, retrain when it is due.

Making, moving, relabelling or deleting a span is two actions: the mouse, then a key. Enter is one.
The term list is the simulated catalogue. Each retraining ends before the next sentence.
"""

import argparse
import random
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import kgner
from kgner import Doc, Span
from kgner.annotation import facts, labels, retraining, suggestions
from kgner.annotation.importing import import_dataset
from kgner.annotation.project import Project
from kgner.annotation.records import AnnotatedSpan
from kgner.data.formats import Dataset, Entry
from kgner.text.scoring import find_prediction_errors
from kgner.text.sentences import MAX_UNSPLIT_LENGTH
from term_catalogue import LABEL_DESCRIPTIONS, build_catalogue


def correct_sentence(
    project: Project, named_tagger: suggestions.NamedTagger, number: int, gold: Doc, label_ids: dict[str, int]
) -> int:
    """Finish a sentence, and return how many edits it took."""
    list(suggestions.pre_annotate(project, named_tagger, [number]))
    sentence = project.get_sentence(number)
    suggested = {
        AnnotatedSpan(*suggestion[:3])
        for suggestion in suggestions.get_suggestions(project, named_tagger, [sentence])[0].suggestions
    }
    expected = {AnnotatedSpan(span.start, span.end, label_ids[span.label]) for span in gold.entities}
    spans = {span: "accepted" if span in suggested else "made" for span in expected}
    dismissed = frozenset((span.start, span.end) for span in suggested - expected)
    project.save_annotation(sentence, replace(sentence.annotation, status="done", spans=spans, dismissed=dismissed))
    return len(
        list(
            find_prediction_errors(
                *([Span(a, b, str(label)) for a, b, label in side] for side in (expected, suggested))
            )
        )
    )


def simulate_annotator(project: Project, gold: Sequence[Doc], arguments: argparse.Namespace) -> None:
    import_dataset(project, Dataset(arguments.data, entries=[Entry(Doc(doc.text), False) for doc in gold]))
    label_ids = labels.add_labels(project, LABEL_DESCRIPTIONS[arguments.data])
    for name, meaning in LABEL_DESCRIPTIONS[arguments.data].items():
        labels.update_label_texts(project, label_ids[name], meaning=meaning)
    facts.add_terms(project, [] if arguments.no_list else build_catalogue(arguments.data))
    model = arguments.model
    base_tagger = kgner.load(model, graph="none")
    tagger, edits, entities = suggestions.apply_project_labels(base_tagger, project), 0, 0
    for number, doc in enumerate(gold, 1):
        edits += correct_sentence(project, suggestions.NamedTagger(model, tagger), number, doc, label_ids)
        entities += len(doc.entities)
        if number % 100 == 0 or number == len(gold):
            action_count, baseline_count = 2 * edits + number, 2 * entities + number
            print(
                f"{number} sentences: {action_count:,} actions against {baseline_count:,} "
                f"without suggestions ({action_count / baseline_count:.1%})",
                flush=True,
            )
        if (
            number >= retraining.get_next_threshold(project, model)
            and len(retraining.list_rounds(project)) < arguments.rounds
        ):
            result = retraining.retrain_model(project, model, base_tagger, model, seed=arguments.seed)
            print(f"{number} sentences: dev F1 {result.old_f1:.1f} in use, {result.new_f1:.1f} retrained", flush=True)
            if directory := retraining.find_retrained_checkpoint(project, model):
                tagger = kgner.load(directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="youku", choices=LABEL_DESCRIPTIONS)
    parser.add_argument("--model", default="general-open")
    parser.add_argument("--sentences", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3, help="retrainings at most; the app has no such limit")
    parser.add_argument("--no-list", action="store_true", help="work without the catalogue")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    pool = [doc for doc in kgner.load_data(f"{arguments.data}:train").docs if len(doc.text) <= MAX_UNSPLIT_LENGTH]
    gold = random.Random(arguments.seed).sample(pool, arguments.sentences)
    with tempfile.TemporaryDirectory() as directory:
        simulate_annotator(Project.create(Path(directory) / "simulated.sqlite", "simulated"), gold, arguments)


if __name__ == "__main__":
    main()
