"""Scores, errors and comparisons, as functions of gold and predicted documents."""
