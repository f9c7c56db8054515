"""A benchmark times other libraries too, and records how each was built."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from decoding import InputError
from decoding.bench.llama_cpp import LlamaServer
from tests.conftest import CAUSAL

WITH_AVX2 = "n_threads = 2 | CPU : SSE3 = 1 | AVX = 1 | AVX2 = 1 | FMA = 1 |"
WITHOUT_AVX2 = "n_threads = 2 | CPU : SSE3 = 1 | LLAMAFILE = 1 |"


class LlamaStandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply({"build_info": "b1-abc", "model_path": "/somewhere/private/tiny-f32.gguf"})

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply({"tokens": [40] * asked["n_predict"], "timings": {"prompt_ms": 100, "predicted_ms": 400}})

    def reply(self, content, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def llama_server():
    with HTTPServer(("127.0.0.1", 0), LlamaStandIn) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def bench(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)  # Otherwise the command would start again in a new process.
    (tmp_path / "prompts.txt").write_text("sun\n")
    common = ["--model", CAUSAL, "--prompts", tmp_path / "prompts.txt", "--schedules", "ar", "--max-new-tokens", 6]
    return lambda *arguments: cli("bench", *common, "--out", tmp_path / "out", *arguments)


def stored(tmp_path):
    """Return the run's environment, and its responses by schedule."""
    responses = map(json.loads, (tmp_path / "out" / "responses.jsonl").read_text().splitlines())
    return json.loads((tmp_path / "out" / "run.json").read_text())["environment"], {r["schedule"]: r for r in responses}


@pytest.mark.parametrize("system_info", [WITH_AVX2, WITHOUT_AVX2, None])
def test_llama_cpp_is_doubted_unless_its_log_shows_wide_instructions(bench, llama_server, tmp_path, system_info):
    (tmp_path / "log").write_text(f"loading\n0.01 I system_info: {system_info} \nlistening\n")
    with_log = ["--llama-log", tmp_path / "log"] if system_info else []
    status, out, err = bench("--baselines", "llama.cpp", "--llama-server", llama_server, *with_log)
    assert status == 0, err
    environment, responses = stored(tmp_path)
    assert environment["llama.cpp build"] == "; ".join(filter(None, ["b1-abc", "tiny-f32.gguf", system_info]))
    assert responses["llama.cpp"]["seconds"] == 0.5
    assert ("Do not quote its speed" in out) == (system_info != WITH_AVX2)


def test_a_log_without_the_build_is_refused(bench, llama_server, tmp_path):
    (tmp_path / "log").write_text("listening\n")
    status, _, err = bench("--baselines", "llama.cpp", "--llama-server", llama_server, "--llama-log", tmp_path / "log")
    assert "has no system_info line" in f"{status} {err}"


def test_transformers_writes_our_ids(bench, tmp_path):
    assert bench("--baselines", "transformers")[0] == 0
    environment, responses = stored(tmp_path)
    assert responses["transformers"]["tokens"] == responses["ar"]["tokens"]
    assert "torch" in environment["transformers build"]


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_peer_in_another_precision_than_our_lanes_is_named(bench, tmp_path, dtype):
    _, out, _ = bench("--baselines", "transformers", "--dtype", dtype)
    for report in (out, (tmp_path / "out" / "summary.md").read_text()):
        assert ("transformers ran in float32" in report) == (dtype == "int8")


def test_ctranslate2_records_its_instructions_and_int8_is_marked_lossy(bench, tmp_path):
    pytest.importorskip("ctranslate2")
    status, _, err = bench("--baselines", "ctranslate2")
    assert "CTranslate2 cannot run causal-tiny (RoPE scaling type 'yarn'" in f"{status} {err}"

    unscaled = shutil.copytree(CAUSAL, tmp_path / "unscaled")
    config = json.loads((CAUSAL / "config.json").read_text())
    config["rope_parameters"] = {"rope_type": "default", "rope_theta": 10000.0}
    (unscaled / "config.json").write_text(json.dumps(config))
    status, _, err = bench("--model", unscaled, "--baselines", "ctranslate2,ctranslate2-int8")
    assert status == 0, err
    environment, responses = stored(tmp_path)
    assert responses["ctranslate2"]["tokens"] == responses["ar"]["tokens"]
    assert "Selected ISA" in environment["ctranslate2 build"]
    assert "lossy" in responses["ctranslate2-int8"]["title"]


def test_a_llama_server_that_returns_no_tokens_gets_a_clear_error(llama_server, monkeypatch):
    reply = LlamaStandIn.reply
    monkeypatch.setattr(LlamaStandIn, "reply", lambda handler, content: reply(handler, {"timings": content["timings"]}))
    with pytest.raises(InputError, match="its reply has no tokens"):
        LlamaServer(llama_server).decode([1, 2], 4)


def test_a_llama_server_that_refuses_is_quoted(llama_server, monkeypatch):
    reply, refusal = LlamaStandIn.reply, {"error": {"code": 400, "message": "the request exceeds the context size"}}
    monkeypatch.setattr(LlamaStandIn, "reply", lambda handler, _: reply(handler, refusal, 400))
    with pytest.raises(InputError, match="status 400: the request exceeds the context size"):
        LlamaServer(llama_server).decode([1, 2], 4)


def test_the_guesses_of_a_llama_servers_draft_model_are_no_calls(llama_server, monkeypatch):
    reply, timings = LlamaStandIn.reply, {"prompt_ms": 1, "predicted_ms": 1, "draft_n": 9, "draft_n_accepted": 6}
    monkeypatch.setattr(LlamaStandIn, "reply", lambda handler, content: reply(handler, content | {"timings": timings}))
    assert LlamaServer(llama_server).decode([1, 2], 10)[2] == 4
