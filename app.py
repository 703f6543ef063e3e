"""Starts the app from a checkout, as a Hugging Face Space does."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[:0] = [str(Path(__file__).resolve().parent / root) for root in ("core", "demo")]
    from kgner.cli import main
    from kgner_demo.server import serve

    raise SystemExit(main(["serve", *sys.argv[1:]], serve=serve))
