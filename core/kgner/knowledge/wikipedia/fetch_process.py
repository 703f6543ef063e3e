"""`python -m kgner.knowledge.wikipedia.fetch_process NAME PARENT_PID` fetches a snapshot for another process.

Each line of standard output is a JSON object with `state`, and with `fraction` or `error`.
"""

import json
import os
import sys
import threading
from contextlib import suppress

import psutil

from kgner.base.errors import KgnerError
from kgner.base.messages import serialize_message
from kgner.knowledge.wikipedia.loading import open_wikipedia_index
from kgner.knowledge.wikipedia.snapshots import DownloadFailedError


def main(name: str, parent_pid: str) -> None:
    threading.Thread(target=_exit_with_process, args=[int(parent_pid)], daemon=True).start()
    try:
        open_wikipedia_index(name, lambda stage, fraction: _print_status(state=stage, fraction=fraction))
    except KgnerError as error:
        state = "offline" if isinstance(error, DownloadFailedError) else "failed"
        _print_status(state=state, error=serialize_message(str(error)))


def _print_status(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def _exit_with_process(pid: int) -> None:
    """Exit even if the parent was killed. Partial downloads are kept, and the next build deletes a partial index."""
    with suppress(psutil.NoSuchProcess):
        psutil.Process(pid).wait()
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
