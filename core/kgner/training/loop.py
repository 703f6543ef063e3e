"""The training loop, for every architecture."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from tqdm import tqdm

from kgner.model.checkpoint import Checkpoint, TrainingStep, save_checkpoint, update_last_step
from kgner.model.ner_model import NerModel
from kgner.text.scoring import ScoreReport
from kgner.training.card import write_model_card
from kgner.training.distributed import WorkerGroup
from kgner.training.examples import Example, build_batches
from kgner.training.loss import compute_batch_loss
from kgner.training.progress import STOP_FILE, TrainingProgress
from kgner.training.settings import TrainingSettings
from kgner.training.state import STATE_FILE, TrainerState, load_state, save_state

SAVE_INTERVAL_SECONDS = 60.0
LOSS_CURVE_POINTS = 150
ExampleProvider = Callable[[random.Random, int], Sequence[Example]]  # takes the epoch's index, from 0


@dataclass
class TrainingLoop:
    model: NerModel
    settings: TrainingSettings
    dtype: torch.dtype
    get_examples: ExampleProvider
    evaluate: Callable[[], ScoreReport]
    workers: WorkerGroup
    previous_steps: Sequence[TrainingStep] = ()  # the records of the initial checkpoint
    last_scored_epoch: int = 0  # if not 0, later epochs are not evaluated, and the last epoch is saved

    def run(self, output_directory: Path, record: TrainingStep, progress: bool) -> None:
        """Train or resume, and keep the weights with the best dev F1 in `output_directory`, with `record`."""
        optimizer = self._create_optimizer()
        state = load_state(output_directory, self.model, optimizer, record["fingerprint"])
        with self.workers.open_output_directory(output_directory) as directory:
            self._run_epochs(directory, record, optimizer, state, progress and self.workers.is_main)
            if self.workers.is_main:
                self._finalize_checkpoint(directory, record, state)

    def _run_epochs(
        self,
        directory: Path,
        record: TrainingStep,
        optimizer: torch.optim.Optimizer,
        state: TrainerState,
        progress: bool,
    ) -> None:
        settings, epochs = self.settings, self.settings.epochs
        clock = save_time = report_time = time.monotonic()
        bar = mean_loss = None
        while state.epoch < epochs:
            rng = random.Random(f"{settings.seed}/{state.epoch}")
            batches = build_batches(self.get_examples(rng, state.epoch), settings.batch_size, rng)
            if bar is None:
                bar = tqdm(
                    total=float(epochs),
                    initial=state.epoch + state.batch / len(batches),
                    disable=not progress,
                    mininterval=1,
                    smoothing=0.02,
                    bar_format="epoch {n:.2f}/{total:.0f} |{bar}| {elapsed} elapsed, {remaining} left{postfix}",
                )
            self.model.train()
            for batch in batches[state.batch :]:
                fraction = (state.epoch + (state.batch + 0.5) / len(batches)) / epochs
                torch.manual_seed(random.Random(f"{settings.seed}/{state.epoch}/{state.batch}").getrandbits(63))
                loss = self._run_step(batch, optimizer, fraction)
                state.batch += 1
                mean_loss = loss if mean_loss is None else 0.9 * mean_loss + 0.1 * loss
                bar.set_postfix_str(f"loss {mean_loss:.4f}, {_format_last_score(state)}".rstrip(", "), refresh=False)
                bar.update(min(1 / len(batches), bar.total - bar.n))
                state.seconds, clock = state.seconds + time.monotonic() - clock, time.monotonic()
                if int(fraction * LOSS_CURVE_POINTS) >= len(state.loss):
                    state.loss.append((round(fraction * epochs, 3), round(mean_loss, 5)))
                should_stop = self.workers.reduce_sum(float((directory / STOP_FILE).exists())) > 0
                if should_stop or clock - report_time > 1:
                    seconds_left = state.seconds * (1 - fraction) / fraction
                    TrainingProgress(epochs, fraction * epochs, seconds_left, state.loss, state.dev_f1).write(directory)
                    report_time = clock
                if should_stop or clock - save_time > SAVE_INTERVAL_SECONDS:
                    save_state(directory, self.model, optimizer, state)
                    save_time = clock
                if should_stop:
                    raise KeyboardInterrupt
            save_state(directory, self.model, optimizer, state)  # a checkpoint without a state counts as finished
            state.epoch, state.batch = state.epoch + 1, 0
            self._evaluate_and_save(directory, record | {"best_epoch": state.epoch}, state)
            state.seconds, clock = state.seconds + time.monotonic() - clock, time.monotonic()
            if settings.average and state.epoch > 1:
                for name, tensor in self.model.get_trained_weights().items():
                    state.weight_sums[name] = tensor.cpu() + state.weight_sums.get(name, 0)
            save_state(directory, self.model, optimizer, state)
        if bar is not None:
            bar.set_postfix_str(_format_last_score(state))
            bar.close()

    def _finalize_checkpoint(self, directory: Path, record: TrainingStep, state: TrainerState) -> None:
        epochs = self.settings.epochs
        final_fields: TrainingStep = {"dev_f1_by_epoch": list(state.dev_f1), "seconds": round(state.seconds)}
        if self.settings.average and epochs > 2 and not self.last_scored_epoch:
            mean_weights = {name: total / (epochs - 1) for name, total in state.weight_sums.items()}
            self.model.load_state_dict(mean_weights, strict=False)
            self._evaluate_and_save(directory, record | {"best_epoch": "average"}, state)
            final_fields["dev_f1_averaged"] = state.dev_f1.pop()
        TrainingProgress(epochs, epochs, 0, state.loss, state.dev_f1).write(directory)
        update_last_step(directory, final_fields)
        write_model_card(Checkpoint.open(directory))
        (directory / STATE_FILE).unlink()

    def _evaluate_and_save(self, directory: Path, record: TrainingStep, state: TrainerState) -> None:
        self.model.eval()
        best_f1 = max(state.dev_f1, default=0)
        if not self.last_scored_epoch or state.epoch <= self.last_scored_epoch:
            with self._autocast():
                state.dev = self.evaluate().to_dict()
            state.dev_f1.append(state.dev["f1"])
        if self.last_scored_epoch or state.dev["f1"] >= best_f1:
            step = record | {"dev": state.dev, "dev_f1_by_epoch": state.dev_f1[: state.epoch]}
            save_checkpoint(
                directory, self.model.config, self.model.get_trained_weights(), [*self.previous_steps, step]
            )

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def _create_optimizer(self) -> torch.optim.Optimizer:
        settings = self.settings
        rates = {"encoder": settings.lr, "fusion": settings.fusion_lr, "named": settings.named_lr}
        rates |= {"marks": settings.marks_lr, "head_marks": settings.marks_lr}
        groups: dict[float, list[torch.Tensor]] = {}
        for name, parameter in self.model.named_parameters():
            if parameter.requires_grad:
                groups.setdefault(rates.get(name.partition(".")[0], settings.head_lr), []).append(parameter)
        return torch.optim.AdamW(
            [{"params": group, "peak_lr": rate} for rate, group in groups.items()],
            weight_decay=settings.weight_decay,
            fused=True,
        )

    def _run_step(self, batch: Sequence[Example], optimizer: torch.optim.Optimizer, fraction: float) -> float:
        """Return the loss per character. `fraction` of the run is done, which sets the learning rates."""
        warmup = self.settings.warmup
        lr_scale = fraction / warmup if fraction < warmup else (1 - fraction) / (1 - warmup)
        for group in optimizer.param_groups:
            group["lr"] = group["peak_lr"] * lr_scale
        loss = torch.zeros((), device=self.model.device)
        if shard := batch[self.workers.rank :: self.workers.world_size]:
            with self._autocast():
                loss = compute_batch_loss(self.model, shard) / sum(len(example.tags) for example in batch)
            loss.backward()
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        self.workers.reduce_gradients(parameters)
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return self.workers.reduce_sum(loss.detach()).item()


def _format_last_score(state: TrainerState) -> str:
    return f"dev F1 {state.dev_f1[-1]:.2f} at epoch {len(state.dev_f1)}" if state.dev_f1 else ""
