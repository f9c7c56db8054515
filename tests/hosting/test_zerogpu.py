import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from packaging.requirements import Requirement
from safetensors.torch import load_file, save_file

from decoding import generate
from scripts.serving import ROOT, free_port, serve
from tests.conftest import NEMOTRON, PROBLEM


def test_a_race_crosses_a_forking_worker_and_bad_input_spends_no_quota(tmp_path, classroom_model):
    damaged = shutil.copytree(NEMOTRON, tmp_path / "damaged")
    save_file(
        {k: v * float("nan") for k, v in load_file(NEMOTRON / "model.safetensors").items()},
        damaged / "model.safetensors",
    )
    (ledger := tmp_path / "ledger").touch()
    stand_in = {"PYTHONPATH": str(Path(__file__).parent / "stand_in"), "STAND_IN_LEDGER": str(ledger)}
    with serve("--models", f"classroom,{damaged}", "--device=cpu", SPACES_ZERO_GPU="true", **stand_in) as server:
        client = Client(server.url, verbose=False)
        refused = [
            ({"prompt": ""}, "empty"),
            ({"prompt": "Mia " * 3000}, "context"),
            ({"prompt": "sun", "model": "damaged", "max_new_tokens": 2000}, "GPU time"),
        ]
        for arguments, message in refused:
            with pytest.raises(AppError, match=message):
                client.predict(**arguments, api_name="/race")
        assert ledger.read_text() == ""
        with pytest.raises(AppError, match="NaN"):
            client.predict("sun", model="damaged", api_name="/race")
        trace = client.predict(PROBLEM, api_name="/race")
        assert trace["lanes"][3]["tokens"] == generate(classroom_model, PROBLEM).tokens
        assert all(int(seconds) <= 15 for seconds in ledger.read_text().split())
        with pytest.raises(AppError, match="recorded races, the Learn tab"):
            client.predict(PROBLEM, api_name="/race")


def test_the_real_spaces_package_accepts_the_app():
    """As far as it goes without ZeroGPU's scheduler: it patches torch, models load, and the job is registered."""
    script = """
import json, runpy, torch
if not torch.version.cuda:  # a CPU build lacks what `spaces` reads before it replaces CUDA
    torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "13.0", None, bool
site = runpy.run_path("app.py")["site"]
from spaces.zero.decorator import decorated_cache
model = site.scheduler.pool.request("classroom").result.result()
print(json.dumps([site.scheduler.pool.loaded(), len(decorated_cache), model.describe()]))
"""
    environment = {"SPACES_ZERO_GPU": "true", "PACKED_SS_MODELS": "classroom,classroom-anyorder"}
    environment["SPACES_ZERO_DEVICE_API_URL"] = f"http://127.0.0.1:{free_port()}"  # required, but unused before launch
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    loaded, registered, model = json.loads(done.stdout.splitlines()[-1])
    assert (loaded, model["device"], model["mode"]) == (["classroom", "classroom-anyorder"], "cuda", "eager")
    assert registered


def test_the_repository_is_a_space():
    front = dict(line.split(": ", 1) for line in (ROOT / "README.md").read_text().split("---")[1].strip().splitlines())
    lines = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
    required = {requirement.name: requirement.specifier for requirement in map(Requirement, lines)}
    assert (front["sdk"], front["app_file"], front["python_version"]) == ("gradio", "app.py", '"3.12"')
    assert len(front["short_description"]) <= 60
    assert front["sdk_version"] in required["gradio"]
    assert "spaces" not in required
