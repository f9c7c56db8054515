"""ZeroGPU, with the real `spaces` package and a stand-in on loopback for the platform's scheduler."""

import json
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import gradio as gr
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from safetensors.torch import load_file, save_file

from app.hosting.config import HostConfig
from app.hosting.jobs import benchmark_job, race_job
from app.hosting.zerogpu import REFUSALS, cause_of, gpu_seconds
from app.page.benchmark_tab import ZERO_GPU_PROMPTS
from app.page.choices import EXAMPLES
from decoding import RunError, generate
from decoding.bench.experiment import plan_experiment
from decoding.bench.tasks import Item
from decoding.engines.hardware import clear_device_errors
from decoding.races.racing import plan_race
from decoding.races.settings import RaceOptions
from scripts.serving import ROOT, serve
from tests.conftest import NEMOTRON, PROBLEM


class Platform(BaseHTTPRequestHandler):
    """Grants a GPU twice, and then reports that the quota is used up."""

    def do_POST(self):
        address = urlsplit(self.path)
        self.server.requests.append((address.path, dict(parse_qsl(address.query))))
        status, reply = 200, {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "card", "allowToken": "token"}
        if address.path == "/schedule" and len(self.server.asked("/schedule")) > 2:
            status, reply = 429, {"left": 0, "wait": 3600}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def platform():
    with ThreadingHTTPServer(("127.0.0.1", 0), Platform) as server:
        server.requests = []
        server.asked = lambda wanted: [query for path, query in server.requests if path == wanted]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_race_crosses_a_forked_worker_and_bad_input_spends_no_quota(platform, tmp_path, classroom_model):
    damaged = shutil.copytree(NEMOTRON, tmp_path / "damaged")
    weights = load_file(NEMOTRON / "model.safetensors")
    save_file({name: tensor * float("nan") for name, tensor in weights.items()}, damaged / "model.safetensors")
    (tmp_path / "cgroup").write_text("1:devices:/space\n")
    environment = {
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{platform.server_port}",
        "ZEROGPU_OFFLOAD_DIR": str(tmp_path / "offload"),
        "ZEROGPU_PROC_SELF_CGROUP_PATH": str(tmp_path / "cgroup"),
        "PYTHONPATH": str(ROOT),
    }
    command = [sys.executable, "-P", str(Path(__file__).with_name("zero_gpu_host.py"))]
    with serve("--models", f"classroom,{damaged}", "--device=cpu", command=command, **environment) as server:
        assert "('classroom-anyorder', None)] cuda bfloat16 eager" in server.log.read_text()
        assert platform.asked("/startup-report")
        client = Client(server.url, verbose=False)
        refused = [
            ({"prompt": ""}, "empty"),
            ({"prompt": "Mia " * 3000}, "context"),
            ({"prompt": "sun", "model": "damaged", "max_new_tokens": 2000}, "GPU time"),
        ]
        for arguments, message in refused:
            with pytest.raises(AppError, match=message):
                client.predict(**arguments, api_name="/race")
        assert not platform.asked("/schedule")

        with pytest.raises(AppError, match="NaN"):
            client.predict("sun", model="damaged", api_name="/race")
        trace = client.predict(PROBLEM, api_name="/race")
        assert trace["lanes"][3]["tokens"] == generate(classroom_model, PROBLEM).tokens
        # The worker that failed was given up, so each race had a fresh one, and neither was the server.
        assert [query["fail"] for query in platform.asked("/release")] == ["true", "false"]
        assert len({int(query["pid"]) for query in platform.asked("/allow")} - {server.pid}) == 2
        assert all(11 <= int(query["durationSeconds"]) <= 30 for query in platform.asked("/schedule"))

        with pytest.raises(AppError, match=r"not signed in.*recorded races, the Learn tab"):
            client.predict(PROBLEM, api_name="/race")


@pytest.mark.parametrize("name", ["nemotron-3b", "nemotron-8b"])
def test_a_first_race_and_a_first_benchmark_fit_in_a_days_free_quota(nemotron, name):
    prompts, options = list(EXAMPLES["general"].values()), RaceOptions()
    race = race_job(plan_race(nemotron, prompts[0], options))
    items = [Item(prompt) for prompt in prompts[:ZERO_GPU_PROMPTS]]
    benchmark = benchmark_job(plan_experiment(nemotron, "examples", items, options))
    seconds = [gpu_seconds(name, False, job) for job in (race, benchmark)]
    assert max(seconds) <= HostConfig.gpu_seconds
    assert 1.5 * sum(seconds) <= 120


def test_each_refusal_of_the_platform_has_its_own_cause():
    folder = Path(find_spec("spaces").origin).parent / "zero"
    source = (folder / "client.py").read_text() + (folder / "wrappers.py").read_text()
    assert [words for words in REFUSALS if words not in source] == []
    assert "runs" in cause_of(gr.Error("You have exceeded your ZeroGPU runs limit. "))
    assert "quota is too low" in cause_of(gr.Error("You have exceeded your free ZeroGPU quota (90s vs. 20s left)."))


def test_running_out_of_memory_on_a_slice_of_a_card_is_called_that():
    with pytest.raises(RunError, match="Out of memory"), clear_device_errors():
        raise RuntimeError('NVML_SUCCESS == r INTERNAL ASSERT FAILED at "CUDACachingAllocator.cpp":1165')
