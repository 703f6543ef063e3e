"""Stage two of inference: the model, the backends that run it, and the checkpoints that store it."""
