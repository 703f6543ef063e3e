"""Runs an experiment, and writes its table and plot with the paper's scores beside kgner's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev

from kgner.analysis.cells import RunResult
from kgner.base.errors import InputError
from kgner.base.files import write_atomically
from kgner.data import load_data
from kgner.draw.tables import format_markdown_table
from kgner.reproduce.experiments import EXPERIMENTS, PAPER_SCORES_BY_LENGTH, PAPER_SPLIT_SIZES, Experiment, Variant
from kgner.reproduce.runs import ExperimentRunner
from kgner.text.palette import assign_colours

NOT_RUN = "not run"
type ByCell[T] = dict[tuple[str, str], list[T]]  # by variant name and data set, one item for each seed or round


def run_experiment(name: str, runner: ExperimentRunner) -> Path:
    """Run the experiment `name`, and return the path of its Markdown table. A plot has the suffix .png instead.

    Raises:
        InputError: `name`, or one of `runner.selected_names`, is unknown.
    """
    if name not in EXPERIMENTS:
        raise InputError(f'there is no experiment "{name}". Choose from: {", ".join(EXPERIMENTS)}.')
    experiment = EXPERIMENTS[name]
    valid_names = [*experiment.datasets, *(variant.name for variant in experiment.variants if variant.options)]
    if unknown := sorted(set(runner.selected_names) - set(valid_names)):
        raise InputError(f'{name} has no data set or row "{unknown[0]}". Choose from: {"; ".join(valid_names)}.')
    if not runner.should_train:
        experiment = _filter_experiment(experiment, runner.selected_names)

    results: ByCell[RunResult] = {}
    values: ByCell[float] = {}
    for dataset in experiment.datasets:
        seconds = runner.measure_seconds(experiment, dataset) if experiment.metric == "seconds" else None
        for variant in experiment.variants:
            cell = variant.name, dataset
            if seconds is None:
                results[cell] = runner.collect_results(experiment, variant, dataset)
                values[cell] = [result["f1"] for result in results[cell]]
            else:
                values[cell] = seconds.get(variant.name, [])

    match experiment.metric:
        case "sizes":
            rows = _build_size_rows(experiment, runner)
        case "lengths":
            rows = _build_length_rows(experiment, results)
        case _:
            rows = _build_score_rows(experiment, values)
    path, notes = runner.output_directory / f"{name}.md", _format_notes(experiment, runner, results)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(f"## {name}: {experiment.title}\n\n{format_markdown_table(rows)}\n{notes}\n", "utf-8")
    if experiment.has_plot:
        _save_plot(experiment, values, path.with_suffix(".png"))
    return path


def _filter_experiment(experiment: Experiment, names: Sequence[str]) -> Experiment:
    """Keep the data sets in `names`, or all if it has none; and likewise the variants."""
    datasets = experiment.datasets
    columns = [index for index, dataset in enumerate(datasets) if dataset in names] or range(len(datasets))
    variants = [variant for variant in experiment.variants if variant.name in names] or experiment.variants
    return replace(
        experiment,
        datasets=tuple(datasets[column] for column in columns),
        variants=tuple(
            replace(variant, paper_scores=tuple(_get_paper_score(variant, column) for column in columns))
            for variant in variants
        ),
    )


def _format_mean(values: Sequence[float]) -> str:
    if len(values) < 2:
        return f"{values[0]:.2f}" if values else NOT_RUN
    return f"{mean(values):.2f} ± {stdev(values):.2f} (n={len(values)})"


def _get_paper_score(variant: Variant, column: int) -> float | None:
    return variant.paper_scores[column] if column < len(variant.paper_scores) else None


def _build_score_rows(experiment: Experiment, values: ByCell[float]) -> Iterator[list[str]]:
    yield ["", *(f"{dataset}{suffix}" for dataset in experiment.datasets for suffix in ("", ", paper"))]
    for variant in experiment.variants:
        row = [variant.name]
        for column, dataset in enumerate(experiment.datasets):
            row.append(_format_mean(values[variant.name, dataset]) if variant.options else "quoted")
            row.append(f"{score:.2f}" if (score := _get_paper_score(variant, column)) else "–")
        yield row


def _build_length_rows(experiment: Experiment, results: ByCell[RunResult]) -> Iterator[list[str]]:
    names = [variant.name for variant in experiment.variants]
    yield ["data", "length from", "sentences", "% with a fact", *names, "paper, OntoNotes: %, KGNER, BERT"]
    for dataset in experiment.datasets:
        for min_length, paper_values in PAPER_SCORES_BY_LENGTH.items():
            bins_by_variant = [
                [length_bin for run in results[name, dataset] if (length_bin := run["lengths"].get(str(min_length)))]
                for name in names
            ]
            counts = ["–", "–"]
            if first_bin := next(iter(bins_by_variant[0]), None):
                counts = [str(first_bin["sentences"]), f"{100 * first_bin['matched'] / first_bin['sentences']:.1f}"]
            scores = (_format_mean([length_bin["f1"] for length_bin in bins]) for bins in bins_by_variant)
            yield [dataset, str(min_length), *counts, *scores, ", ".join(map(str, paper_values))]


def _build_size_rows(experiment: Experiment, runner: ExperimentRunner) -> Iterator[list[str]]:
    yield ["train, dev, test", "sentences", "sentences, paper", "characters", "entities"]
    for dataset in experiment.datasets:
        splits = [load_data(spec).docs for spec in runner.resolve_splits(dataset) or ()]
        sentences, characters, entities = (
            ", ".join(str(sum(map(get_size, docs))) for docs in splits) or NOT_RUN
            for get_size in (lambda doc: 1, lambda doc: len(doc.text), lambda doc: len(doc.entities))
        )
        yield [dataset, sentences, PAPER_SPLIT_SIZES[experiment.preset][dataset], characters, entities]


def _format_notes(experiment: Experiment, runner: ExperimentRunner, results: ByCell[RunResult]) -> str:
    notes = []
    if experiment.metric == "seconds":
        notes.append("Timed just now, in fp32, with untrained weights; `--seeds` gives the number of rounds.")
    elif experiment.variants:
        overrides = "".join(f", {name}={value}" for name, value in runner.overrides.items())
        notes.append(f"Test split, recipe `{runner.recipe}`{overrides}. A figure without ± is from one seed.")
    for dataset in experiment.datasets:
        if not runner.resolve_splits(dataset):
            notes.append(f"{dataset} is not public: give a copy with `--use {dataset}=DIRECTORY`.")
    if any("shipped" in result for cell in results.values() for result in cell):
        notes.append("Runs that were not made here are those shipped with kgner.")
    option_values = " ".join(
        str(value) for variant in experiment.variants for value in (variant.options or {}).values()
    )
    for name, substitute in experiment.substitutes.items():
        if name in option_values:
            notes.append(f"`{runner.replacements.get(name, substitute)}` is used for the paper's `{name}`.")
    return " ".join(notes)


def _save_plot(experiment: Experiment, values: ByCell[float], path: Path) -> None:
    from matplotlib.figure import Figure

    datasets, variants = experiment.datasets, experiment.variants
    run_colour, paper_colour = assign_colours(["ORG", "PER"]).values()
    figure = Figure(figsize=(3 * len(datasets) + 2.5, 0.4 * len(variants) + 1.6), layout="constrained")
    figure.suptitle(experiment.title)
    panels, legend_handles = figure.subplots(1, len(datasets), sharey=True, squeeze=False)[0], {}
    for column, (dataset, axes) in enumerate(zip(datasets, panels, strict=True)):
        run_points = [(x, y) for y, variant in enumerate(variants) for x in values[variant.name, dataset]]
        paper_points = [(x, y) for y, variant in enumerate(variants) if (x := _get_paper_score(variant, column))]
        series = (("ours, each run", run_points, "o", run_colour), ("paper", paper_points, "D", paper_colour))
        for label, points, marker, colour in series:
            if points:
                legend_handles[label] = axes.scatter(*zip(*points, strict=True), marker=marker, color=colour, alpha=0.8)
        axes.set(title=dataset if run_points else f"{dataset} ({NOT_RUN})", xlabel="F1")
        if experiment.metric == "seconds":
            axes.set(xlabel="seconds", xlim=(0, 1.1 * max((x for x, _ in run_points), default=1)))
        axes.grid(alpha=0.25)
    panels[0].set_yticks(range(len(variants)), [variant.name for variant in variants])
    panels[0].set_ylim(len(variants) - 0.5, -0.5)
    figure.legend(legend_handles.values(), legend_handles.keys(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=150)
