import pytest

from kgner import InputError
from kgner.analysis.label_compatibility import LabelCompatibility, RunLabels
from kgner.text.labels import parse_label_mapping


def build_model_labels(labels):
    return RunLabels("model", frozenset(labels.split()), True)


def build_file_labels(labels):
    return RunLabels("file", frozenset(labels.split()), False)


def build_compatibility(gold, *systems, mapping=None):
    return LabelCompatibility(
        frozenset(gold.split()), [system if isinstance(system, list) else [system] for system in systems], mapping or {}
    )


@pytest.mark.parametrize(
    ("gold", "systems", "expected"),
    [
        ("PER LOC ORG", [build_file_labels("PER LOC")], ""),
        ("PER LOC ORG", [build_file_labels("PERSON GPE")], "GPE=LOC,PERSON=PER"),
        ("PER LOC", [build_file_labels("PER LOC GPE DATE")], "DATE=,GPE=LOC"),
        ("PER LOC TITLE", [build_model_labels("PER LOC"), build_file_labels("PER")], "TITLE="),
        (
            "PER.NAM PER.NOM GPE.NAM LOC.NAM",
            [build_model_labels("PER LOC")],
            "GPE.NAM=LOC,LOC.NAM=LOC,PER.NAM=PER,PER.NOM=",
        ),
        ("GPE.NAM LOC.NAM", [build_model_labels("GPE LOC")], "GPE.NAM=GPE,LOC.NAM=LOC"),
        ("GPE LOC", [build_file_labels("GPE LOCATION")], "LOCATION=LOC"),
        ("GPE LOC", [build_model_labels("gpe loc")], "gpe=GPE,loc=LOC"),
        ("GPE LOC", [build_model_labels("GPE LOC"), build_model_labels("LOC")], "GPE=LOC"),
        ("", [build_model_labels("GPE LOC PER"), build_model_labels("GPE LOC NAME")], "NAME=PER"),
        ("PER.NAM PER.NOM", [build_file_labels("PER")], "PER.NAM=PER"),
    ],
)
def test_suggested_mapping_merges_equivalent_labels_and_keeps_gold_labels(gold, systems, expected):
    assert build_compatibility(gold, *systems).suggested_mapping == parse_label_mapping(expected)
    assert build_compatibility(gold, *systems, mapping=parse_label_mapping(expected)).check_labels() == []


def test_disjoint_labels_raise_an_error_with_a_remedy():
    with pytest.raises(InputError, match=r"nothing could match\. Map the labels, for example with PERSON=PER"):
        build_compatibility("PER", build_file_labels("PERSON")).check_labels()
    with pytest.raises(InputError, match=r"nothing could match\. Map the labels, for example with OLD=NEW"):
        build_compatibility("药物", build_model_labels("PER")).check_labels()
    assert (
        "each entity of ORG counts as an error"
        in build_compatibility("LOC", build_file_labels("ORG")).check_labels()[0]
    )


@pytest.mark.parametrize(
    "seeds",
    [
        [build_model_labels("PER LOC"), build_model_labels("PER")],
        [build_file_labels("PER LOC"), build_file_labels("PER GPE")],
    ],
)
def test_seeds_with_different_labels_are_rejected(seeds):
    with pytest.raises(InputError, match="not seeds of one system"):
        build_compatibility("PER LOC", seeds).check_labels()
    assert (
        build_compatibility(
            "PER LOC", [build_file_labels("PER LOC"), build_file_labels("PER"), build_file_labels("")]
        ).check_labels()
        == []
    )


def test_without_gold_the_systems_labels_are_compared_with_each_other():
    assert build_compatibility("", build_file_labels("PER LOC"), build_file_labels("PER ORG")).check_labels() == []
    systems = [build_model_labels("PER LOC"), build_file_labels("人名 食物")]
    assert (
        build_compatibility("", *systems).suggested_mapping == {"人名": "PER", "食物": ""}
        and "人名, 食物" in build_compatibility("", *systems).check_labels()[0]
    )
    assert build_compatibility("", *systems, mapping={"人名": "PER", "食物": ""}).check_labels() == []
    with pytest.raises(InputError, match="need gold"):
        build_compatibility(
            "", [build_file_labels("PER"), build_file_labels("PER")], build_file_labels("PER")
        ).check_labels()
