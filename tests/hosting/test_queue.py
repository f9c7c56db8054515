"""No visitor can hold the queue. These run the real server on loopback, in this process, to count its model calls."""

import json
import time
from contextlib import contextmanager
from dataclasses import replace

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from app.hosting import gradio_queue
from app.hosting.config import host_config
from app.hosting.scheduler import Scheduler
from app.page.race_tab import _race
from app.page.site import Site
from scripts.serving import free_port
from tests.conftest import PROBLEM

ENDLESS = ["zzz", "endless", ["ar"], None, 2048]
SHORT = ["zzz", "endless", ["ar"], None, 3]


class Host:
    """Each model call waits for a permit, so that a test knows exactly how many were made."""

    def __init__(self, site):
        self.site, self.url, self.calls, self.permitted = site, site.launch(block=False), 0, float("inf")
        self.line = site.scheduler.line
        self.http = httpx.Client(base_url=f"{self.url}gradio_api/", trust_env=False, timeout=30)
        self.race = next(index for index, fn in site.demo.fns.items() if fn.api_name == "race")
        engine = site.scheduler.pool.request("endless").result.result().engine
        forward = engine.forward

        def counted(rows, cache):
            self.calls += 1
            wait_until(lambda: self.calls <= self.permitted)
            return forward(rows, cache)

        engine.forward = counted

    def join(self, session, data):
        defaults = [0.0, None, None, 0, "ltr", None, False]
        return self.http.post(
            "queue/join", json={"session_hash": session, "fn_index": self.race, "data": data + defaults}
        )

    @contextmanager
    def listening(self, session):
        with self.http.stream("GET", "queue/data", params={"session_hash": session}) as stream:
            yield (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))

    def result(self, session):
        with self.listening(session) as messages:
            return next(message for message in messages if message["msg"] == "process_completed")["output"]["data"][0]

    def cancel(self, session, joined):
        self.http.post("cancel", json={"session_hash": session, "fn_index": self.race, **joined.json()})

    def running(self):
        return [job for job in self.line.running if job.audience()]

    def queue(self, session, data, waiting):
        self.join(session, data)
        wait_until(lambda: len(self.line.waiting) == waiting)

    def drain(self):
        self.permitted = float("inf")
        wait_until(lambda: not self.line.waiting and not self.line.running)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture(scope="module")
def started(endless):
    site = Site(replace(host_config(models=[str(endless)], device="cpu", port=free_port()), queue_size=12))
    host = Host(site)
    host.join("warm", SHORT)
    host.result("warm")
    yield host
    site.demo.close()


@pytest.fixture
def host(started):
    started.calls, started.permitted = 0, 20
    yield started
    started.permitted = float("inf")


@pytest.mark.parametrize("leaving", ["cancel", "hang up"])
def test_an_api_race_ends_within_a_call_of_its_caller_leaving(host, leaving):
    joined = host.join(leaving, ENDLESS)
    with host.listening(leaving):
        wait_until(lambda: host.calls == 21)
        if leaving == "cancel":
            host.cancel(leaving, joined)
    wait_until(lambda: not host.running())
    host.join("next", SHORT)
    host.permitted = float("inf")
    assert host.result("next")["lanes"][0]["nfe"] == 3
    assert host.calls == 21 + 3


def test_a_client_hears_why_it_was_refused_and_a_class_behind_one_address_is_not(host):
    first = host.join("first", ENDLESS)
    wait_until(lambda: host.calls == 21)
    client = Client(host.url, verbose=False)
    for waiting in range(1, 6):
        host.queue(client.session_hash, SHORT, waiting)
    with pytest.raises(AppError, match="already have 5 jobs waiting"):
        client.predict(*SHORT, api_name="/race")
    for number in range(6):
        host.queue(f"pupil{number}", SHORT, 6 + number)
    host.cancel("first", first)
    host.drain()
    assert host.result("pupil5")["verdict"]


def test_callers_without_a_session_get_half_the_queue(host):
    first = host.join("first", ENDLESS)
    wait_until(lambda: host.calls == 21)
    calls = [host.http.post("call/race", json={"data": SHORT}).json()["event_id"] for _ in range(6)]
    wait_until(lambda: len(host.line.waiting) == 6)
    refused = host.http.post("call/race", json={"data": SHORT}).json()["event_id"]
    assert "event: error" in host.http.get(f"call/race/{refused}").text
    host.cancel("first", first)
    host.permitted = float("inf")
    assert "verdict" in host.http.get(f"call/race/{calls[-1]}").text
    host.drain()


def test_past_the_time_budget_the_api_returns_the_partial_race_marked(host, monkeypatch):
    host.join("slow", ENDLESS)
    wait_until(lambda: host.calls == 21)
    monkeypatch.setattr(host.site.scheduler, "config", replace(host.site.config, job_seconds=1e-9))
    host.permitted = float("inf")
    trace = host.result("slow")
    assert "cut short" in trace["cut_short"]
    assert trace["verdict"] is None
    assert trace["lanes"][0]["nfe"] == 21
    assert httpx.get(f"{host.url}health", trust_env=False).json() == {"status": "ok"}


def test_a_call_that_nobody_reads_gives_way_to_the_next(host, monkeypatch):
    monkeypatch.setattr(gradio_queue, "UNREAD_SECONDS", 0)
    host.http.post("call/race", json={"data": [*ENDLESS, 0.0, None, None, 0, "ltr", None, False]})
    wait_until(lambda: host.calls == 21)
    host.queue("next", SHORT, 1)
    host.permitted = float("inf")
    assert host.result("next")["lanes"][0]["nfe"] == 3
    assert host.calls < 100


def test_withdrawing_a_ticket_ends_that_job_and_no_later_one(host):
    tickets = host.site.scheduler.tickets
    first = tickets.issue("view")
    tickets.withdraw("view", first)
    assert tickets.replaced("view", first)
    second = tickets.issue("view")
    tickets.withdraw("view", first)
    assert not tickets.replaced("view", second)


def test_only_examples_are_public_unless_the_room_is_open_and_says_so(monkeypatch):
    def is_public(prompt):
        return _race(Scheduler(host_config(models=["classroom"])), {"prompt": prompt}, False).is_public

    assert is_public(PROBLEM)
    assert not is_public("Tom has a secret.")
    assert not is_public([{"role": "system", "content": "A secret"}, {"role": "user", "content": PROBLEM}])
    monkeypatch.setenv("PACKED_SS_OPEN_ROOM", "1")
    assert is_public("Tom has a secret.")
    assert "they may watch your race" in host_config(models=["classroom"]).notices[0]
