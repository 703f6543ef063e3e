import ast
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import ROOT
from kgner import InputError
from kgner_demo import space
from kgner_demo.access import PUBLIC_LIMITS
from kgner_demo.backport import backport_source
from kgner_demo.model_registry import ModelRegistry

# Imports every page, and tags through the API's code, with nothing but the Space's files on the path.
SPACE_SCRIPT = f"""
import sys
import kgner_demo.pages, kgner_demo.api.routes, kgner_demo.server
from kgner_demo.api.schemas import TagRequest
from kgner_demo.api.tagging import tag_texts
from {ModelRegistry.__module__} import {ModelRegistry.__name__} as Registry

(result,) = tag_texts(Registry([sys.argv[1]]), TagRequest(texts=["李明在杭州"], model=sys.argv[1]))
print(kgner_demo.__file__, *(entity["text"] for entity in result["entities"]), sep="|")
"""


def test_backport_converts_new_syntax_or_rejects_it():
    source = '"""Doc."""\nclass A:\n    def copy(self) -> A: ...\ntry: pass\nexcept KeyError, OSError: pass\n'
    converted_source = backport_source(source)
    assert converted_source.startswith('"""Doc."""\nfrom __future__ import annotations\n')
    assert "except (KeyError, OSError):" in converted_source
    with pytest.raises(SyntaxError):
        backport_source('t"{1}"')


def test_cpu_space_has_unchanged_source_and_bundled_checkpoints(tmp_path):
    space.write(tmp_path)
    requirements = (tmp_path / "requirements.txt").read_text().splitlines()
    assert "pydantic" in requirements and any(line.startswith("torch>=") for line in requirements)
    assert not any("extra" in line or line.startswith("pytest") for line in requirements)
    assert 'python_version: "3.14"' in (tmp_path / "README.md").read_text(encoding="utf-8")
    assert (tmp_path / "kgner_demo/server.py").read_bytes() == (ROOT / "demo/kgner_demo/server.py").read_bytes()
    assert (tmp_path / "kgner/checkpoints/general-kgner/model.safetensors").is_file()


@pytest.mark.slow
def test_zero_gpu_space_is_python_3_12_and_tags(tmp_path, tiny, taggers):
    space.write(tmp_path, zero_gpu=True)
    assert "torch==2.13.0" in (tmp_path / "requirements.txt").read_text().splitlines()
    assert 'python_version: "3.12.12"' in (tmp_path / "README.md").read_text(encoding="utf-8")
    for path in tmp_path.rglob("*.py"):
        ast.parse(path.read_bytes(), path, feature_version=(3, 12))
    command, environment = [sys.executable, "-c", SPACE_SCRIPT, tiny["kgner"]], os.environ | {"PYTHONPATH": ""}
    output = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8", env=environment)
    module_path, *entity_texts = output.strip().split("|")
    assert Path(module_path).is_relative_to(tmp_path.resolve())
    assert entity_texts == [span.text for span in taggers["kgner"].tag("李明在杭州").entities] != []


@pytest.mark.parametrize(
    ("hardware", "zero_gpu", "expected_calls"),
    [
        ("cpu-basic", False, [False]),
        ("cpu-basic", True, ["zero-a10g", True]),
        ("zero-a10g", True, [True]),
        ("zero-a10g", False, [True]),
    ],
)
def test_upload_sets_hardware_and_sends_matching_files(monkeypatch, hardware, zero_gpu, expected_calls):
    calls = []
    hub = SimpleNamespace(
        create_repo=lambda name, **_: SimpleNamespace(repo_id=name),
        get_space_runtime=lambda _: SimpleNamespace(requested_hardware=hardware, hardware=None),
        request_space_hardware=lambda _, new_hardware: calls.append(new_hardware),
        upload_folder=lambda folder_path, **_: calls.append(
            "3.12" in Path(folder_path, "README.md").read_text("utf-8")
        ),
    )
    monkeypatch.setattr("huggingface_hub.HfApi", lambda: hub)
    monkeypatch.setattr(space, "backport_directory", lambda directory: None)
    space.upload("me/kgner", zero_gpu)
    assert calls == expected_calls


def test_public_registry_rejects_paths_and_oversized_text(tiny):
    registry = ModelRegistry([str(tiny["bert"])], public=True)
    assert registry.get_sources("graph") == registry.get_sources("search") == {"default": "default"}
    with pytest.raises(InputError, match="there is no model"):
        registry.get_tagger(str(tiny["bert"]))
    with pytest.raises(InputError, match="there is no graph"):
        registry.get_tagger("general-kgner", str(tiny["bert"].parent / "graph.tsv"))
    with pytest.raises(InputError, match="past the limit of 20,000"):
        registry.limits.validate_text("山" * (PUBLIC_LIMITS.text_characters + 1))


@pytest.mark.slow
def test_wheel_contains_checkpoints_examples_and_static_files(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
    assert {name.partition("/")[0] for name in names if ".dist-info" not in name} == {"kgner", "kgner_demo"}
    assert names >= {
        "kgner/checkpoints/general-kgner/model.safetensors",
        "kgner/examples/facts.tsv",
        "kgner/data/catalog.toml",
        "kgner_demo/static/tree.js",
    }
