"""`packed-ss bench` writes every result, and survives a kill, a second rank and a failing engine."""

import csv
import json
import subprocess
import sys
import time
from importlib.metadata import version

from decoding.engines.graph_store import GraphStore
from scripts.serving import ROOT, free_port
from tests.conftest import PROBLEM

SMALL = ["bench", "--model", "classroom", "--task", "classroom", "--schedules", "ar,linear,packed"]


def responses(folder):
    return [json.loads(line) for line in (folder / "responses.jsonl").read_text().splitlines()]


def summary(folder):
    with open(folder / "summary.csv", newline="") as file:
        return list(csv.DictReader(file))


def test_a_run_rotates_its_lanes_and_writes_every_result(cli, tmp_path):
    status, out, _ = cli(*SMALL, "--limit", 3, "--out", tmp_path)
    assert status == 0
    assert "too few prompts to tell" in out
    assert [response["schedule"] for response in responses(tmp_path)[::3]] == ["ar", "linear", "packed"]
    assert [(row["schedule"], row["agreement_pct"]) for row in summary(tmp_path)][2] == ("packed", "100.0")
    assert json.loads((tmp_path / "run.json").read_text())["environment"]["torch"] == version("torch")
    assert '"throughput_ratio_low"' in (tmp_path / "report.html").read_text()


def test_after_a_kill_nothing_is_lost_or_repeated_and_other_settings_are_refused(cli, tmp_path):
    arguments = [*SMALL, "--limit", "6", "--temperature", "1", "--out"]
    process = subprocess.Popen([sys.executable, "-m", "app", *arguments, tmp_path / "cut"], cwd=ROOT)
    file = tmp_path / "cut" / "responses.jsonl"
    while process.poll() is None and not (file.exists() and file.read_text().count("\n") >= 4):
        time.sleep(0.01)
    process.kill()
    process.wait()
    kept = file.read_text()
    assert 4 <= kept.count("\n") < 18
    file.write_text(kept + '{"format": 1, "mod')

    status, _, err = cli(*arguments, tmp_path / "cut", "--seed", 1)
    assert status == 2
    assert "seed was 0, now 1" in err
    cli(*arguments, tmp_path / "cut")
    cli(*arguments, tmp_path / "whole")
    assert file.read_text().startswith(kept)
    resumed, whole = (
        [(r["prompt"], r["schedule"], r["tokens"]) for r in responses(tmp_path / n)] for n in ("cut", "whole")
    )
    assert resumed == whole


def test_two_ranks_split_the_prompts_and_merge(tmp_path):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    subprocess.run(
        [sys.executable, *launcher, "-m", "app", *SMALL, "--limit=5", "--device=cpu", "--out", tmp_path],
        cwd=ROOT,
        check=True,
    )
    assert sorted((r["prompt_index"], r["rank"]) for r in responses(tmp_path)) == [
        (i, i % 2) for i in range(5) for _ in range(3)
    ]
    assert {row["prompts"] for row in summary(tmp_path)} == {"5"}


def test_a_prompt_that_is_too_long_is_reported_and_skipped_in_a_sweep(cli, tmp_path):
    (tmp_path / "mine.txt").write_text(f"{'Mia ' * 3000}\n{PROBLEM}\n")
    options = ["--schedules", "packed", "--sweep", "1,15", "--out", tmp_path / "out"]
    _, out, err = cli("bench", "--model", "classroom", "--prompts", tmp_path / "mine.txt", *options)
    assert "Skipped prompt 1" in err
    assert [(r["prompt"], r["width"]) for r in responses(tmp_path / "out")] == [(PROBLEM, 1), (PROBLEM, 15)]
    assert "No widths are recommended" in out


def test_a_run_whose_graphs_fail_halfway_records_it_and_names_no_winner_by_time(cli, tmp_path, monkeypatch):
    capture, captured = GraphStore.capture, []

    def fail_later(store, *step):
        captured.append(1)
        if len(captured) > 2:
            raise RuntimeError("operation not permitted when stream is capturing")
        return capture(store, *step)

    monkeypatch.setattr(GraphStore, "capture", fail_later)
    _, out, _ = cli(*SMALL, "--limit", 2, "--max-new-tokens", 9, "--engine", "graphs", "--out", tmp_path)
    first, *_, last = responses(tmp_path)
    assert (first["engine"], first["tuned_calls"]) == ("fixed shapes, not captured", 8)
    assert (last["engine"], last["tuned_calls"]) == ("eager", 0)
    assert "no winner is named by time" in out
    assert "no winner is named by time" in (tmp_path / "report.html").read_text()
    assert {(row["throughput_ratio"], bool(row["tokens_per_nfe_ratio"])) for row in summary(tmp_path)} == {("", True)}
