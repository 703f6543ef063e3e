"""Training in two processes, and tagging on a cluster. All traffic stays on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from importlib.util import find_spec
from unittest.mock import Mock

import psutil
import pytest
import torch

import kgner
from helpers import DOCS
from kgner.cli import main
from kgner.model.checkpoint import Checkpoint

needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="needs Ray")


@pytest.mark.slow
def test_two_processes_train_the_same_model_as_one(tiny, data_file, tmp_path):
    settings = {"epochs": 2, "batch_size": 5, "precision": "fp32", "listen": 0}
    single_process = kgner.train(
        data_file, tmp_path / "one", dev=data_file, start=tiny["kgner"], device="cpu", **settings
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command += [f"--master-port={port}", "-m", "kgner", "train", "--device=cpu", f"--from={tiny['kgner']}"]
    command += [f"--train={data_file}", f"--dev={data_file}", f"--out={tmp_path / 'two'}"]
    command += [f"--set={name}={value}" for name, value in settings.items()]
    loopback = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    subprocess.run(command, check=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": loopback})
    distributed_weights = Checkpoint.open(tmp_path / "two").load_weights()
    torch.testing.assert_close(distributed_weights, single_process.load_weights(), atol=2e-4, rtol=2e-3)
    assert not torch.allclose(
        distributed_weights["head.weight"], Checkpoint.open(tiny["kgner"]).load_weights()["head.weight"], 0, 2e-3
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Without this file in its home, Ray asks the clouds' metadata addresses where it runs."""
    home = tmp_path_factory.mktemp("ray")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    offline_variables = {"HOME": str(home), "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    environment = os.environ | offline_variables | {"RAY_AUTH_MODE": "disabled"}
    start = "ray.init('local', num_cpus=3, num_gpus=0, include_dashboard=False, object_store_memory=2**28)"
    script = f"import ray, sys; print({start}.address_info['address'], flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as head:
        address = head.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")

        def start_bulk(*arguments, cwd=None):
            command = [sys.executable, "-m", "kgner", "bulk", f"--address={address}", *map(str, arguments)]
            return subprocess.Popen(command, env=environment, cwd=cwd)

        yield start_bulk, psutil.Process(head.pid)


@pytest.mark.slow
@needs_ray
def test_each_row_appears_once_though_a_worker_is_killed(cluster, tiny, tmp_path):
    start_bulk, head = cluster
    rows = [{"id": f"{number:06}", "text": DOCS[number % len(DOCS)].text} for number in range(30_000)]
    lines = [*(json.dumps(row, ensure_ascii=False) for row in rows), "", "{cut"]
    (tmp_path / "in.jsonl").write_text("\r\n".join(lines), encoding="gbk")
    out = tmp_path / "out"
    job = start_bulk(tmp_path / "in.jsonl", "--out", out, "--model", tiny["kgner"], "--workers", 2)
    while not any(out.glob("*.jsonl")):
        assert job.poll() is None
        time.sleep(0.05)
    next(child for child in head.children(recursive=True) if "MapWorker" in " ".join(child.cmdline())).kill()
    file_count_at_kill = len(list(out.iterdir()))
    assert job.wait(300) == 0
    assert file_count_at_kill < len(list(out.iterdir()))
    written = [json.loads(line) for path in out.iterdir() for line in path.read_bytes().splitlines()]
    assert [row["unread"] for row in written if "error" in row] == ["{cut"]
    tagged = sorted((row for row in written if "error" not in row), key=lambda row: row["id"])
    assert [{"id": row["id"], "text": row["text"]} for row in tagged] == rows
    for number, row in enumerate(tagged):
        assert [span["text"] for span in row["entities"]] == [s.text for s in DOCS[number % len(DOCS)].entities]


@pytest.mark.slow
@needs_ray
def test_parquet_keeps_its_columns_with_any_tagger(cluster, tmp_path):
    import pyarrow
    from pyarrow import parquet

    table = pyarrow.table({"id": [1, 2, 3], "body": ["我在杭州", None, "a" * 200 + "!"], "error": ["a", "b", "c"]})
    parquet.write_table(table, tmp_path / "in.parquet")
    (tmp_path / "words.txt").write_text("杭州\n", encoding="utf-8")
    tagger = ["--model", "dictionary", "--graph", "words.txt=城市", "--pattern", "A=(a|aa)+$"]
    job = cluster[0]("in.parquet", "--out", "out", "--workers", 1, "--column", "body", *tagger, cwd=tmp_path)
    assert job.wait(300) == 0
    first, second, third = parquet.read_table(tmp_path / "out").sort_by("id").to_pylist()
    assert (first["body"], first["entities"][0]["label"], first["error"]) == ("我在杭州", "城市", None)
    assert [row["input_error"] for row in (first, second, third)] == ["a", "b", "c"]
    assert second["entities"] is None
    assert '"body"' in second["error"]
    assert "did not finish" in third["error"]


@pytest.mark.parametrize(("gpus", "device"), [(0, "cpu"), (1, None)])
@needs_ray
def test_a_worker_takes_a_gpu_only_if_it_was_given_one(monkeypatch, tmp_path, gpus, device):
    from kgner.tagging import cluster

    ray = Mock()
    for name, mock in {"ray": ray, "_JsonLinesDatasource": Mock(), "_JsonLinesDatasink": Mock()}.items():
        monkeypatch.setattr(cluster, name, mock)
    cluster.tag_files(str(tmp_path), "out", "general-bert", gpus_per_worker=gpus)
    options = ray.data.read_datasource().repartition().map_batches.call_args.kwargs
    assert (options["num_gpus"], options["fn_constructor_args"][2].get("device")) == (gpus, device)


@needs_ray
def test_lines_are_read_in_any_encoding_and_another_format_is_refused():
    import pyarrow

    from kgner.tagging.cluster import _JsonLinesDatasource, _JsonLinesWorker

    def tag_lines(text, encoding):
        (table,) = _JsonLinesDatasource._read_stream(None, pyarrow.BufferReader(text.encode(encoding)), "in.json")
        return [json.loads(line) for line in worker(table)["line"].to_pylist()]

    worker = _JsonLinesWorker("dictionary", "text", {"patterns": {"LOC": "杭州"}})
    valid_row, invalid_row = tag_lines('{"Text": "我在杭州"}\r\n\r\n{cut', "utf-16")
    assert (valid_row["entities"][0]["start"], invalid_row) == (
        2,
        {"unread": "{cut", "error": "the line is not a JSON object."},
    )
    for text in ('[\n{"text": "a"},\n{"text": "b"}\n]', "text\n我在杭州\n"):
        with pytest.raises(kgner.InputError, match="not JSON Lines"):
            tag_lines(text, "utf-8")


@needs_ray
def test_device_cuda_requires_the_gpu_option(data_file, tmp_path, capsys):
    assert main(["bulk", str(data_file), f"--out={tmp_path / 'out'}", "--workers=2", "--device=cuda"]) == 1
    assert "Pass --gpu" in capsys.readouterr().err


@needs_ray
def test_a_table_keeps_its_columns_named_entities_and_error():
    import pyarrow

    from kgner.tagging.cluster import _TableWorker

    table = pyarrow.table({"text": ["我在杭州"], "entities": ["甲"], "error": ["E1"]})
    (row,) = _TableWorker("dictionary", "text", {"patterns": {"LOC": "杭州"}})(table).to_pylist()
    assert (row["input_entities"], row["input_error"], row["error"]) == ("甲", "E1", None)
    assert row["entities"][0]["text"] == "杭州"
