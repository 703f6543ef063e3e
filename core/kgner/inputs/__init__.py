"""Stage one of inference: the model input for each window of a text, and its collation into tensors."""
