"""ZeroGPU, with the real `spaces` package and a stand-in on loopback for the platform's scheduler."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import gradio as gr
import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from safetensors.torch import load_file, save_file

from app.hosting.config import HostConfig, HostedModel
from app.hosting.estimates import Estimate
from app.hosting.job import events_in
from app.hosting.zerogpu import REFUSALS, START_SECONDS, cause_of
from app.page.benchmark_tab import ZERO_GPU_PROMPTS, benchmark_job
from app.page.choices import EXAMPLES
from app.page.race_tab import race_job
from decoding import RunError, collect, generate
from decoding.engines.hardware import explain_device_errors
from decoding.models.catalog import CATALOG
from scripts.serving import ROOT, serve
from tests.conftest import CAUSAL, NEMOTRON, PROBLEM
from tests.hosting.test_callers import wait_until

CARD = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "card", "allowToken": "token"}
RACE = {"prompt": PROBLEM, "max_new_tokens": 8}
HOST = [sys.executable, "-P", str(Path(__file__).with_name("zero_gpu_host.py"))]


def token_of(visitor):
    return f"header.{base64.urlsafe_b64encode(json.dumps({'user': visitor}).encode()).decode()}.signature"


class Platform(BaseHTTPRequestHandler):
    """It gives a card at once, except to "spent", who has no quota, and to "patient", who waits for ever."""

    def do_POST(self):
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        self.server.requests.append((address.path, query))
        if query.get("token") == token_of("patient"):
            self.keep_waiting()
        elif query.get("token") == token_of("spent"):
            self.answer(429, "application/json", json.dumps({"left": 0, "wait": 3600}))
        else:
            self.answer(200, "application/json", json.dumps(CARD))

    def answer(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def keep_waiting(self):
        self.answer(200, "text/event-stream", "")
        with suppress(OSError):
            while not self.server.closing.wait(0.05):
                self.wfile.write(b"event: ping\n\n")
        self.server.requests.append(("hung up", {}))

    def log_message(self, *_):
        pass


def space_variables(folder, platform_url):
    (folder / "cgroup").write_text("1:devices:/space\n")
    return {
        "SPACES_ZERO_GPU": "true",
        "SPACE_ID": "you/packed-ss",
        "SPACES_ZERO_DEVICE_API_URL": platform_url,
        "ZEROGPU_OFFLOAD_DIR": str(folder / "offload"),
        "ZEROGPU_PROC_SELF_CGROUP_PATH": str(folder / "cgroup"),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
    }


class Space:
    def __init__(self, platform, server):
        self.platform, self.server, self.streams = platform, server, ExitStack()
        self.http = httpx.Client(base_url=f"{server.url}gradio_api/call/", trust_env=False, timeout=60)
        self.client = Client(server.url, verbose=False)

    def asked(self, path):
        return [query for asked, query in self.platform.requests if asked == path]

    def start(self, visitor, request, tab="race"):
        """Send what a page sends, with the header that the Hub adds. Return the open stream."""
        body = {"data": [json.dumps({"visitor": visitor, "request": request})]}
        call = self.http.post(f"{tab}_job", json=body, headers={"X-IP-Token": token_of(visitor)}).json()["event_id"]
        return self.streams.enter_context(self.http.stream("GET", f"{tab}_job/{call}"))

    def run(self, visitor, request, tab="race"):
        """Return the job's events, and its error."""
        text = self.start(visitor, request, tab).read().decode()
        frames = [json.loads(data)[0] for data in re.findall(r"event: generating\ndata: (.*)", text)]
        return list(events_in([chunk for frame in frames for chunk in frame["chunks"]])), frames[-1].get("error")


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    damaged = shutil.copytree(NEMOTRON, folder / "damaged")
    weights = load_file(NEMOTRON / "model.safetensors")
    save_file({name: tensor * float("nan") for name, tensor in weights.items()}, damaged / "model.safetensors")
    with ThreadingHTTPServer(("127.0.0.1", 0), Platform) as platform:
        platform.requests, platform.closing = [], threading.Event()
        threading.Thread(target=platform.serve_forever, daemon=True).start()
        variables = space_variables(folder, f"http://127.0.0.1:{platform.server_port}")
        with serve("--models", f"classroom,{damaged}", "--device=cpu", command=HOST, **variables) as server:
            assert platform.requests[0][0] == "/startup-report"
            yield Space(platform, server)
        platform.closing.set()
        platform.shutdown()


@pytest.fixture
def space(started):
    started.platform.requests.clear()
    with started.streams:
        yield started


def test_models_load_onto_the_imitation_of_a_card(space):
    assert "('classroom-anyorder', None)] cuda bfloat16 eager" in space.server.log.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompt": ""}, "empty"),
        ({"prompt": "Mia " * 3000}, "context"),
        ({"prompt": "sun", "model": "damaged", "max_new_tokens": 2000}, "GPU time"),
    ],
)
def test_bad_input_spends_no_quota(space, arguments, message):
    with pytest.raises(AppError, match=message):
        space.client.predict(**arguments, api_name="/race")
    assert not space.asked("/schedule")


def test_a_race_crosses_a_forked_worker_and_one_that_failed_is_given_up(space, classroom_model):
    with pytest.raises(AppError, match="NaN"):
        space.client.predict("sun", model="damaged", api_name="/race")
    trace = space.client.predict(PROBLEM, api_name="/race")
    assert trace["lanes"][3]["tokens"] == generate(classroom_model, PROBLEM).tokens
    assert [query["fail"] for query in space.asked("/release")] == ["true", "false"]
    assert len({int(query["pid"]) for query in space.asked("/allow")} - {space.server.pid}) == 2
    assert all(11 <= int(query["durationSeconds"]) <= 30 for query in space.asked("/schedule"))


def test_a_refusal_names_the_page_where_signing_in_counts(space):
    _, error = space.run("spent", RACE)
    assert re.search(r"quota is too low.*only on https://huggingface.co/spaces/you/packed-ss\..*the Learn tab", error)


def test_each_job_goes_to_the_platform_at_once_on_its_own_quota_and_stop_reaches_one_that_waits(space):
    waiting = space.start("patient", RACE)
    wait_until(lambda: space.asked("/schedule"))
    events, error = space.run("other", RACE)
    assert (error, bool(collect(events)["verdict"])) == (None, True)
    assert [query["token"] for query in space.asked("/schedule")] == [token_of("patient"), token_of("other")]
    assert not space.asked("hung up")
    waiting.close()
    wait_until(lambda: space.asked("hung up"))
    assert len(space.asked("/release")) == 1
    assert "A job failed" not in space.server.log.read_text()


def test_a_benchmark_is_described_and_scored_outside_the_visitors_gpu_time(space):
    request = {"settings": {"schedules": ["ar", "packed"]}, "source": "classroom", "count": 1}
    events, error = space.run("visitor", request, "benchmark")
    assert error is None
    assert [event["responses"][0]["correct"] for event in events if event["event"] == "responses"] == [True, True]
    assert events[-1]["view"]["run"]["made_with"]["the weights"]
    assert set(re.findall(r"CPU work: (.*)", space.server.log.read_text())) == {
        "scoring in the server",
        "hashing in the server",
    }


def test_a_benchmark_still_knows_the_weights_whose_files_the_platform_has_deleted(tmp_path):
    folder = shutil.copytree(CAUSAL, tmp_path / "model")
    variables = space_variables(tmp_path, "unused") | {"HF_ASSETS_CACHE": str(tmp_path / "cache")}
    variables["ZEROGPU_MMAP_AUTOPRUNE_PATTERN"] = f"{folder}/*"
    command = [*HOST, "--digest-after-packing", folder]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert "the weights" in done.stdout, done.stderr
    assert not (folder / "model.safetensors").exists()


@pytest.mark.parametrize("name", ["nemotron-3b", "nemotron-8b"])
def test_a_first_race_and_a_first_benchmark_fit_in_a_days_free_quota(monkeypatch, name):
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    config = HostConfig({name: HostedModel(name, None, CATALOG[name].profile, "")})
    race = race_job(config, {"prompt": next(iter(EXAMPLES["general"].values()))})
    benchmark = benchmark_job(config, {"settings": {}, "source": "examples", "count": ZERO_GPU_PROMPTS})
    seconds = [START_SECONDS + Estimate(config, name).seconds(job.size) for job in (race, benchmark)]
    assert 15 < max(seconds) <= HostConfig.gpu_seconds
    assert 1.5 * sum(seconds) <= 120


def test_each_refusal_of_the_platform_has_its_own_cause():
    folder = Path(find_spec("spaces").origin).parent / "zero"
    source = (folder / "client.py").read_text() + (folder / "wrappers.py").read_text()
    assert [words for words in REFUSALS if words not in source] == []
    assert "runs" in cause_of(gr.Error("You have exceeded your ZeroGPU runs limit. "), None)
    assert "not signed in" in cause_of(gr.Error("Space app has reached its GPU limit."), None)


def test_the_page_asks_the_hub_for_a_visitors_quota_in_the_words_that_gradio_uses():
    ours = re.findall(r'"([\w-]*zerogpu[\w-]*)"', (ROOT / "assets/js/bridge/hub.js").read_text())
    scripts = (Path(gr.__file__).parent / "templates/frontend/assets").glob("index-*.js")
    theirs = {word for path in scripts for word in re.findall(r"[\w-]*zerogpu-[\w-]*", path.read_text("utf-8"))}
    assert set(ours) == theirs != set()


def test_running_out_of_memory_on_a_slice_of_a_card_is_called_that():
    with pytest.raises(RunError, match="Out of memory"), explain_device_errors():
        raise RuntimeError('NVML_SUCCESS == r INTERNAL ASSERT FAILED at "CUDACachingAllocator.cpp":1165')
