"""Process entry point of the `kgner` command."""

import gc
import sys

from kgner.cli import main


def program() -> int:
    """Run the command in `sys.argv` and return its exit status."""
    # torch and transformers allocate about a million long-lived objects. Scanning them for cycles, during the
    # imports and again at exit, would take a third of the run time of a short command.
    gc.set_threshold(50_000)
    exit_status = main()
    if "triton" not in sys.modules:  # at exit, its extension module prints each frozen object as a leak
        gc.freeze()
    return exit_status


if __name__ == "__main__":
    raise SystemExit(program())
