import io
import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import kgner
from helpers import DOCS
from kgner import InputError, load_data
from kgner.analysis.cells import load_cell, load_shipped_cells
from kgner.base.files import stream_lines
from kgner.cli import main
from kgner.cli.resumable_output import open_resumable_output
from kgner.reproduce.experiments import EXPERIMENTS


@pytest.fixture
def run(capsys):
    def run_and_capture(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status
        return capsys.readouterr()

    return run_and_capture


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    code = "import sys, kgner.cli; kgner.cli.parse_arguments(['tag']); "
    code += "print({'torch', 'numpy', 'gradio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_tag_writes_a_record_for_each_line(run, tiny, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("我在杭州\r\n\r\n今天真热".encode("gbk"))))
    first, *rest = map(json.loads, run("tag", "--model", tiny["kgner"]).out.splitlines())
    score = pytest.approx(1, abs=0.3)
    assert first == {
        "text": "我在杭州",
        "entities": [{"start": 2, "end": 4, "label": "LOC", "text": "杭州", "score": score}],
    }
    assert rest == [{"text": "", "entities": []}, {"text": "今天真热", "entities": []}]


def test_tag_on_a_terminal_replaces_control_characters(run, tiny, tmp_path, monkeypatch):
    (tmp_path / "in").write_text("\x1b我在杭州", encoding="utf-8")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = run("tag", "--model", tiny["kgner"], "--explain", tmp_path / "in").out
    assert "\ufffd我在" in out
    assert "[LOC " in out
    assert "without" in out


def test_eval_scores_a_model_and_its_output_equally(run, tiny, data_file, tmp_path):
    (tmp_path / "in").write_text("\n".join(doc.text for doc in DOCS), encoding="utf-8")
    (tmp_path / "out").write_text(
        run("tag", "--model", tiny["bert"], "--explain", tmp_path / "in").out, encoding="utf-8"
    )
    direct = json.loads(run("eval", "--model", tiny["bert"], data_file, "--json").out)
    assert direct == json.loads(run("eval", "--predictions", tmp_path / "out", data_file, "--json").out)
    assert (direct["f1"], direct["gold"], sum(direct["errors"].values())) == (100, 73, 0)
    assert "100.00" in run("eval", "--predictions", data_file, data_file).out


def test_train_stores_its_options(run, tiny, data_file, tmp_path):
    arguments = ["--train", data_file, "--from", tiny["bert"], "--epochs", 1, "--seed", 3, "--set", "mask=false"]
    output = run("train", "--arch", "kgner", *arguments, "--out", tmp_path)
    stored = json.loads((tmp_path / "config.json").read_bytes())
    assert (stored["model"]["graph"], stored["model"]["mask"], stored["steps"][-1]["settings"]["seed"]) == (
        "default",
        False,
        3,
    )
    assert "dev F1" in output.out
    assert "left" in output.err


def test_convert_writes_json_lines(run, data_file):
    assert [json.loads(line) for line in run("convert", data_file, "--to", "jsonl").out.splitlines()] == [
        doc.to_dict() for doc in DOCS
    ]


@pytest.mark.slow
def test_data_lists_fetches_and_indexes(run, shared, data_file):
    assert "wiki-passages" in run("data", "list").out
    assert "CC BY-SA 3.0" in run("data", "fetch", "weibo").out
    assert "of 73 entities" in run("data", "index", "--graph", "default", "--data", data_file).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["convert", "nothing", "--to", "jsonl"], "nothing: there is no such file"),
        (["tag", "nothing"], "nothing: No such file"),
        (["data", "fetch", "nothing"], "Choose from: weibo"),
        (["data", "fetch", "weibo"], "the mirror lacks this file"),
        (["reproduce", "nothing"], "kgner-table2"),
        (["serve", "--port", "99999"], ":99999 is taken"),
    ],
)
def test_errors_are_one_message(run, arguments, message):
    error = run(*arguments, status=1).err
    assert message in error
    assert error.count("\n") == 1


@pytest.fixture(scope="module")
def reproduce_arguments(tmp_path_factory, data_file, tiny):
    """Arguments that substitute a tiny model and tiny data for every real resource."""
    directory = tmp_path_factory.mktemp("reproduce")
    (directory / "data").mkdir()
    for split in ("train", "dev", "test"):
        (directory / "data" / f"{split}.jsonl").write_bytes(data_file.read_bytes())
    graph, corpus = (tiny["bert"].parent / name for name in ("graph.tsv", "corpus.txt"))
    replacements = dict.fromkeys(["weibo", "resume", "msra", "medical", "youku", "peoples-daily"], directory / "data")
    replacements |= dict.fromkeys(["cn-dbpedia", "hownet", "medical-kg", "screen-titles+gazetteers"], graph) | {
        "web": corpus
    }
    return [
        *(f"--use={name}={path}" for name, path in replacements.items()),
        "--from",
        tiny["bert"],
        "--set",
        "epochs=1",
        "--out",
        directory,
    ]


@pytest.mark.parametrize("name", EXPERIMENTS)
@pytest.mark.slow
def test_every_experiment_runs_and_resumes(run, reproduce_arguments, name):
    experiment = EXPERIMENTS[name]
    assert name in run("reproduce").out
    table = run("reproduce", name, *reproduce_arguments, "--seeds", 2).out
    rows = [line for line in table.splitlines() if line.startswith("|")]
    assert sum("(n=2)" in line for line in rows) >= (
        1 if experiment.metric == "lengths" else sum(bool(r.options) for r in experiment.variants)
    )
    assert "paper" in rows[0]
    assert (reproduce_arguments[-1] / f"{name}.png").exists() == experiment.has_plot
    second_run = run("reproduce", name, *reproduce_arguments, "--seeds", 2)
    assert second_run.err == "" and (second_run.out == table or experiment.metric == "seconds")  # which is timed anew


@pytest.mark.slow
def test_the_papers_recipe_and_a_report_of_what_was_not_run(run, reproduce_arguments):
    arguments = ["reproduce", "kgner-table2", *reproduce_arguments, "--recipe", "paper"]
    assert "| KGNER | not run | 71.90 |" in run(*arguments, "--report").out
    table = run(*arguments, "--only", "weibo", "--only", "KGNER").out
    assert "| KGNER | 100.00 | 71.90 | not run | 82.10 |" in table
    assert "| BERT | not run |" in table


@pytest.mark.parametrize(
    "name",
    [name for name, experiment in EXPERIMENTS.items() if experiment.metric == "f1" and "weibo" in experiment.datasets],
)
def test_every_weibo_result_is_shipped_and_documented(run, tmp_path, name):
    table = run("reproduce", name, "--report", "--only", "weibo", "--out", tmp_path).out
    figures = [line.split(" | ")[1] for line in table.splitlines() if line.startswith("|")][2:]
    page = (Path(__file__).parents[2] / "docs" / "experiments.md").read_text("utf-8")
    assert figures and all(f"| {figure.removesuffix(' (n=3)')} |" in page for figure in figures if figure != "quoted")


@pytest.mark.slow
def test_report_and_compare_use_the_shipped_runs(run, shared, tmp_path):
    table = run("reproduce", "kgner-table2", "--report", "--only", "weibo", "--out", tmp_path).out
    assert "| BERT | not run" not in table and "shipped with kgner" in table and "msra" not in table
    gold = kgner.load_data("weibo:test").docs
    for name, results in load_shipped_cells().items():
        for result, predictions in zip(results, load_cell(name, gold).runs.values(), strict=True):
            assert kgner.score(gold, predictions.docs).f1 == pytest.approx(result["f1"])
            assert json.dumps(result, ensure_ascii=False).isascii()  # so it holds no text
    compared = json.loads(run("compare", "cell:weibo/bert", "cell:weibo/kgner", "--data", "weibo:test", "--json").out)
    assert compared["disagreements"] > 0
    with pytest.raises(InputError, match="only for weibo:test"):
        load_cell("cell:weibo/bert", DOCS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
def test_a_large_file_is_read_as_a_stream(encoding):
    texts = [f"第{number}行𠮷，我在杭州" for number in range(100_000)]
    stream = io.BytesIO("\r\n".join(texts).encode(encoding))
    lines = stream_lines(stream, "f", 1000)
    assert next(lines) == texts[0] and stream.tell() < 1.1 * 2**20
    assert list(lines) == texts[1:]
    with pytest.raises(InputError, match="past the limit of 1,000"):
        list(stream_lines(io.BytesIO(("山" * 3_000_000).encode(encoding)), "f", 1000))


def parse_records(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.jsonl", "".join(json.dumps({"id": n, "text": "我在杭州", "meta": {"a": 1}}) + "\n" for n in "21")),
        ("in.csv", 'id,text,meta\n2,我在杭州,"{""a"": 1}"\n1,我在杭州,"{""a"": 1}"\n'),
    ],
)
def test_tag_preserves_fields_order_and_duplicates(run, tiny, tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    out = parse_records(run("tag", "--model", tiny["bert"], tmp_path / name).out)
    assert [(row["id"], row["meta"], row["entities"][0]["text"]) for row in out] == [
        (n, {"a": 1}, "杭州") for n in "21"
    ]


@pytest.fixture
def interrupted_run(tiny, tmp_path, monkeypatch):
    """The command of a run that was interrupted after two of three texts, and a log of the texts tagged since."""
    (tmp_path / "in.txt").write_text("甲在杭州\n乙在杭州\n丙在杭州\n", encoding="utf-8")
    (tmp_path / "g.tsv").write_text("杭州\t类别\t城市\n", encoding="utf-8")
    command = ["tag", f"--model={tiny['kgner']}", f"--graph={tmp_path / 'g.tsv'}", f"--out={tmp_path / 'out'}"]
    command.append(str(tmp_path / "in.txt"))
    tagger_type, tagged = type(kgner.load(tiny["kgner"])), []
    stream = tagger_type.stream

    def interrupting_stream(self, texts, **options):
        for doc in stream(self, texts, **options):
            if tagged == ["甲", "乙"] and not (tmp_path / "resumed").exists():
                (tmp_path / "resumed").touch()
                raise KeyboardInterrupt
            tagged.append(doc.text[0])
            yield doc

    monkeypatch.setattr(tagger_type, "stream", interrupting_stream)
    assert main(command) == 130 and not (tmp_path / "out").exists()
    tagged.clear()
    return command, tagged


@pytest.mark.parametrize(
    ("changed", "old", "new", "expected"),
    [("in.txt", "", "", "丙"), ("in.txt", "乙", "丁", "丁丙"), ("g.tsv", "城市", "歌手", "甲乙丙")],
)
def test_a_resumed_run_reuses_only_valid_rows(interrupted_run, tmp_path, changed, old, new, expected):
    command, tagged = interrupted_run
    (tmp_path / changed).write_text((tmp_path / changed).read_text("utf-8").replace(old, new), "utf-8")
    assert main(command) == 0 and "".join(tagged) == expected
    assert [doc.text for doc in load_data(tmp_path / "out").docs] == (tmp_path / "in.txt").read_text("utf-8").split()
    assert not list(tmp_path.glob("*out.*"))


def test_a_truncated_row_is_tagged_again(interrupted_run, tmp_path):
    command, tagged = interrupted_run
    (partial,) = tmp_path.glob("*.partial")
    partial.write_bytes(partial.read_bytes()[:-1])
    assert main(command) == 0 and tagged == ["乙", "丙"]
    assert len(load_data(tmp_path / "out").docs) == 3


def test_a_second_run_into_one_file_is_refused(interrupted_run, tmp_path, capsys):
    with open_resumable_output(tmp_path / "out", "0" * 8, iter(())):
        assert main(interrupted_run[0]) == 1
    assert "another command is writing this" in capsys.readouterr().err


def test_convert_omits_unfinished_texts_by_default(run, tmp_path):
    (tmp_path / "in").write_text('{"id": 1, "text": "雨", "entities": []}\n{"text": "京"}', encoding="utf-8")
    output = run("convert", tmp_path / "in", "--to", "bio")
    assert output.out == "雨\tO\n" and "1 of 2 texts" in output.err and '"id" of 1 texts' in output.err
    assert parse_records(run("convert", tmp_path / "in", "--to", "jsonl", "--unfinished").out) == [
        {"id": 1, "text": "雨", "entities": []},
        {"text": "京", "entities": [], "finished": False},
    ]


def test_entities_groups_merges_and_splits_rows(run, data_file, tmp_path):
    (tmp_path / "g").write_text("华为\t别名\t腾讯\n", encoding="utf-8")
    command = ["entities", data_file, "--graph", tmp_path / "g"]
    first, *_ = json.loads(run(*command, "--json").out)
    assert [first[key] for key in ("text", "label", "aliases", "mentions", "documents")] == [
        "华为",
        "ORG",
        ["腾讯"],
        24,
        24,
    ]
    assert "李明,PER,王芳,24" in run(*command, "--csv", "--merge", "李明", "王芳").out
    assert ["腾讯", "ORG", "12", "12"] in map(str.split, run(*command, "--part", "腾讯").out.splitlines())
    assert "kgner tag" in run("entities", tmp_path / "g", status=1).err


def test_tag_takes_a_threshold_and_a_batch_size(tiny, tmp_path, capsys):
    (tmp_path / "in.txt").write_text("我在杭州\n", encoding="utf-8")
    command = ["tag", f"--model={tiny['bert']}", str(tmp_path / "in.txt"), "--batch-size=1"]
    assert [main([*command, f"--threshold={threshold}"]) for threshold in (0, 1)] == [0, 0]
    assert [len(json.loads(line)["entities"]) for line in capsys.readouterr().out.splitlines()] == [1, 0]
    assert main([*command, "--threshold=2", f"--out={tmp_path / 'out'}"]) != 0
    assert "threshold cannot be 2" in capsys.readouterr().err and not list(tmp_path.glob("*out*"))


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("triton"), reason="needs triton")
def test_a_command_that_imported_triton_exits_with_empty_stderr():
    code = "import triton; from kgner.__main__ import program; raise SystemExit(program())"
    process = subprocess.run([sys.executable, "-c", code, "data", "list"], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
