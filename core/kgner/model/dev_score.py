"""The dev score in a checkpoint's training record, with the epoch that it was measured at."""

from typing import NamedTuple

from kgner.model.checkpoint import TrainingStep


class DevScore(NamedTuple):
    """Epochs count from 1, and both are None for averaged weights.

    They differ if the run stopped scoring early, to train on its held-out sentences too.
    """

    f1: float
    scored_epoch: int | None
    saved_epoch: int | None

    @classmethod
    def from_step(cls, step: TrainingStep) -> DevScore:
        """Read the record `step`, whose key `best_epoch` is the saved epoch or "average"."""
        f1, saved_epoch = step["dev"]["f1"], step["best_epoch"]
        if saved_epoch == "average":
            return cls(f1, None, None)
        return cls(f1, len(step.get("dev_f1_by_epoch", [])[:saved_epoch]) or saved_epoch, saved_epoch)

    @property
    def is_of_saved_weights(self) -> bool:
        return self.scored_epoch == self.saved_epoch
