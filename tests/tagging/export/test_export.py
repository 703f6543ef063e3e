import json
import subprocess
import sys

import pytest

import kgner
from helpers import DOCS
from kgner.cli import main

pytest.importorskip("onnxruntime")

TEXTS = [
    *(doc.text for doc in DOCS[::5]),
    "",
    "杭",
    "𠮷 李明在\u200b杭州\n王芳去ＡＩ😀華為[SEP]",
    "老妇人在成都的腾讯" * 30,
]
# Runs the example where only its own requirements can be imported.
RUN_ISOLATED = """
import runpy, sys
from importlib.metadata import packages_distributions
requirements = set(open("requirements.txt").read().split())
for module, packages in packages_distributions().items():
    if module not in {"kgner", *sys.modules} and not requirements & {name.replace("_", "-") for name in packages}:
        sys.modules[module] = None
runpy.run_path("example.py", run_name="__main__")
assert sys.modules["torch"] is None and sys.modules["kgner"].__doc__ is None
"""


def run_export(model, export_format, target, *options):
    return main(["export", "--model", str(model), "--to", export_format, str(target), *options])


@pytest.mark.parametrize("arch", ["kgner", "open"])
@pytest.mark.slow
def test_the_onnx_example_matches_kgner_without_torch(tiny, tmp_path, arch):
    (tmp_path / "own.tsv").write_text("李明\t类别\t人名\n腾讯\t是\t非实体\n的\t是\t虚词\n", encoding="utf-8")
    settings = {"graph": f"default+{tmp_path / 'own.tsv'}"} | ({"labels": "P=人名,L=地名"} if arch == "open" else {})
    arguments = [f"--{name}={value}" for name, value in settings.items()]
    if arch == "open":  # terms.csv counts as a large list, of which only 老妇人在 passes the filter
        (tmp_path / "terms.csv").write_text("word,type\n杭,L\n成都,P\n妇人,P\n老妇人在,L\n", encoding="utf-8")
        settings |= {"graph": f"{settings['graph']}+{tmp_path / 'terms.csv'}", "filter_min_terms": 4, "trust": 20}
        arguments += [f"--graph={settings['graph']}", "--set=filter_min_terms=4", "--set=trust=20"]
    assert run_export(tiny[arch], "onnx", tmp_path / "out", *arguments) == 0
    process = subprocess.run(
        [sys.executable, "-c", RUN_ISOLATED, *TEXTS], cwd=tmp_path / "out", stdout=subprocess.PIPE, check=True
    )
    expected_docs = kgner.load(tiny[arch], precision="fp32", **settings).tag_many(TEXTS)
    actual_spans = [
        [(span["start"], span["end"], span["label"]) for span in json.loads(line)["entities"]]
        for line in process.stdout.splitlines()
    ]
    assert actual_spans == [[(span.start, span.end, span.label) for span in doc.entities] for doc in expected_docs]
    assert any(actual_spans)
    assert b"network.py" not in (tmp_path / "out" / "model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("arch", "export_format", "options", "message"),
    [
        ("fusion", "onnx", [], "needs its search"),
        ("kgner", "onnx", ["--graph=wikidata"], "live source"),
        ("bert", "onnx", ["--public"], "applies only to --to hub"),
        ("dictionary", "onnx", [], "not a kgner checkpoint"),
    ],
)
def test_a_refused_export_writes_nothing(tiny, tmp_path, capsys, arch, export_format, options, message):
    assert run_export(tiny.get(arch, arch), export_format, tmp_path / "out", *options) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_non_empty_directory_is_not_modified(tiny, tmp_path, capsys):
    (tmp_path / "README.md").write_text("mine")
    assert run_export(tiny["bert"], "onnx", tmp_path) == 1
    assert (tmp_path / "README.md").read_text() == "mine"
