"""Models and jobs, without a web server."""

import gc
import shutil
import weakref

import pytest

from app.hosting.config import host_config
from app.hosting.jobs import RaceJob
from app.hosting.scheduler import Scheduler
from decoding import InputError, LoadError, collect
from decoding.models import hub
from decoding.races.racing import RaceOptions, plan_race
from tests.conftest import NEMOTRON, PROBLEM, SETDLM


def racing(scheduler, name, prompt="sun", cap=8, **options):
    return scheduler.work(
        name, False, lambda model: RaceJob(plan_race(model, prompt, RaceOptions(max_new_tokens=cap))), **options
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
    assert scheduler.pool.loaded() == ["nemotron-tiny"]
    assert collect(events(racing(scheduler, "nemotron-tiny")))["lanes"][0]["text"] == "melts sn"
    events(racing(scheduler, "checkpoint"))
    gc.collect()
    assert scheduler.pool.loaded() == ["checkpoint"]
    assert first() is None


def test_one_visitors_switch_does_not_break_anothers_race(scheduler, monkeypatch):
    monkeypatch.setattr("app.hosting.scheduler.BATCH_SECONDS", 0.002)
    running, seen = racing(scheduler, "nemotron-tiny", cap=40), []
    while not any(event["event"] == "step" for event in seen):
        seen += next(running)
    events(racing(scheduler, "checkpoint"))
    assert "identical" in collect(seen + events(running))["verdict"]["outputs"]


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


def test_a_visitors_new_request_cancels_only_their_own_old_one(scheduler):
    old, theirs, new = (scheduler.tickets.issue(visitor) for visitor in ("me", "them", "me"))
    scheduler.tickets.cancel_before("me", old + 1)  # a Stop that arrives late
    assert [scheduler.tickets.cancelled(*pair) for pair in [("me", old), ("them", theirs), ("me", new)]] == [
        True,
        False,
        False,
    ]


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
        scheduler.check("classroom", PROBLEM, RaceOptions(max_new_tokens=17))
    with pytest.raises(InputError, match="limit is 10"):
        events(racing(scheduler, "classroom", PROBLEM))
    monkeypatch.setenv("PACKED_SS_QUEUE_SIZE", "many")
    with pytest.raises(InputError, match="PACKED_SS_QUEUE_SIZE"):
        host_config("classroom")
