"""The rules of the queue, without a server."""

import asyncio
import threading
import time
from dataclasses import replace
from functools import wraps

import pytest

from app.hosting.config import host_config
from app.hosting.estimates import JobSize
from app.hosting.job import Job, Subscriber, events_in
from app.hosting.model_pool import ModelChoice
from app.hosting.queue import CROWD, DRAWING_SECONDS, JobQueue
from app.page import job_endpoint
from decoding import RunError


async def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.002)


def subscriber(visitor, **options):
    return Subscriber(visitor, asyncio.get_running_loop().create_future(), **options)


class Room:
    """Its jobs run until the test opens the gate. A job's size is its seconds."""

    def __init__(self, **settings):
        self.queue = JobQueue(replace(host_config(models=["classroom"], device="cpu"), **settings))
        self.queue.worker.estimates["classroom"].seconds = lambda size: size.calls
        self.gate, self.runs = threading.Event(), []

    def job(self, name, seconds=1.0, **options):
        def work(*_):
            self.runs.append(name)
            yield {"event": "start", "name": name}
            while not self.gate.wait(0.002):
                yield {"event": "call"}

        return Job(ModelChoice("classroom"), work, JobSize(seconds), **options)

    def join(self, visitor, seconds=1.0, **options):
        return self.queue.subscribe(self.job(visitor, seconds, **options), subscriber(visitor))

    def leave(self, job):
        self.queue.unsubscribe(job, job.subscribers[0])

    async def finish(self):
        self.gate.set()
        await until(lambda: not self.queue.running and not self.queue.waiting)
        self.gate.clear()


def in_a_room(**settings):
    def decorate(test):
        async def run():
            await test(room := Room(**settings))
            await room.finish()

        plain = wraps(test)(lambda: asyncio.run(run()))
        del plain.__wrapped__  # or pytest would look for a fixture named room
        return plain

    return decorate


@in_a_room()
async def test_many_short_jobs_fit_and_few_long_ones(room):
    room.join("running")
    for number in range(300):
        room.join(f"short{number}")
    for number in range(3):
        room.join(f"long{number}", 200)
    with pytest.raises(RunError, match="15 minutes of work is waiting"):
        room.join("late")
    for job in list(room.queue.waiting):
        room.leave(job)


@in_a_room()
async def test_one_visitor_can_neither_fill_the_queue_nor_stand_before_a_newcomer(room):
    room.join("running")
    for _ in range(5):
        room.join("greedy")
    with pytest.raises(RunError, match="already have 5 jobs"):
        room.join("greedy")
    room.join("newcomer")
    assert [job.visitor for job in room.queue.waiting] == ["greedy", "newcomer", *["greedy"] * 4]


@in_a_room()
async def test_one_endless_job_neither_closes_the_queue_nor_gets_a_second(room):
    room.join("running")
    room.join("greedy", 1e6)
    with pytest.raises(RunError, match="your share"):
        room.join("greedy")
    assert room.queue.place(room.join("other"))[0] == 2


@in_a_room()
async def test_a_wait_is_the_work_ahead_without_those_who_left(room):
    _, leaving, last = (room.join(name, seconds) for name, seconds in (("a", 100), ("b", 1000), ("c", 9)))
    assert room.queue.place(last) == (2, 1100)
    room.leave(leaving)
    assert room.queue.place(last) == (1, 100)


@in_a_room(job_seconds=7)
async def test_no_job_is_expected_to_outlast_the_time_budget(room):
    room.join("long", 1e6)
    assert room.queue.place(room.join("next")) == (1, 7)


@in_a_room()
async def test_the_same_race_runs_once_and_goes_on_when_the_first_to_ask_leaves(room):
    first, second = room.join("a", key="same"), room.join("b", key="same")
    assert first is second
    room.leave(first)
    await room.finish()
    assert room.runs == ["a"]
    room.join("busy")
    assert room.join("c", key="same") is first


@in_a_room()
async def test_a_finished_race_is_run_again_when_the_model_is_free(room):
    for visitor in "ab":
        room.join(visitor, key="same")
        await room.finish()
    assert room.runs == ["a", "b"]


@in_a_room()
async def test_a_race_that_everybody_left_is_never_shared(room):
    left = room.join("a", key="same")
    await until(lambda: room.runs)
    room.leave(left)
    room.join("busy")
    again = room.join("b", key="same")
    assert again is not left
    room.leave(again)
    await until(lambda: left.ended_at)
    assert room.join("c", key="same") is not left


@in_a_room(queue_size=2)
async def test_a_crowd_starts_at_once_and_is_never_refused(room):
    room.join("running")
    alone = room.join("alone")
    crowd = [room.join(f"pupil{number}", key="same") for number in range(CROWD - 1)]
    assert crowd[0] in room.queue.waiting
    crowd += [room.join(f"more{number}", key="same") for number in range(150)]
    assert set(crowd) < set(room.queue.running)
    assert room.queue.waiting == [alone]
    await until(lambda: len(room.runs) == 2)


@in_a_room()
async def test_only_a_public_race_can_be_watched(room):
    private = room.join("private", key="mine")
    await until(lambda: room.runs)
    await until(lambda: private.chunks)
    assert room.queue.public_race() is None
    assert room.queue.public_race(private.name) is None
    room.join("example", key="example", is_public=True)
    await room.finish()
    assert [event["name"] for event in events_in(room.queue.public_race().chunks)] == ["example"]


@in_a_room()
async def test_a_job_that_breaks_stops_no_other_and_its_message_is_kept_from_the_visitor(room):
    def broken(*_):
        raise KeyError("a private matter")

    first = room.queue.subscribe(Job(ModelChoice("classroom"), broken, JobSize(1)), subscriber("a"))
    second = room.join("b")
    await room.finish()
    assert str(first.error) == "The server failed (KeyError). Try again."
    assert (second.error, room.runs) == (None, ["b"])


@in_a_room()
async def test_each_subscriber_gets_each_chunk_once_however_late_it_came(room):
    def counting(*_):
        for number in range(5):
            yield {"event": "status", "number": number}

    async def numbers_heard(delay):
        await asyncio.sleep(delay)
        job = Job(ModelChoice("classroom"), counting, JobSize(1), key="same")
        chunks = [
            chunk async for frame in job_endpoint.frames(room.queue, job, subscriber("a")) for chunk in frame["chunks"]
        ]
        return [event["number"] for event in events_in(chunks) if "number" in event]

    assert await asyncio.gather(*map(numbers_heard, (0, 0.02, 0.3))) == [[0, 1, 2, 3, 4]] * 3


@in_a_room()
async def test_the_model_waits_for_a_browser_on_its_own_cores_only_while_nobody_else_waits(room):
    job = room.queue.subscribe(room.job("a"), subscriber("a", shares_cores=True))
    assert room.queue._rest_seconds(job) == DRAWING_SECONDS
    room.join("b")
    assert room.queue._rest_seconds(job) < DRAWING_SECONDS / 10


@pytest.mark.parametrize(
    ("address", "cores", "expected"), [("127.0.0.1", 2, True), ("127.0.0.1", 4, False), ("192.0.2.7", 2, False)]
)
def test_only_a_local_browser_without_a_spare_core_shares_the_models(monkeypatch, address, cores, expected):
    monkeypatch.setattr(job_endpoint, "model_threads", lambda: 2)
    monkeypatch.setattr(job_endpoint.psutil, "cpu_count", lambda: cores)
    assert job_endpoint.shares_cores_with(address, "cpu") is expected
