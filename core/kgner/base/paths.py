"""The locations of kgner's data and bundled files."""

import os
from pathlib import Path

import platformdirs


def get_home_directory() -> Path:
    """Return the directory for downloads, indexes and runs: `KGNER_HOME`, or the user's data directory."""
    return Path(os.environ.get("KGNER_HOME") or platformdirs.user_data_dir("kgner")).expanduser()


def get_bundled_directory(name: str) -> Path:
    """Return the directory `checkpoints` or `examples`: inside the package in a wheel, or at a checkout's root."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name


def format_explicit_path(path: Path) -> str:
    """Format `path` so that it cannot be mistaken for a built-in name: `Path("news")` becomes `./news`."""
    return f".{os.sep}{path}" if len(path.parts) == 1 and not path.is_absolute() else str(path)
