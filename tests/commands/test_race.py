"""`packed-ss race`, `check` and `profile` print their results, and every command reports bad input in one line."""

import json
import socket
import subprocess
import sys

import pytest

from decoding import read_trace
from tests.conftest import HOSTILE, NEMOTRON, PROBLEM


def test_race_prints_the_answer_a_table_and_a_verdict(cli):
    status, out, _ = cli("race", PROBLEM, "--model", "classroom")
    assert status == 0
    assert all(text in out for text in ("answer is 11.", "Tokens/NFE", "Quadratic-SS", "outputs are identical"))


def test_json_goes_to_standard_output_alone_and_to_a_file(cli, tmp_path):
    options = ["--schedules", "ar,packed", "--width", "packed=4", "--adapter", "--max-new-tokens", 9]
    _, out, _ = cli("race", "sun", "--model", NEMOTRON, *options, "--json", "--out", tmp_path / "new" / "race.json")
    trace = json.loads(out)
    assert trace == read_trace(tmp_path / "new" / "race.json")
    assert [(lane["width"], lane["text"]) for lane in trace["lanes"]] == [(None, "melts sno"), (4, "melts sno")]
    assert trace["model"]["adapter"]
    assert str(NEMOTRON.parent) not in out


def test_an_export_holds_hostile_text_as_data(cli, tmp_path):
    cli("race", HOSTILE, "--model", "classroom", "--max-new-tokens", 3, "--out", tmp_path / "race.html")
    page = (tmp_path / "race.html").read_text()
    assert "<script>window.hacked" not in page
    assert json.loads(page.split('id="data">')[1].split("</script>")[0])["prompt"] == HOSTILE


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["race", ""], "empty"),
        (["race", "a", "--width", "x"], "--width"),
        (["race", "a", "--temperature", "nan"], "temperature"),
        (["race", "a", "--schedules", "pack"], "Did you mean"),
        (["race", "a", "--out", "race.txt"], ".json or .html"),
        (["race", "a", "--model", "smollm"], "Did you mean"),
        (["bench", "--task", "gsm", "--out", "x"], "Did you mean"),
        (["bench", "--prompts", "none.csv", "--out", "x"], "Cannot read"),
        (["serve", "--model", "x"], "Unknown model"),
        (["train", "--model", "smollm2-135m", "--prompts", "none.csv", "--out", "x"], "Cannot read"),
        (["profile", "--shape", "big"], "Unknown model 'big'"),
        (["record", "--only", "cod"], "Did you mean"),
        ([], "required"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(cli, monkeypatch, tmp_path, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())


def test_a_port_in_use_is_explained(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = cli("serve", "--model", "classroom", "--port", taken.getsockname()[1])
    assert status == 2
    assert "already in use" in err


def test_check_passes_the_any_order_model(cli):
    status, out, _ = cli("check", "--model", "classroom-anyorder")
    assert status == 0
    assert "cache-free" in out
    assert "decodes correctly" in out


def test_profile_needs_no_gradio_and_the_library_needs_no_app():
    script = (
        "import sys, decoding; assert not {'app', 'gradio', 'plotly'} & set(sys.modules);"
        "sys.modules['gradio'] = None; from app.cli import main;"
        "main('profile --shape tiny --rows 1,8 --repeats 1 --json'.split())"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, cwd=NEMOTRON.parents[2])
    result = json.loads(done.stdout)
    assert [len(costs) for costs in result["ms_per_call"].values()] == [2, 2, 2]
    assert result["notice"] is None
