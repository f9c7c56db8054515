"""Models and jobs, without a web server."""

import gc
import json
import shutil
import weakref
from dataclasses import replace
from itertools import zip_longest

import pytest
import torch
from starlette.routing import Router
from starlette.testclient import TestClient

from app.hosting.config import host_config
from app.hosting.jobs import race_job
from app.hosting.scheduler import Scheduler
from app.page.orders import read_settings
from app.page.site import health_route
from decoding import InputError, LoadError, RunError, collect
from decoding.models import hub
from decoding.races.racing import plan_race
from decoding.races.settings import RaceOptions
from decoding.traces.reader import parse_trace
from tests.conftest import NEMOTRON, PROBLEM, SETDLM


def racing(scheduler, name, prompt="sun", cap=8, **options):
    return scheduler.work(
        name, False, lambda model: race_job(plan_race(model, prompt, RaceOptions(max_new_tokens=cap))), **options
    )


def events(batches):
    return [event for batch in batches for event in batch]


@pytest.fixture
def scheduler(tmp_path):
    broken = shutil.copytree(NEMOTRON, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"cut")
    return Scheduler(
        host_config(models=[str(NEMOTRON), str(SETDLM), str(broken), "classroom", "smollm2-135m"], device="cpu")
    )


def test_switching_frees_the_old_model_and_a_failed_load_leaves_it_working(scheduler):
    first = weakref.ref(scheduler.pool.request("nemotron-tiny").result.result().engine)
    with pytest.raises(LoadError, match="truncated"):
        events(racing(scheduler, "broken"))
    assert scheduler.pool.loaded() == [("nemotron-tiny", None)]
    assert collect(events(racing(scheduler, "nemotron-tiny")))["lanes"][0]["text"] == "melts sn"
    events(racing(scheduler, "checkpoint"))
    gc.collect()
    assert scheduler.pool.loaded() == [("checkpoint", None)]
    assert first() is None


def begun(batches):
    seen = []
    while not any(event["event"] == "step" for event in seen):
        seen += next(batches)
    return seen


@pytest.fixture
def short_batches(monkeypatch):
    monkeypatch.setattr("app.hosting.scheduler.BATCH_SECONDS", 0.002)


def test_one_visitors_switch_does_not_break_anothers_race(scheduler, short_batches):
    running = racing(scheduler, "nemotron-tiny", cap=40)
    seen, waiting = begun(running), racing(scheduler, "checkpoint")
    scheduler.pool.request("checkpoint").result.result()
    assert "identical" in collect(seen + events(running))["verdict"]["outputs"]
    assert collect(events(waiting))["verdict"]


def test_races_that_take_turns_write_what_each_would_alone(scheduler, short_batches):
    prompts = ["sun", "ice"]
    alone = [collect(events(racing(scheduler, "nemotron-tiny", prompt, 30))) for prompt in prompts]
    turns = list(zip_longest(*(racing(scheduler, "nemotron-tiny", prompt, 30) for prompt in prompts), fillvalue=[]))
    assert len(turns) > 2
    for wanted, batches in zip(alone, zip(*turns, strict=True), strict=True):
        assert [lane["tokens"] for lane in collect(events(batches))["lanes"]] == [
            lane["tokens"] for lane in wanted["lanes"]
        ]


def test_an_estimate_learns_the_pace_of_real_jobs_and_is_capped_by_the_time_budget(scheduler):
    for _ in range(30):
        scheduler.estimates.learn("classroom", (100, 0), 10.0)
    assert scheduler.estimates.seconds("classroom", (1000, 0)) == pytest.approx(100, rel=0.05)
    assert Scheduler(replace(scheduler.config, job_seconds=7)).estimates.seconds("smollm2-135m", (1e6, 0)) == 7


def test_a_default_that_cannot_load_gives_way_to_the_next_best_model_with_a_drafter(scheduler):
    config = replace(
        scheduler.config, models=dict.fromkeys(["nemotron-3b", "nemotron-8b", "smollm2-1.7b", "classroom"])
    )
    assert config.stand_in_for("nemotron-3b") == "smollm2-1.7b"
    assert config.stand_in_for("smollm2-1.7b") == "classroom"
    assert config.stand_in_for("nemotron-8b") is None


def test_past_its_time_budget_a_race_is_kept_and_marked(scheduler, short_batches):
    running = racing(scheduler, "nemotron-tiny", cap=80)
    seen = begun(running)
    scheduler.config = replace(scheduler.config, job_seconds=1e-9)
    trace = parse_trace(json.dumps(collect(seen + events(running))).encode())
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


def test_a_cuda_error_that_poisons_the_process_ends_all_racing_and_fails_the_health_check(scheduler, monkeypatch):
    def illegal(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nmore advice")

    health = TestClient(Router([health_route(scheduler)]))
    events(racing(scheduler, "nemotron-tiny"))
    assert health.get("/health").status_code == 200
    with monkeypatch.context() as broken:
        broken.setattr(scheduler.pool.request("nemotron-tiny").result.result().engine, "forward", illegal)
        broken.setattr(torch.cuda, "is_initialized", lambda: True)
        broken.setattr(torch.cuda, "synchronize", illegal)
        with pytest.raises(RunError, match=r"GPU failed \(CUDA error: an illegal memory access.*Restart"):
            events(racing(scheduler, "nemotron-tiny"))
    with pytest.raises(RunError, match="GPU failed"):
        events(racing(scheduler, "classroom"))
    assert scheduler.pool.status("classroom")["state"] == "broken"
    assert health.get("/health").status_code == 503


@pytest.mark.parametrize("name", [str(NEMOTRON), "nemotron-3b", "org/model", "../broken", None])
def test_visitors_choose_only_among_the_models_on_offer(scheduler, name):
    with pytest.raises(InputError, match="Unknown model"):
        events(racing(scheduler, name))


def test_stop_takes_effect_within_one_call(scheduler, monkeypatch):
    events(racing(scheduler, "nemotron-tiny"))
    engine, calls = scheduler.pool.request("nemotron-tiny").result.result().engine, []
    forward = engine.forward
    monkeypatch.setattr(engine, "forward", lambda *call: calls.append(1) or forward(*call))
    events(racing(scheduler, "nemotron-tiny", cap=80, cancelled=lambda: len(calls) >= 10))
    assert len(calls) == 10


def test_a_views_new_request_replaces_only_its_own_old_one(scheduler):
    tickets = [(view, scheduler.tickets.issue(view)) for view in ("mine", "theirs", "mine")]
    assert [scheduler.tickets.replaced(*ticket) for ticket in tickets] == [True, False, False]


def test_without_smollm_the_race_says_so_and_runs_on_classroom(scheduler, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(hub, "cached_snapshot", lambda *_: None)
    monkeypatch.setattr(hub.huggingface_hub, "model_info", offline)
    seen = events(racing(scheduler, "smollm2-135m", PROBLEM, fall_back=True))
    assert "Could not download" in next(event["text"] for event in seen if event["event"] == "notice")
    assert collect(seen)["model"]["name"] == "classroom"


def test_the_hosts_limits_apply(monkeypatch):
    monkeypatch.setenv("PACKED_SS_MAX_NEW_TOKENS", "16")
    monkeypatch.setenv("PACKED_SS_MAX_PROMPT_TOKENS", "10")
    scheduler = Scheduler(host_config("classroom"))
    with pytest.raises(InputError, match="at most 16 new tokens"):
        read_settings(scheduler, {"max_new_tokens": 17})
    with pytest.raises(InputError, match="limit is 10"):
        events(racing(scheduler, "classroom", PROBLEM))
    monkeypatch.setenv("PACKED_SS_QUEUE_SIZE", "many")
    with pytest.raises(InputError, match="PACKED_SS_QUEUE_SIZE"):
        host_config("classroom")
