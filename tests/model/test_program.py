"""The recorded int8 encoder, and its cache."""

import os
import shutil
import subprocess
import sys

import pytest
import torch

import kgner
from helpers import DOCS
from kgner.model import loading
from kgner.model.checkpoint import Checkpoint
from kgner.model.cpu.features import has_int8
from kgner.model.cpu.program import TracedEncoder

pytestmark = pytest.mark.skipif(not has_int8(), reason="needs int8")
TEXTS = [doc.text for doc in DOCS]


@pytest.fixture
def programs(tmp_path, monkeypatch):
    monkeypatch.setenv("KGNER_HOME", str(tmp_path))
    return tmp_path / "programs"


def test_it_computes_what_transformers_does_in_int8(tiny):
    checkpoint = Checkpoint.open(tiny["bert"])
    traced, eager = (
        loading.load_model(checkpoint, "cpu", None),
        loading._load_eager_model(checkpoint, torch.device("cpu"), torch.int8),
    )
    assert isinstance(traced.encoder, TracedEncoder)
    texts = ["好", "李明在杭州的华为" * 9, "我在杭州", "你在北京"]
    with torch.inference_mode():
        for actual, expected in zip(*(model.encode_texts(texts).values() for model in (traced, eager)), strict=True):
            assert torch.allclose(actual, expected, atol=1e-5)


@pytest.mark.slow
def test_a_second_start_does_without_transformers(tiny, programs):
    kgner.load(tiny["bert"], device="cpu")
    script = "import sys, kgner; doc = kgner.load(sys.argv[1], device='cpu').tag('我在杭州')\n"
    script += "sys.exit('transformers' in sys.modules or len(doc.entities) != 1)"
    assert subprocess.run([sys.executable, "-c", script, tiny["bert"]], env=os.environ).returncode == 0


def test_other_weights_or_a_damaged_file_are_never_read_from_the_cache(tiny, programs, tmp_path):
    directory = shutil.copytree(tiny["bert"], tmp_path / "model")
    kgner.load(directory, device="cpu")
    (products,) = programs.glob("*/products.safetensors")
    products.write_bytes(products.read_bytes()[:-500] + bytes(500))
    assert kgner.load(directory, device="cpu").tag_many(TEXTS) == DOCS
    shutil.copytree(tiny["kgner"], directory, dirs_exist_ok=True)
    assert kgner.load(directory, device="cpu").tag_many(TEXTS) == DOCS
    assert len(list(programs.glob("*/"))) == 2


def test_the_cache_is_bounded_and_is_not_needed(tiny, programs, monkeypatch):
    monkeypatch.setattr(loading, "MAX_CACHED_PROGRAMS", 2)
    for name in ("bert", "kgner", "open"):
        kgner.load(tiny[name], device="cpu")
    assert len(list(programs.glob("*/"))) == 2
    shutil.rmtree(programs)
    programs.touch()
    assert kgner.load(tiny["bert"], device="cpu").tag_many(TEXTS) == DOCS
