"""Utilities for every layer: errors, files, paths, SQLite and escaped HTML."""
