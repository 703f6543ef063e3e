"""`kgner eval`"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from kgner.analysis.breakdown import ErrorBreakdown
from kgner.analysis.evaluation import ALL_LABELS, evaluate_predictions
from kgner.analysis.prediction_join import MISSING_POLICIES
from kgner.analysis.system_loading import load_systems, run_with_progress_bar
from kgner.analysis.systems import EvaluationTask, System
from kgner.base.errors import InputError
from kgner.base.files import write_atomically
from kgner.base.report import log_notes
from kgner.cli import options
from kgner.cli.input_protection import InputSpec
from kgner.cli.shared import get_tagger_settings, print_table
from kgner.data import DECODING_RULES, load_data
from kgner.text.labels import parse_label_mapping


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", type=InputSpec, metavar="DATA", help=f"{options.DATA_HELP}; or listening:dev or listening:test"
    )
    system_group = parser.add_mutually_exclusive_group()
    system_group.add_argument("--model", **options.MODEL_OPTION)
    system_group.add_argument(
        "--predictions", type=InputSpec, metavar="FILE", help="in any format that kgner reads, and in any order"
    )
    parser.add_argument("--errors", type=Path, metavar="OUT", help="write each error, and its evidence, as CSV")
    add_scoring_options(parser)


def add_scoring_options(parser: ArgumentParser) -> None:
    """Add the options that `eval` and `compare` share."""
    parser.add_argument("--json", action="store_true", help="write one JSON object")
    parser.add_argument(
        "--map", action="append", default=[], metavar="OLD=NEW", help="map a label to another; OLD= drops it"
    )
    options.add_tagging_options(parser)
    parser.add_argument(
        "--rule",
        choices=DECODING_RULES,
        default=DECODING_RULES[0],
        help="how a file's ill-formed tags are read (default: %(default)s)",
    )
    parser.add_argument(
        "--missing",
        choices=MISSING_POLICIES,
        default=MISSING_POLICIES[0],
        help="for texts that a file lacks (default: %(default)s)",
    )
    options.add_knowledge_options(parser)


def get_output_paths(arguments: Namespace) -> list[Path]:
    return [arguments.errors] if arguments.errors else []


def run(arguments: Namespace) -> None:
    if arguments.predictions and not Path(arguments.predictions).is_file():
        raise InputError(f"{arguments.predictions}: there is no such file. Pass a file of predictions, or --model.")
    name = arguments.predictions or arguments.model
    if arguments.data in ("listening:dev", "listening:test") and not arguments.predictions:
        return _print_evidence_sensitivity(arguments)
    dataset = load_data(arguments.data, rule=arguments.rule)
    if not dataset.log_notes_and_get_docs():
        raise InputError(f"{arguments.data}: no text is finished, so there is nothing to score. Pass labelled data.")
    task = EvaluationTask.from_labelled(
        dataset, mapping=parse_label_mapping(",".join(arguments.map)), missing=arguments.missing
    )
    (system,) = load_systems({name: name}, task, get_tagger_settings(arguments), arguments.rule)
    if len(system.runs) > 1:
        raise InputError(f"{name} names several runs. Score one, or pass them to kgner compare.")
    log_notes(task.get_label_compatibility([system]).check_labels(), "Labels that differ")
    output = run_with_progress_bar(task, system, explain=bool(arguments.errors))
    result = evaluate_predictions(task.gold, [prediction.doc for prediction in output.predictions])
    if arguments.errors:
        errors_csv = ErrorBreakdown(task.gold, output.predictions).format_errors_csv()
        with write_atomically(arguments.errors) as temporary_path:
            temporary_path.write_text(errors_csv, "utf-8", "replace", newline="")
    if arguments.json:
        rule_field = {"rule": system.rule} if system.rule else {}
        print(json.dumps(result.to_dict() | task.to_dict() | rule_field, ensure_ascii=False))
        return
    rows = [
        [
            label or "all",
            *(f"{metric:.2f}" for metric in (counts.precision, counts.recall, counts.f1)),
            "{:.2f} to {:.2f}".format(*result.intervals[label]["f1"]),
            f"{counts.gold:,}",
        ]
        for label, counts in (*result.score.labels.items(), (ALL_LABELS, result.score))
    ]
    print_table(["label", "precision", "recall", "F1", "95% interval", "gold"], rows, first_numeric_column=1)
    print("\n" + ", ".join(f"{kind} {count:,}" for kind, count in result.score.errors.items()))
    print(describe_scoring(task, [system]))


def describe_scoring(task: EvaluationTask, systems: Sequence[System]) -> str:
    """Describe what was scored and how. If a repair rule was applied, name the alternative rule."""
    applied_rules = {system.rule for system in systems} - {""}
    hints = (f" The other rule is --rule {rule}." for rule in DECODING_RULES if applied_rules - {rule})
    return task.describe_settings(systems) + "".join(hints)


def _print_evidence_sensitivity(arguments: Namespace) -> None:
    from kgner.analysis.listening import listen

    specs, task = {arguments.model: arguments.model}, EvaluationTask(arguments.data, [])
    (system,) = load_systems(specs, task, get_tagger_settings(arguments), arguments.rule)
    if system.tagger is None:
        raise InputError("the listening set needs a model that reads evidence. Choose one such as general-kgner.")
    result = listen(system.tagger, arguments.data.partition(":")[2])
    if arguments.json:
        print(json.dumps(result))
        return
    rows = [
        [kind, str(row["sentences"]), f"{row['with']:.1f}", f"{row['without']:.1f}"] for kind, row in result.items()
    ]
    print_table(["case", "sentences", "% right with its evidence", "% right with none"], rows, first_numeric_column=1)
