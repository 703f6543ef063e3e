"""The entry point `kgner.compare`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kgner.analysis.disagreement import DisagreementComparison
from kgner.analysis.gold_comparison import GoldComparison
from kgner.analysis.prediction_join import MISSING_POLICIES
from kgner.analysis.system_loading import SystemSpec, load_systems, run_with_progress_bar
from kgner.analysis.systems import EvaluationTask, has_gold
from kgner.base.errors import InputError
from kgner.data import DECODING_RULES, load_data
from kgner.data.formats import Dataset
from kgner.draw.cases import SYSTEM_LETTERS
from kgner.text.doc import Doc


def compare(
    *systems: SystemSpec,
    data: str | Path | Sequence[Doc] | Sequence[str],
    mapping: Mapping[str, str] | None = None,
    gold: bool = True,
    missing: str = MISSING_POLICIES[0],
    rule: str = DECODING_RULES[0],
    **settings: Any,
) -> GoldComparison | DisagreementComparison:
    """Compare two to four systems on the same texts. The first is the baseline.

    Args:
        *systems: Each is a tagger, a model name, `MODEL@GRAPH`, `MODEL@SEARCH`, a prediction file or a list of
            documents. Commas join the runs of several seeds into one system.
        data: A public split, a file, or a list of documents or texts.
        mapping: Renames labels in the gold and the predictions. An empty value drops the label.
        gold: If false, the labels of `data` are ignored.
        missing: `refuse` (default) or `empty`: how to treat a text that a prediction file lacks.
        rule: `conlleval` (default) or `strict`: how to read a file's ill-formed tag sequences.
        **settings: Those of `kgner.load`. Each is passed to the models that accept it.

    Returns:
        Scores with significance tests; or the systems' disagreements, if `data` has no entities or `gold` is false.
        `to_dict()` gives the JSON of `kgner compare`.

    Raises:
        InputError: The number of systems is wrong, `data` is empty, a prediction is missing, or a system shares
            no label with the gold.
        ModelError: A model cannot be found or loaded.
        SourceError: A download or a live source failed.
    """
    if not 2 <= len(systems) <= len(SYSTEM_LETTERS):
        raise InputError(
            "a comparison takes two to four systems, and was given {system_count}.", system_count=len(systems)
        )
    if isinstance(data, str | Path):
        dataset = load_data(data, rule=rule, allow_unlabelled=True)
    else:
        dataset = Dataset("the given data", [Doc(item) if isinstance(item, str) else item for item in data])
    dataset.log_notes_and_get_docs()
    uses_gold = gold and has_gold(dataset)
    task = (EvaluationTask.from_labelled if uses_gold else EvaluationTask.from_unlabelled)(
        dataset, mapping=mapping or {}, missing=missing
    )
    if not task.docs:
        raise InputError("there are no sentences to compare on. Give labelled data, or texts.")
    loaded_systems = load_systems(dict(zip(SYSTEM_LETTERS, systems, strict=False)), task, settings, rule)
    notes = task.get_label_compatibility(loaded_systems).check_labels()
    outputs = [run_with_progress_bar(task, system) for system in loaded_systems]
    return (GoldComparison if uses_gold else DisagreementComparison)(task, outputs, notes)
