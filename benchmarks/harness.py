"""Shared by the benchmarks: a description of the CPU, sample texts, timers, and the app in a browser."""

import os
import platform
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from kgner.base.files import read_text
from kgner.data.catalog import get_catalog_entry


def describe_machine() -> str:
    import torch

    cpu_info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = next(iter(re.findall(r"model name\s*: (.*)", cpu_info)), platform.processor())
    return f"{name}, {os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}"


def load_news_sentences() -> list[str]:
    text = "".join(read_text(path) for path in get_catalog_entry("news").fetch())
    return list(dict.fromkeys(re.findall(r"[^。\n]{8,120}。", text)))


def time_call(function: Callable[..., object], *arguments: object) -> float:
    """Return the wall-clock seconds of `function(*arguments)`."""
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def get_span_tuples(record: dict[str, Any]) -> list[tuple[int, int, str]]:
    """Return the start, end and label of each entity in a JSON record."""
    return [(span["start"], span["end"], span["label"]) for span in record["entities"]]


def format_latencies(milliseconds: Sequence[float]) -> str:
    return (
        f"median {median(milliseconds):.0f} ms, p95 {quantiles(milliseconds, n=20)[-1]:.0f} ms (n={len(milliseconds)})"
    )


@contextmanager
def run_app() -> Iterator[tuple[str, int]]:
    """Run `kgner serve`, and yield its URL and process id."""
    command, environment = [sys.executable, "-m", "kgner", "serve"], os.environ | {"KGNER_FETCH_WIKIPEDIA": "0"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            assert server.stdout
            yield next(line.split()[-1] for line in server.stdout if "is running at" in line), server.pid
        finally:
            server.kill()


@contextmanager
def open_browser_page(url: str) -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(locale="en-GB")
        page.set_default_timeout(300_000)
        page.goto(url)
        yield page


def time_until_rendered(page: Any, action: str, expression: str) -> float:
    """Return the milliseconds from `action` until the frame after `expression` changes. Both are JavaScript."""
    return page.evaluate(
        f"""async () => {{
          const $ = (selector) => document.querySelector(selector);
          const waitForFrame = () => new Promise(requestAnimationFrame);
          const [initialValue, startTime] = [{expression}, performance.now()];
          {action};
          do await waitForFrame(); while (!({expression}) || ({expression}) === initialValue);
          await waitForFrame();
          return performance.now() - startTime;
        }}"""
    )
