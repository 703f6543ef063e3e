"""Documents, spans and evidence; normalization and windows; labels and the scorer."""
