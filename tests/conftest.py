import gc
import json
import os
import random
import shutil
from pathlib import Path

# Each worker of pytest-xdist has one core's worth. This must come before torch, and servers inherit it.
if os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["OMP_NUM_THREADS"] = "1"
# Row costs that were measured beside other tests must not reach the user's own races.
os.environ["HF_ASSETS_CACHE"] = str(Path(__file__).parents[1] / "build" / "remembered")
gc.set_threshold(50_000)  # the usual 700 spends a tenth of every import on collecting

import hypothesis
import numpy as np
import pytest

import app  # noqa: F401 (switches telemetry off before Gradio is imported)
import decoding
from app.cli import main
from decoding.schedules import SCHEDULES
from scripts.serving import ROOT, serve

# isort: split
import torch  # after `decoding`, which sets OpenMP up

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")

DATA = Path(__file__).parent / "data"
NEMOTRON, SETDLM = DATA / "nemotron-tiny", DATA / "setdlm-tiny" / "checkpoint"
CAUSAL = DATA / "causal-tiny"  # the tiny Nemotron's weights, as an ordinary causal LM
PLUGIN = ROOT / "examples" / "my_schedule.py"
PROBLEM = "Mia has 9 shells, buys 6 more and then gives 4 to Omar. How many shells does Mia have now?"
HOSTILE = "<script>window.hacked=1</script><img src=x onerror=hacked=1> ${hacked=1} {{7*7}} %{x} <b>b</b>"


def contents(folder):
    return {
        path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")
    }


def unavailable(reason):
    """Skip on a laptop, but never in CI."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(autouse=True, scope="module")
def spare_the_collector():
    """Every load of a model collects garbage, which would go through all of torch and transformers each time."""
    gc.collect()
    gc.freeze()
    torch.manual_seed(0)  # for the fixtures that a module shares


@pytest.fixture(autouse=True)
def seeded():
    """No test may pass or fail by chance, whichever generator it or the code under it draws from."""
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def forget_plugins():
    built_in = dict(SCHEDULES)
    yield
    SCHEDULES.clear()
    SCHEDULES.update(built_in)


@pytest.fixture(scope="session")
def nemotron():
    return decoding.load(NEMOTRON, device="cpu", adapter=True)


@pytest.fixture(scope="session")
def setdlm():
    return decoding.load(SETDLM, device="cpu")


@pytest.fixture(scope="session")
def classroom_model():
    return decoding.load("classroom", device="cpu")


@pytest.fixture(scope="session")
def anyorder():
    return decoding.load("classroom-anyorder", device="cpu")


@pytest.fixture(scope="session")
def smollm():
    try:
        return decoding.load("smollm2-135m", device="cpu")
    except decoding.LoadError as error:
        if "Could not download" not in str(error):
            raise
        unavailable(str(error))


@pytest.fixture(scope="session")
def trace_text(classroom_model):
    race = decoding.race(classroom_model, PROBLEM, ["ar", "linear", "packed"], 3, 8, temperature=0.8)
    return json.dumps(decoding.collect(race))


@pytest.fixture
def cli(capsys):
    """Run `packed-ss`, and return (exit status, standard output, standard error)."""

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def endless(tmp_path_factory):
    """A model with no stop token, so that a race lasts until the test ends it."""
    folder = shutil.copytree(NEMOTRON, tmp_path_factory.mktemp("models") / "endless")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"eos_token_id": []}))
    return folder


@pytest.fixture(scope="session")
def server(endless):
    with serve(
        "--models", f"classroom,classroom-anyorder,{endless}", "--device", "cpu", "--plugin", str(PLUGIN)
    ) as running:
        yield running
