"""The model card of a trained checkpoint, and the summaries that it shares with the command line."""

from pathlib import Path
from typing import Any

from kgner.data.catalog import load_catalog
from kgner.model.checkpoint import CARD_FILE, Checkpoint
from kgner.model.dev_score import DevScore
from kgner.training.settings import DEFAULT_SETTINGS


def get_changed_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    """Return the settings of the checkpoint's last training step that differ from their defaults."""
    settings = checkpoint.config.to_settings() | checkpoint.last_step["settings"]
    return {name: value for name, value in settings.items() if value != DEFAULT_SETTINGS.get(name, value)}


def write_model_card(checkpoint: Checkpoint) -> None:
    """Write the data, dev score and command of the checkpoint's last training step into its directory."""
    config, step = checkpoint.config, checkpoint.last_step
    dataset = load_catalog().get(step["data"].partition(":")[0])
    rows = {
        "Labels": ", ".join(config.labels),
        "Backbone": config.backbone,
        "Data": f"{step['data']}, {step['sentences']:,} sentences",
        **({"Credit": dataset.credit, "Terms": dataset.terms} if dataset else {}),
        "Dev data": step["dev_data"],
        "Result": describe_dev_score(checkpoint),
        "Training": f"{step['seconds'] / 60:.0f} min; {step['hardware']}",
    }
    table = "".join(f"| {name} | {value} |\n" for name, value in rows.items())
    command = f"```console\n$ kgner train {' '.join(_list_arguments(checkpoint))} --out DIR\n```\n"
    card = f"# A kgner checkpoint\n\n| | |\n|---|---|\n{table}\n{command}"
    (checkpoint.directory / CARD_FILE).write_text(card, encoding="utf-8")


def _list_arguments(checkpoint: Checkpoint) -> list[str]:
    config, step = checkpoint.config, checkpoint.last_step
    settings = config.to_settings() | step["settings"]
    if kind := config.knowledge_kind:
        settings[kind] = "+".join(Path(part).name for part in settings[kind].split("+"))
    arguments = [f"--{name} {settings.pop(name)}" for name in ("arch", *filter(None, [kind]), "epochs", "seed")]
    arguments.append(f"--from {step['start'] or 'none'}")
    if config.head != "plain":
        arguments.append(f"--labels {','.join(map('='.join, config.label_descriptions.items()))}")
    arguments.append(f"--train {step['data']}")
    if " " not in step["dev_data"]:
        arguments.append(f"--dev {step['dev_data']}")
    changed_names = {*get_changed_settings(checkpoint), *(["listen"] if kind else [])}
    return arguments + [f"--set {name}={value}" for name, value in settings.items() if name in changed_names]


def describe_dev_score(checkpoint: Checkpoint) -> str:
    """Return a summary of which weights `checkpoint` holds, and of which weights its dev F1 was measured on."""
    score = DevScore.from_step(checkpoint.last_step)
    result = f"dev F1 {score.f1:.2f}" + ("" if checkpoint.config.helper == "none" else " without the fallback model")
    if score.saved_epoch is None:
        return f"Averaged weights; {result}."
    if score.is_of_saved_weights:
        return f"Best epoch: {score.saved_epoch}; {result}."
    return (
        f"Saved the last epoch, {score.saved_epoch}, which was not scored. Epoch {score.scored_epoch} had {result}; "
        "the few held-out sentences then joined the training data."
    )


def describe_cascade(threshold: float, agreement_f1: float, refined_fraction: float, speedup: float) -> str:
    """Return a summary of a distilled cascade at the uncertainty `threshold`, which is 0 if none was accurate."""
    if not threshold:
        return "The draft model differs too much from the full model, so doubt=0 disables it. Distil on more texts."
    return (
        f"With doubt={threshold}, the full model refines {refined_fraction:.0%} of the held-out tokens, and the "
        f"cascade agrees with it at F1 {agreement_f1:.1f}. Expect about {speedup:.1f} times its speed."
    )
