"""The rules of the queue, without a server or a model."""

import asyncio
import threading
from dataclasses import replace

import pytest

from app.hosting.broadcast import Order, Seat, events_in
from app.hosting.config import host_config
from app.hosting.line import CROWD, Line
from decoding import RunError
from tests.hosting.test_queue import wait_until


class Room:
    """Its jobs run until the test opens the gate."""

    def __init__(self, **settings):
        self.line = Line(replace(host_config(models=["classroom"], device="cpu"), **settings))
        self.gate, self.runs = threading.Event(), []

    def order(self, name, seconds=1.0, **options):
        def work(cancelled):
            self.runs.append(name)
            yield [{"event": "start", "name": name}]
            while not (cancelled() or self.gate.wait(0.002)):
                yield []

        return Order(work, lambda: seconds, **options)

    def join(self, visitor, seconds=1.0, **options):
        return self.line.join(self.order(visitor, seconds, **options), Seat(visitor, lambda: False))

    def finish(self):
        self.gate.set()
        wait_until(lambda: not self.line.running and not self.line.waiting)
        self.gate.clear()


@pytest.fixture
def room():
    made = Room()
    yield made
    made.finish()


def test_many_short_jobs_fit_and_few_long_ones(room):
    room.join("running")
    wait_until(lambda: room.runs)
    for number in range(300):
        room.join(f"short{number}")
    for number in range(3):
        room.join(f"long{number}", 200)
    with pytest.raises(RunError, match="15 minutes of work is waiting"):
        room.join("late")


def test_one_visitor_can_neither_fill_the_queue_nor_stand_before_a_newcomer(room):
    room.join("running")
    for _ in range(5):
        room.join("greedy")
    with pytest.raises(RunError, match="already have 5 jobs"):
        room.join("greedy")
    room.join("newcomer")
    assert [job.owner.visitor for job in room.line.waiting] == ["greedy", "newcomer", *["greedy"] * 4]


def test_one_endless_job_neither_closes_the_queue_nor_gets_a_second(room):
    room.join("running")
    room.join("greedy", 1e6)
    with pytest.raises(RunError, match="your share"):
        room.join("greedy")
    assert room.line.place(room.join("other"))["place"] == 2


def test_a_wait_is_the_work_ahead_without_those_who_left(room):
    _, leaving, last = (room.join(name, seconds) for name, seconds in (("a", 100), ("b", 1000), ("c", 9)))
    assert room.line.place(last) == {"place": 2, "seconds": pytest.approx(1100, rel=0.02)}
    room.line.leave(leaving, leaving.owner)
    assert room.line.place(last) == {"place": 1, "seconds": pytest.approx(100, rel=0.1)}


def test_the_same_race_runs_once_and_goes_on_when_the_first_to_ask_leaves(room):
    first, second = room.join("a", key="same"), room.join("b", key="same")
    assert first is second
    room.line.leave(first, first.owner)
    room.finish()
    assert room.runs == ["a"]
    room.join("busy")
    assert room.join("c", key="same") is first


def test_a_finished_race_is_run_again_when_the_model_is_free(room):
    room.join("a", key="same")
    room.finish()
    room.join("b", key="same")
    room.finish()
    assert room.runs == ["a", "b"]


def test_a_race_that_everybody_left_is_never_shown_as_finished(room):
    left = room.join("a", key="same")
    room.line.leave(left, left.owner)
    wait_until(lambda: left.ended_at)
    room.join("busy")
    assert room.join("b", key="same") is not left


def test_a_crowd_starts_at_once_and_is_never_refused():
    room = Room(queue_size=2)
    room.join("running")
    alone = room.join("alone")
    crowd = [room.join(f"pupil{number}", key="same", can_take_turns=True) for number in range(CROWD - 1)]
    assert crowd[0] in room.line.waiting
    crowd += [room.join(f"more{number}", key="same", can_take_turns=True) for number in range(150)]
    assert set(crowd) < set(room.line.running)
    assert room.line.waiting == [alone]
    room.finish()


def test_only_a_public_race_can_be_watched(room):
    private = room.join("private", key="mine")
    wait_until(lambda: private.chunks)
    assert room.line.public_race() is None
    assert room.line.public_race(private.name) is None
    room.join("example", key="example", is_public=True)
    room.finish()
    assert [event["name"] for event in events_in(room.line.public_race().chunks)] == ["example"]


def test_one_persons_refusal_is_not_passed_on_to_those_who_share_the_race(room):
    def refused(cancelled):
        wait_until(lambda: len(room.line.running[0].seats) == 2)
        room.gate.set()
        raise RunError("Your quota is too low.")

    async def attend():
        return [job async for job in room.line.attend(room.order("b", key="same"), Seat("b", lambda: False))][-1]

    first = room.line.join(Order(refused, lambda: 1.0, key="same"), Seat("a", lambda: False))
    assert asyncio.run(attend()).error is None
    assert "quota" in str(first.error)
    assert room.runs == ["b"]
