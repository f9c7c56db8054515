"""Models and jobs, without a web server."""

import asyncio
import gc
import json
import shutil
import weakref
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
import torch
from starlette.routing import Router
from starlette.testclient import TestClient

import decoding
from app.hosting.config import host_config
from app.hosting.estimates import JobSize
from app.hosting.job import events_in
from app.hosting.worker import Worker
from app.page.health import health_route
from app.page.race_tab import race_job
from decoding import InputError, LoadError, RunError, collect
from decoding.errors import Int8Error
from decoding.models import hub
from decoding.traces.reader import parse_trace
from tests.conftest import NEMOTRON, PROBLEM, SETDLM


def job_for(worker, name, prompt="sun", cap=8, **sent):
    return race_job(
        worker.config, {"model": name, "prompt": prompt, "max_new_tokens": cap, "only_this_model": True} | sent
    )


def run(worker, *jobs, between_turns=lambda job: None):
    """Run the jobs side by side, in very short turns. Return the events of the first."""

    @asynccontextmanager
    async def take_turn(job):
        yield 0.002
        between_turns(job)

    async def run_all():
        await asyncio.gather(*(worker.run(job, take_turn) for job in jobs))

    asyncio.run(run_all())
    if jobs[0].error:
        raise jobs[0].error
    return list(events_in(jobs[0].chunks))


def race(worker, *arguments, **options):
    return run(worker, job_for(worker, *arguments, **options))


def has_begun(job):
    return any(event["event"] == "step" for event in events_in(job.chunks))


@pytest.fixture
def worker(tmp_path):
    broken = shutil.copytree(NEMOTRON, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"cut")
    return Worker(
        host_config(models=[str(NEMOTRON), str(SETDLM), str(broken), "classroom", "smollm2-135m"], device="cpu")
    )


def test_switching_frees_the_old_model_and_a_failed_load_leaves_it_working(worker):
    first = weakref.ref(worker.pool.request("nemotron-tiny").result.result().engine)
    with pytest.raises(LoadError, match="truncated"):
        race(worker, "broken")
    assert worker.pool.loaded() == [("nemotron-tiny", None)]
    assert collect(race(worker, "nemotron-tiny"))["lanes"][0]["text"] == "melts sn"
    race(worker, "checkpoint")
    gc.collect()
    assert worker.pool.loaded() == [("checkpoint", None)]
    assert first() is None


def test_one_visitors_switch_does_not_break_anothers_race(worker):
    def switch(job):
        if has_begun(job):
            worker.pool.request("checkpoint").result.result()

    events = run(worker, job_for(worker, "nemotron-tiny", cap=40), between_turns=switch)
    assert worker.pool.loaded() == [("checkpoint", None)]
    assert "identical" in collect(events)["verdict"]["outputs"]
    assert collect(race(worker, "checkpoint"))["verdict"]


def test_races_that_take_turns_write_what_each_would_alone(worker):
    prompts, turns = ["sun", "ice"], []
    alone = [collect(race(worker, "nemotron-tiny", prompt, 30)) for prompt in prompts]
    jobs = [job_for(worker, "nemotron-tiny", prompt, 30) for prompt in prompts]
    run(worker, *jobs, between_turns=turns.append)
    assert turns[:4] == jobs * 2
    for wanted, job in zip(alone, jobs, strict=True):
        lanes = collect(events_in(job.chunks))["lanes"]
        assert [lane["tokens"] for lane in lanes] == [lane["tokens"] for lane in wanted["lanes"]]


def test_an_estimate_learns_the_pace_of_real_jobs(worker):
    estimate = worker.estimates["classroom"]
    for _ in range(30):
        estimate.learn(JobSize(100), 10.0)
    assert estimate.seconds(JobSize(1000)) == pytest.approx(100, rel=0.05)


def test_where_int8_cannot_run_a_race_says_so_and_runs_in_float32(worker, classroom_model, monkeypatch):
    def load(_, dtype, **options):
        if dtype == "int8":
            raise Int8Error("The kernels cannot run here.")
        return classroom_model

    hosted = replace(worker.config.models["classroom"], dtypes=("int8", "float32"), usual_dtype="float32")
    worker.config.models["classroom"] = hosted
    monkeypatch.setattr(decoding, "load", load)
    events = race(worker, "classroom", PROBLEM, dtype="int8")
    assert {"event": "notice", "text": "The kernels cannot run here. This race runs in float32 instead."} in events
    assert collect(events)["verdict"]


def test_a_default_that_cannot_load_gives_way_to_the_next_best_model_with_a_drafter(worker):
    config = replace(worker.config, models=dict.fromkeys(["nemotron-3b", "nemotron-8b", "smollm2-1.7b", "classroom"]))
    assert config.stand_in_for("nemotron-3b") == "smollm2-1.7b"
    assert config.stand_in_for("smollm2-1.7b") == "classroom"
    assert config.stand_in_for("nemotron-8b") is None


def test_past_its_time_budget_a_race_is_kept_and_marked(worker):
    def use_up_the_budget(job):
        if has_begun(job):
            worker.config = replace(worker.config, job_seconds=1e-9)

    events = run(worker, job_for(worker, "nemotron-tiny", cap=80), between_turns=use_up_the_budget)
    trace = parse_trace(json.dumps(collect(events)).encode())
    assert trace["cut_short"] == "This host allows a job 1e-09 s, so this one was cut short."
    assert trace["verdict"] is None
    assert any(lane["steps"] for lane in trace["lanes"])


@pytest.mark.parametrize(
    ("host", "setting", "seconds"),
    [(None, "", 0), ("localhost", "", 0), ("0.0.0.0", "", 120), ("0.0.0.0", "0", 0), (None, "9", 9)],
)
def test_the_time_budget_is_off_on_loopback_unless_it_is_set(monkeypatch, host, setting, seconds):
    monkeypatch.setenv("PACKED_SS_JOB_SECONDS", setting)
    assert host_config(models=["classroom"], host=host).job_seconds == seconds


def test_a_cuda_error_that_poisons_the_process_ends_all_racing_and_fails_the_health_check(worker, monkeypatch):
    def illegal(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nmore advice")

    health = TestClient(Router([health_route(worker.pool)]))
    race(worker, "nemotron-tiny")
    assert health.get("/health").status_code == 200
    with monkeypatch.context() as broken:
        broken.setattr(worker.pool.request("nemotron-tiny").result.result().engine, "forward", illegal)
        broken.setattr(torch.cuda, "is_initialized", lambda: True)
        broken.setattr(torch.cuda, "synchronize", illegal)
        with pytest.raises(RunError, match=r"GPU failed \(CUDA error: an illegal memory access.*Restart"):
            race(worker, "nemotron-tiny")
    with pytest.raises(RunError, match="GPU failed"):
        race(worker, "classroom")
    assert worker.pool.status("classroom")["state"] == "broken"
    assert health.get("/health").status_code == 503


@pytest.mark.parametrize("name", [str(NEMOTRON), "nemotron-3b", "org/model", "../broken", 7])
def test_visitors_choose_only_among_the_models_on_offer(worker, name):
    with pytest.raises(InputError, match="Unknown model"):
        race(worker, name)


def test_stop_takes_effect_within_one_call(worker, monkeypatch):
    race(worker, "nemotron-tiny")
    engine, calls = worker.pool.request("nemotron-tiny").result.result().engine, []
    forward = engine.forward
    job = job_for(worker, "nemotron-tiny", cap=80)

    def counted(*call):
        calls.append(1)
        job.is_cancelled = len(calls) >= 10
        return forward(*call)

    monkeypatch.setattr(engine, "forward", counted)
    run(worker, job)
    assert len(calls) == 10


def test_without_smollm_the_race_says_so_and_runs_on_classroom(worker, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(hub, "cached_snapshot", lambda *_: None)
    monkeypatch.setattr(hub.huggingface_hub, "model_info", offline)
    seen = race(worker, "smollm2-135m", PROBLEM, only_this_model=False)
    assert "Could not download" in next(event["text"] for event in seen if event["event"] == "notice")
    assert collect(seen)["model"]["name"] == "classroom"


def test_the_hosts_limits_apply(monkeypatch):
    monkeypatch.setenv("PACKED_SS_MAX_NEW_TOKENS", "16")
    monkeypatch.setenv("PACKED_SS_MAX_PROMPT_TOKENS", "10")
    worker = Worker(host_config("classroom"))
    with pytest.raises(InputError, match="at most 16 new tokens"):
        job_for(worker, "classroom", cap=17)
    with pytest.raises(InputError, match="limit is 10"):
        race(worker, "classroom", PROBLEM)
    monkeypatch.setenv("PACKED_SS_QUEUE_SIZE", "many")
    with pytest.raises(InputError, match="PACKED_SS_QUEUE_SIZE"):
        host_config("classroom")
