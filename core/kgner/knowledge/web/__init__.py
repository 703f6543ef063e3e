"""Live sources. None is contacted until the operator enables it."""

import os

ENGINES = ("wikipedia", "searxng", "brave", "bocha")
LIVE_GRAPHS = ("wikidata",)


def get_enabled_services() -> list[str]:
    """Return the services listed in `KGNER_WEB`, which the app may offer and a checkpoint may name."""
    enabled_names = os.environ.get("KGNER_WEB", "").lower().replace(",", " ").split()
    return [name for name in (*ENGINES, *LIVE_GRAPHS) if name in enabled_names]
