"""Conventions that hold across the repository."""

import re
from collections import Counter

from helpers import ROOT


def test_no_two_classes_share_a_name():
    directories = ("core", "demo", "benchmarks", "recipes", "tests")
    sources = (path.read_text("utf-8") for name in directories for path in (ROOT / name).rglob("*.py"))
    counts = Counter(name for source in sources for name in re.findall(r"(?m)^ *class (\w+)[(\[:]", source))
    assert [name for name, count in counts.items() if count > 1] == []
