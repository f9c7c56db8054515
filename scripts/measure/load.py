"""A class presses Race, against a server that this script starts on loopback. It ends by itself.

    python -m scripts.measure.load [--people 150] [--model smollm2-135m] [--leaving 0.2]

They arrive within ten seconds, with the page's own requests and settings. Nine in ten ask one of five example prompts,
and the others have a prompt of their own. Everybody who stays must get the race that they asked for.
"""

import argparse
import asyncio
import json
import random
import statistics
import sys
import time
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import httpx
import psutil

import decoding
from app.hosting.config import host_config
from app.hosting.job import events_in
from app.page.choices import offered_choices
from decoding.files import Json
from scripts.data.training_prompts import templated_prompts
from scripts.serving import Server, serve

ARRIVAL_SECONDS = 10
EXAMPLES_ASKED, OWN_PROMPT_EVERY = 5, 10
LONGEST_RUN_SECONDS = 900


@dataclass
class Person:
    prompt: str
    has_own_prompt: bool
    arrives: float
    leaves: bool
    started_after: float | None = None
    finished_after: float | None = None
    estimates: list[tuple[float, float]] = field(default_factory=list)
    """When each came, and the wait that it promised."""
    frames_at: list[float] = field(default_factory=list)
    """When each frame came that held more of the race."""
    chunks: list[str] = field(default_factory=list)
    error: str | None = None

    def hears(self, frame: Json, waited: float) -> bool:
        """Note one frame, and return whether this person is done."""
        if frame.get("waiting"):
            self.estimates.append((waited, frame["waiting"]["seconds"]))
        if self.started_after is None and any(event["event"] == "step" for event in events_in(frame["chunks"])):
            self.started_after = waited
        if frame["chunks"]:
            self.frames_at.append(waited)
        self.chunks += frame["chunks"]
        self.error, self.finished_after = frame.get("error"), waited
        return bool(frame["ended"] or self.leaves)


class Class:
    def __init__(self, client: httpx.AsyncClient, page: Json, settings: Json) -> None:
        self.client, self.settings = client, settings
        self.view = next(part["id"] for part in page["components"] if part["props"].get("elem_id") == "race-view")

    async def ask(self, service: str, data: Json, tab: str = "lecturer") -> Any:
        request = {"session_hash": tab, "component_id": self.view, "fn_name": service, "data": data}
        return (await self.client.post("component_server", json=request)).json()

    async def press_race(self, tab: str, person: Person) -> None:
        await asyncio.sleep(person.arrives)
        pressed, asked = time.monotonic(), {"visitor": tab, "request": self.settings | {"prompt": person.prompt}}
        admitted = await self.ask("admit", asked, tab)
        if "error" in admitted:
            person.error = admitted["error"]
            return
        call = (await self.client.post("call/race_job", json={"data": [json.dumps(asked)]})).json()["event_id"]
        async with self.client.stream("GET", f"call/race_job/{call}") as stream:
            async for line in stream.aiter_lines():
                data = json.loads(line[5:]) if line.startswith("data:") else None
                if data and person.hears(data[0], time.monotonic() - pressed):
                    return

    async def listen_to_heartbeat(self, until: asyncio.Future[Any]) -> None:
        """Every open page does this, whether or not it races."""
        async with self.client.stream("GET", self.client.base_url.join("../heartbeat")) as beats:
            async for _ in beats.aiter_raw():
                if until.done():
                    return


async def lecture(server: Server, people: list[Person], settings: Json) -> tuple[list[float], float]:
    """The seconds that requests outside the queue took meanwhile, and the server's peak memory."""
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    address = f"{server.url}gradio_api/"
    async with httpx.AsyncClient(base_url=address, timeout=LONGEST_RUN_SECONDS, limits=limits, trust_env=False) as http:
        room = Class(http, (await http.get(f"{server.url}config")).json(), settings)
        while (await room.ask("model_status", {}))["value"]["state"] == "loading":
            await asyncio.sleep(1)
        everyone = asyncio.gather(*(room.press_race(f"tab{number}", person) for number, person in enumerate(people)))
        heartbeats = asyncio.gather(*(room.listen_to_heartbeat(everyone) for _ in people))
        lookups, memory = [], 0.0
        while not everyone.done():
            started = time.monotonic()
            await room.ask("model_status", {})
            lookups.append(time.monotonic() - started)
            memory = max(memory, psutil.Process(server.pid).memory_info().rss)
            await asyncio.sleep(0.5)
        await asyncio.gather(everyone, heartbeats)
    return lookups, memory


def spread(seconds: list[float]) -> str:
    tail = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    return f"median {statistics.median(seconds):.2f} s, 95th percentile {tail:.2f} s, longest {max(seconds):.2f} s"


def is_served(person: Person) -> bool:
    trace = decoding.collect(events_in(person.chunks))
    texts = {lane["text"] for lane in trace.get("lanes", [])}
    return bool(trace.get("verdict")) and trace["prompt"] == person.prompt and len(texts) == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=150, choices=range(20, 1001), metavar="20..1000")
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--leaving", type=float, default=0, help="the share who close their tab at once")
    options, rng = parser.parse_args(), random.Random(0)
    (model,) = offered_choices(host_config(models=[options.model]))["models"]
    sharing = {schedule["name"] for schedule in model["schedules"] if schedule["sharesWidth"]}
    lanes = [f"{name}:{model['sharedWidth']}" if name in sharing else name for name in model["defaultLanes"]]
    examples, others = list(model["examples"].values())[:EXAMPLES_ASKED], templated_prompts()
    people = []
    for number in range(options.people):
        own, arrives = number % OWN_PROMPT_EVERY == 0, rng.uniform(0, ARRIVAL_SECONDS)
        people.append(Person(rng.choice(others if own else examples), own, arrives, rng.random() < options.leaving))
    with serve("--models", options.model) as server:
        settings = {"schedules": lanes, "dtype": next(iter(model["dtypes"]), None)}
        lookups, memory = asyncio.run(lecture(server, people, settings))
    stayed = [person for person in people if not person.leaves]
    served = [person for person in stayed if not person.error and is_served(person)]
    print(f"Served with the race that they asked for: {len(served)} of {len(stayed)}")
    for own, name in ((False, "On an example"), (True, "With their own prompt")):
        group = [person for person in served if person.has_own_prompt == own]
        print(f"{name} ({len(group)}), click to first tokens: {spread([p.started_after or 0 for p in group])}")
        print(f"{name} ({len(group)}), click to finish: {spread([p.finished_after or 0 for p in group])}")
    # The page rounds an estimate to 5 s, so short waits are left out.
    waits = [(said, (person.started_after or 0) - at) for person in served for at, said in person.estimates]
    if misses := [abs(said / wait - 1) for said, wait in waits if wait > 10]:
        print(f"{len(misses)} estimates of the wait were off by {statistics.median(misses):.0%} at the median")
    gaps = [later - earlier for person in served for earlier, later in pairwise(person.frames_at)]
    print(f"Between one visitor's frames of a running race: {spread(gaps)}")
    print(f"A request outside the queue, meanwhile: {spread(lookups)}")
    print(f"The server's peak memory: {memory / 1e6:.0f} MB")
    sys.exit(len(served) < len(stayed))


if __name__ == "__main__":
    main()
