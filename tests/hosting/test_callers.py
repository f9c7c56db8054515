"""No visitor can hold the queue. These run the real server on loopback, in this process, to count its model calls."""

import json
import time
from contextlib import ExitStack
from dataclasses import replace

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from app.hosting.config import host_config
from app.page import race_api
from app.page.race_tab import race_job
from app.page.site import Site
from app.page.views import NOT_UNDERSTOOD, reply_to_the_page
from decoding import RunError
from scripts.serving import free_port
from tests.conftest import PROBLEM

ENDLESS = ["zzz", "endless", ["ar"], None, 2048]
SHORT = ["zzz", "endless", ["ar"], None, 3]


class Host:
    """Each model call waits for a permit, so that a test knows exactly how many were made."""

    def __init__(self, site):
        self.site, self.url, self.calls, self.permitted = site, site.launch(block=False), 0, float("inf")
        self.jobs = site.queue
        self.http = httpx.Client(base_url=f"{self.url}gradio_api/", trust_env=False, timeout=30)
        endpoints = self.http.get(f"{self.url}config").json()["dependencies"]
        self.race = next(endpoint["id"] for endpoint in endpoints if endpoint["api_name"] == "race")
        self.streams, self.readers = ExitStack(), {}
        engine = site.queue.worker.pool.request("endless").result.result().engine
        forward = engine.forward

        def counted(rows, cache):
            self.calls += 1
            wait_until(lambda: self.calls <= self.permitted)
            return forward(rows, cache)

        engine.forward = counted

    def join(self, session, data):
        """Call as gradio_client does, and open the session's stream if it is not open."""
        body = {"session_hash": session, "fn_index": self.race, "data": [*data, 0.0, None, None, 0, "ltr", None, False]}
        body["data"] += [False, None, None]
        joined = self.http.post("queue/join", json=body)
        if session not in self.readers:
            self.readers[session] = self.open("queue/data", session_hash=session)
        return joined

    def open(self, path, **query):
        return self.streams.enter_context(self.http.stream("GET", path, params=query))

    def call(self, data, endpoint="race"):
        """Call as curl does. Return the path at which the result is read."""
        return f"call/{endpoint}/{self.http.post(f'call/{endpoint}', json={'data': data}).json()['event_id']}"

    def result(self, session):
        messages = (json.loads(line[5:]) for line in self.readers.pop(session).iter_lines() if line.startswith("data:"))
        return next(message for message in messages if message["msg"] == "process_completed")["output"]["data"][0]

    def cancel(self, session, joined):
        self.http.post("cancel", json={"session_hash": session, "fn_index": self.race, **joined.json()})

    def running(self):
        return [job for job in list(self.jobs.running) if not job.is_cancelled]

    def queue(self, session, data, waiting):
        self.join(session, data)
        wait_until(lambda: len(self.jobs.waiting) == waiting)

    def drain(self):
        self.permitted = float("inf")
        wait_until(lambda: not self.jobs.waiting and not self.jobs.running)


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
    started.streams.close()
    started.readers.clear()
    started.drain()


@pytest.mark.parametrize("leaving", ["cancel", "hang up", "curl hangs up", "the page hangs up"])
def test_a_race_ends_within_a_call_of_its_caller_leaving(host, leaving):
    if leaving == "the page hangs up":
        request = {"prompt": "zzz", "schedules": ["ar"], "max_new_tokens": 2048}
        host.open(host.call([json.dumps({"visitor": "tab", "request": request})], "race_job"))
    elif leaving == "curl hangs up":
        host.open(host.call(ENDLESS))
    else:
        joined = host.join(leaving, ENDLESS)
    wait_until(lambda: host.calls == 21)
    if leaving == "cancel":
        host.cancel(leaving, joined)
    else:
        host.streams.close()
    wait_until(lambda: not host.running())
    host.join("next", SHORT)
    host.permitted = float("inf")
    assert host.result("next")["lanes"][0]["nfe"] == 3
    assert host.calls == 21 + 3


def test_a_client_hears_why_it_was_refused_and_a_class_behind_one_address_is_not(host):
    first = host.join("first", ENDLESS)
    wait_until(lambda: host.calls == 21)
    client = Client(host.url, verbose=False)
    submitted = [client.submit(*SHORT, api_name="/race") for _ in range(5)]
    wait_until(lambda: len(host.jobs.waiting) == 5)
    with pytest.raises(AppError, match="already have 5 jobs waiting"):
        client.predict(*SHORT, api_name="/race")
    for number in range(6):
        host.queue(f"pupil{number}", SHORT, 6 + number)
    host.cancel("first", first)
    host.drain()
    assert host.result("pupil5")["verdict"]
    assert all(job.result()["verdict"] for job in submitted)


def test_callers_without_a_session_get_half_the_queue(host):
    first = host.join("first", ENDLESS)
    wait_until(lambda: host.calls == 21)
    calls = [host.open(host.call(SHORT)) for _ in range(6)]
    wait_until(lambda: len(host.jobs.waiting) == 6)
    assert "event: error" in host.http.get(host.call(SHORT)).text
    host.cancel("first", first)
    host.permitted = float("inf")
    assert b"verdict" in calls[-1].read()


def test_past_the_time_budget_the_api_returns_the_partial_race_marked(host, monkeypatch):
    host.join("slow", ENDLESS)
    wait_until(lambda: host.calls == 21)
    monkeypatch.setattr(host.jobs.worker, "config", replace(host.site.config, job_seconds=1e-9))
    host.permitted = float("inf")
    trace = host.result("slow")
    assert "cut short" in trace["cut_short"]
    assert trace["verdict"] is None
    assert trace["lanes"][0]["nfe"] == 21
    assert httpx.get(f"{host.url}health", trust_env=False).json() == {"status": "ok"}


def test_a_call_runs_only_once_somebody_reads_it(host):
    host.call(ENDLESS)
    late = host.call(SHORT)
    host.join("next", SHORT)
    assert host.result("next")["lanes"][0]["nfe"] == 3
    assert host.calls == 3
    assert "verdict" in host.http.get(late).text


def test_a_call_that_nobody_reads_is_dropped_and_leaves_no_result_behind(host, monkeypatch):
    refusals = []
    monkeypatch.setattr(race_api, "UNREAD_SECONDS", 0)
    monkeypatch.setattr(race_api, "RunError", lambda text: refusals.append(text) or RunError(text))
    unread = host.call(SHORT)
    wait_until(lambda: refusals)
    assert "Nobody came" in host.http.get(unread).text
    assert host.calls == 0


def test_a_list_of_arguments_may_be_short_and_may_name_a_session(host):
    called = host.http.post("call/race", json={"data": SHORT, "session_hash": "mine"}).json()
    assert "event: complete" in host.http.get(f"call/race/{called['event_id']}").text
    assert host.http.post("call/race", content=b"{").status_code == 422


@pytest.mark.parametrize(
    "asked",
    ["", "null", "[]", "{}", '{"visitor": null, "request": null}', '{"visitor": 1, "request": {"prompt": 7}}', None],
)
@pytest.mark.parametrize("tab", ["race", "lab", "benchmark"])
def test_an_odd_request_is_refused_and_stops_nobody_elses_race(host, tab, asked):
    assert '"error"' in host.http.get(host.call([asked], f"{tab}_job")).text
    assert "verdict" in host.http.get(host.call(SHORT)).text


def test_a_fault_in_a_service_is_logged_by_its_place_and_not_by_its_message(caplog):
    prompt = "a private matter"
    with reply_to_the_page() as reply:
        raise KeyError(prompt)
    assert reply == {"error": NOT_UNDERSTOOD}
    assert "raise KeyError(prompt)" in caplog.text
    assert prompt not in caplog.text


def test_only_examples_are_public_unless_the_room_is_open_and_says_so(monkeypatch):
    def is_public(prompt):
        return race_job(host_config(models=["classroom"]), {"prompt": prompt}).is_public

    assert is_public(PROBLEM)
    assert not is_public("Tom has a secret.")
    assert not is_public([{"role": "system", "content": "A secret"}, {"role": "user", "content": PROBLEM}])
    monkeypatch.setenv("PACKED_SS_OPEN_ROOM", "1")
    assert is_public("Tom has a secret.")
    assert "they may watch your race" in host_config(models=["classroom"]).notices[0]
