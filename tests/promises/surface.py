"""Record what a program can see of the public surface. This uses public names only, so it runs on any release.

To pin a release, run this file with that release's checkout as the working folder and first on PYTHONPATH:

    python PATH/TO/surface.py URL_OF_ITS_SERVER > surface.json
"""

import contextlib
import dataclasses
import inspect
import io
import json
import re
import sys
from pathlib import Path

import decoding
from app.cli import main

DATA = Path(__file__).parents[1] / "data"
PROBLEM = "Mia has 9 shells, buys 6 more and then gives 4 to Omar. How many shells does Mia have now?"
SCHEDULES = ["ar", "linear", "quadratic", "packed", "branched"]
COMMANDS = ["serve", "race", "bench", "check", "train", "profile", "record"]
SAMPLED = {"temperature": 1.3, "top_k": 20, "top_p": 0.95, "seed": 7}
# These depend on the clock, so only their presence is pinned.
TIMED = {"seconds", "model_seconds", "recorded", "winner", "headline", "reasons"}


def untimed(value):
    if isinstance(value, dict):
        return {key: "timed" if key in TIMED else untimed(inner) for key, inner in value.items()}
    return [untimed(inner) for inner in value] if isinstance(value, list) else value


def signatures():
    def parameters(function):
        return {
            name: {"place": place if p.kind != p.KEYWORD_ONLY else None, "default": default(p.default)}
            for place, (name, p) in enumerate(inspect.signature(function).parameters.items())
        }

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return "a function" if callable(value) else repr(value)

    found = {name: getattr(decoding, name) for name in decoding.__all__}
    errors = {name: kind for name, kind in found.items() if inspect.isclass(kind) and issubclass(kind, Exception)}
    return {
        "errors": {name: {base.__name__: True for base in kind.__mro__} for name, kind in errors.items()},
        "calls": {name: parameters(value) for name, value in found.items() if name not in errors},
    }


def results():
    models = {
        "classroom": (decoding.load("classroom", device="cpu"), PROBLEM),
        "anyorder": (decoding.load("classroom-anyorder", device="cpu"), PROBLEM),
        "nemotron": (decoding.load(DATA / "nemotron-tiny", device="cpu", adapter=True), "sun"),
        "adapted": (decoding.load(DATA / "causal-tiny", device="cpu", adapter=DATA / "format-1" / "drafter"), "sun"),
    }
    cases = [(name, schedule, how) for name in models for schedule in SCHEDULES for how in ({}, SAMPLED)]
    cases += [("anyorder", schedule, {"order": "confidence"}) for schedule in [*SCHEDULES, "native"]]
    runs = {
        f"{name} {schedule} {how}": decoding.generate(*models[name], schedule, max_new_tokens=24, **how)
        for name, schedule, how in cases
    }
    return {case: untimed(dataclasses.asdict(run)) for case, run in runs.items()}


def events():
    """Return a race's events by lane, because the clock decides how lanes interleave."""
    model = decoding.load("classroom", device="cpu")
    by_lane = {}
    for event in decoding.race(model, PROBLEM, SCHEDULES, 2, 6, temperature=0.8, seed=3):
        if event["event"] != "call":
            # Whichever lane shows a token first brings its spelling.
            shown = event | {"vocabulary": {}} if "vocabulary" in event else event
            by_lane.setdefault(str(event.get("lane")), []).append(untimed(shown))
    return by_lane


def flags():
    found = {}
    for command in COMMANDS:
        with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
            main([command, "--help"])
        options = [line.split("  ")[1] for line in text.getvalue().splitlines() if line.startswith("  -")]
        found[command] = dict.fromkeys(re.findall(r"--[a-z-]+", " ".join(options)), True)
    return found


def api(url):
    from gradio_client import Client

    client = Client(url, verbose=False)
    described = client.view_api(print_info=False, return_format="dict")["named_endpoints"]["/race"]["parameters"]
    return {
        "parameters": {p["parameter_name"]: [place, p["parameter_default"]] for place, p in enumerate(described)},
        "trace": untimed(client.predict(PROBLEM, "classroom", None, {"packed": 3}, 5, api_name="/race")),
    }


if __name__ == "__main__":
    parts = {part.__name__: part() for part in (signatures, results, events, flags)} | {"api": api(sys.argv[1])}
    print(json.dumps(parts, separators=(",", ":")))
