"""What each experiment runs, and what its paper reports."""

from dataclasses import dataclass, field
from typing import Any, Literal

from kgner.knowledge.source_specs import SHUFFLED_PREFIX

# The papers' knowledge sources are not public. `--use` names a user's copy; otherwise a substitute is used.
CN_DBPEDIA, WEB = "cn-dbpedia", "web"
DEFAULT_SUBSTITUTES = {CN_DBPEDIA: "default", WEB: "default"}
DOMAIN_GRAPH = "domain-graph"  # in a variant's options, it selects the data set's entry in DOMAIN_GRAPHS
DOMAIN_GRAPHS = {"youku:100": "screen-titles+gazetteers", "medical:100": "medical-kg"}


@dataclass(frozen=True)
class Variant:
    """A row of an experiment's table."""

    name: str
    paper_scores: tuple[float | None, ...] = ()  # for each data set
    options: dict[str, Any] | None = None  # for `train`; None for another system, whose scores are only quoted


@dataclass(frozen=True)
class Experiment:
    title: str
    preset: str  # the hyperparameters of the recipe `paper`
    datasets: tuple[str, ...]
    variants: tuple[Variant, ...] = ()
    metric: Literal["f1", "sizes", "lengths", "seconds"] = "f1"
    has_plot: bool = False
    substitutes: dict[str, str] = field(default_factory=DEFAULT_SUBSTITUTES.copy)


BERT = {"arch": "bert"}
KGNER = {"arch": "kgner", "graph": CN_DBPEDIA}
KBERT = KGNER | {"inline": True, "crf": False}
FUSION = {"arch": "fusion", "fusion": "paper", "search": WEB}
GRAPH_CONTROL = Variant("KGNER, shuffled graph", options=KGNER | {"graph": SHUFFLED_PREFIX + CN_DBPEDIA})
SEARCH_CONTROL = Variant("Fusion, random passages", options=FUSION | {"search": SHUFFLED_PREFIX + WEB})
_KGNER_DATASETS = ("weibo", "ontonotes", "msra", "resume")
_FUSION_DATASETS = ("resume", "peoples-daily", "weibo", "unconventional")
_KGNER_ROW = Variant("KGNER", (71.90, 82.10, 95.90, 96.40), KGNER)
_BERT_ROW = Variant("BERT", (67.27, 79.93, 94.71, 95.33), BERT)
_FUSION_F1 = (96.33, 91.84, 70.85, 84.12)

# Sentences in train, dev and test.
PAPER_SPLIT_SIZES = {
    "kgner-paper": {
        "weibo": "1.4k, 0.27k, 0.27k",
        "ontonotes": "15.7k, 4.3k, 4.3k",
        "msra": "46.4k, none, 4.4k",
        "resume": "3.8k, 0.46k, 0.48k",
    },
    "fusion-paper": {
        "resume": "3821, 463, 477",
        "peoples-daily": "20864, 2318, 4636",
        "weibo": "1350, 270, 270",
        "unconventional": "2344, 468, 470",
    },
}
# KGNER's Table 5, on OntoNotes: by minimum length, the % of sentences with a fact, and the F1 of KGNER and BERT.
PAPER_SCORES_BY_LENGTH = {
    0: (9.0, 77.5, 73.0),
    20: (31.7, 81.2, 75.9),
    40: (45.1, 82.7, 75.9),
    60: (63.5, 84.3, 77.5),
    80: (60.9, 80.0, 73.9),
    100: (74.1, 82.6, 77.7),
}

EXPERIMENTS = {
    "kgner-table1": Experiment("Sizes of the data sets", "kgner-paper", _KGNER_DATASETS, metric="sizes"),
    "kgner-table2": Experiment(
        "KGNER against other systems",
        "kgner-paper",
        _KGNER_DATASETS,
        (
            Variant("Lattice LSTM", (63.34, 75.49, 92.84, 94.51)),
            Variant("Zhu and Wang 2019", (59.31, 73.64, 92.97, 94.94)),
            Variant("Liu et al. 2019", (65.30, 75.79, 93.50, 94.49)),
            Variant("Ding et al. 2019", (59.50, 75.20, 94.40, None)),
            Variant("Ma et al. 2020", (69.11, 81.34, 95.35, 95.54)),
            Variant("FLAT", (68.07, 80.56, 95.46, 95.78)),
            Variant("BERT + word", (68.32, 81.03, 95.32, 95.46)),
            Variant("ERNIE", (67.96, 77.65, 95.08, 94.82)),
            Variant("ZEN", (66.71, 79.03, 95.20, 95.40)),
            Variant("LEBERT", (70.75, 82.08, 95.70, 96.08)),
            _BERT_ROW,
            Variant("K-BERT", (70.00, 82.00, 95.50, 96.20), KBERT),
            _KGNER_ROW,
            GRAPH_CONTROL,
        ),
    ),
    "kgner-table3": Experiment(
        "What a branch holds",
        "kgner-paper",
        _KGNER_DATASETS,
        (
            Variant("tail", (71.9, 82.1, 95.7, 96.4), KGNER | {"inject": "tail"}),
            Variant("relation", (66.6, 82.2, 95.8, 96.1), KGNER | {"inject": "relation"}),
            Variant("both", (72.0, 82.1, 95.8, 96.3), KGNER | {"inject": "both"}),
            GRAPH_CONTROL,
        ),
        substitutes={CN_DBPEDIA: "hownet"},  # the default graph's gazetteer matches have no relation
    ),
    "kgner-table4": Experiment(
        "The choice of graph",
        "kgner-paper",
        (*_KGNER_DATASETS, "medical"),
        (
            Variant("HowNet", (70.4, 82.6, 95.9, 96.2, 93.8), KGNER | {"graph": "hownet"}),
            Variant("CN-DBpedia", (71.9, 82.1, 95.7, 96.4, 93.8), KGNER),
            Variant("MedicalKG", (68.7, 82.1, 95.9, 96.2, 94.1), KGNER | {"graph": "medical-kg"}),
            Variant("MedicalKG, shuffled", options=KGNER | {"graph": SHUFFLED_PREFIX + "medical-kg"}),
            GRAPH_CONTROL,
        ),
    ),
    "kgner-table5": Experiment(
        "F1 by sentence length",
        "kgner-paper",
        ("ontonotes", "weibo"),
        (Variant("KGNER", options=KGNER), Variant("BERT", options=BERT), GRAPH_CONTROL),
        metric="lengths",
    ),
    "kgner-figure5": Experiment(
        "Without the mask or the position coding",
        "kgner-paper",
        _KGNER_DATASETS,
        (
            _KGNER_ROW,
            Variant("no mask", (67.5,), KGNER | {"mask": False}),  # the text gives only Weibo's loss, 4.4
            Variant("no position coding", options=KGNER | {"positions": False}),
            _BERT_ROW,
            GRAPH_CONTROL,
        ),
        has_plot=True,
    ),
    "kgner-figure6": Experiment(
        "Seconds to tag the test split",
        "kgner-paper",
        _KGNER_DATASETS,
        (Variant("BERT", options=BERT), Variant("K-BERT", options=KBERT), Variant("KGNER", options=KGNER)),
        metric="seconds",
        has_plot=True,
    ),
    "fusion-table1": Experiment(
        "Search fusion against other systems",
        "fusion-paper",
        _FUSION_DATASETS,
        (
            Variant("FLAT + BERT", (95.46, 89.02, 65.84, 78.87)),
            Variant("BERT", (95.78, 91.60, 68.73, 82.05), BERT),
            Variant("Fusion", _FUSION_F1, FUSION),
            SEARCH_CONTROL,
        ),
    ),
    "fusion-table2": Experiment(
        "Linear or attention fusion",
        "fusion-paper",
        _FUSION_DATASETS,
        (
            Variant("linear", (94.77, 88.70, 60.49, 78.98), FUSION | {"fusion": "linear"}),
            Variant("attention", _FUSION_F1, FUSION),
            SEARCH_CONTROL,
        ),
    ),
    "fusion-table3": Experiment("Sizes of the data sets", "fusion-paper", _FUSION_DATASETS, metric="sizes"),
    "fusion-table5": Experiment(
        "The number of passages, K",
        "fusion-paper",
        _FUSION_DATASETS,
        (
            Variant("K = 0", (96.06, 91.63, 69.05, 81.60), FUSION | {"k": 0}),
            Variant("K = 1", (95.71, 91.67, 69.45, 83.31), FUSION | {"k": 1}),
            Variant("K = 2", (95.78, 91.58, 68.25, 83.18), FUSION | {"k": 2}),
            Variant("K = 3", _FUSION_F1, FUSION),
            SEARCH_CONTROL,
        ),
    ),
    "fusion-figure6": Experiment(
        "The fusion factor, p",
        "fusion-paper",
        _FUSION_DATASETS,
        (
            *(Variant(f"p = {tenths / 10}", options=FUSION | {"p": tenths / 10}) for tenths in range(3, 10)),
            SEARCH_CONTROL,
        ),
        has_plot=True,
    ),
    "few-labels": Experiment(
        "Where knowledge pays: few labels and a graph of the field (in neither paper)",
        "kgner-paper",
        ("youku:100", "medical:100"),
        (
            Variant("BERT", options=BERT),
            Variant("KGNER", options=KGNER | {"graph": DOMAIN_GRAPH}),
            Variant(GRAPH_CONTROL.name, options=KGNER | {"graph": SHUFFLED_PREFIX + DOMAIN_GRAPH}),
        ),
    ),
}


def list_replaceable_names() -> list[str]:
    """Return the data sets, graphs and searches that `--use` can replace with a user's copy."""
    names = {*DEFAULT_SUBSTITUTES, *DOMAIN_GRAPHS.values()}
    for experiment in EXPERIMENTS.values():
        names |= {dataset.partition(":")[0] for dataset in experiment.datasets}
        all_options = (variant.options or {} for variant in experiment.variants)
        names |= {options["graph"].removeprefix(SHUFFLED_PREFIX) for options in all_options if "graph" in options}
    return sorted(names - {DOMAIN_GRAPH})
