"""The static site has the recordings, Learn and the Lab. It runs the app's own scripts, with files for a server."""

import json
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from app.exports.standalone import MASTHEAD, plotly_script, script_json, shared_facts, shell, stylesheet
from app.hosting.config import FALLBACK_MODEL, HostConfig, HostedModel
from app.page.choices import gallery_menu, lab_data, race_data
from decoding import InputError, LoadError, limits, read_trace
from decoding.assets import asset
from decoding.files import Json, packed_json
from decoding.lessons import teaching
from decoding.models.catalog import CATALOG
from decoding.models.checkpoint import read_json
from decoding.traces.lanes import FORMAT_1_SCHEDULES, describe_lanes
from decoding.traces.schema import NEWEST_FORMAT, TRACE_SCHEMA, Trace

MANIFEST = "packed-ss-site.json"
"""This file lists the recordings that a lecturer has added."""
TABS = {"race": "Race", "learn": "Learn", "lab": "Lab"}
WIDEST_MASK = 31  # The Lab's slider ends here.
NEEDS_MODEL = (
    "Your own prompts and measurements need a live model, which this site does not have. "
    "Whoever published it has the app that does, and can give you a copy or a link."
)
SPACE_CARD = (
    "---\ntitle: Packed-SS Explorer\nsdk: static\n---\n\nMade by `packed-ss site`. Serve this folder as it is.\n"
)
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; media-src blob:"


def _index(data: Json) -> str:
    tabs = "".join(
        f'<button role="tab" id="{tab}-button" aria-controls="{tab}-view" aria-selected="false">{name}</button>'
        for tab, name in TABS.items()
    )
    panels = "".join(
        f'<div role="tabpanel" id="{tab}-view" aria-labelledby="{tab}-button" hidden><div class="ps"></div></div>'
        for tab in TABS
    )
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Packed-SS Explorer</title><link rel="icon" href="icon.svg"><link rel="stylesheet" href="style.css">
<script type="application/json" id="data">{script_json({"facts": shared_facts(), "data": data})}</script>
<script type="module" src="js/site.js"></script></head>
<body class="standalone site"><header><div id="masthead">{MASTHEAD}</div><div role="tablist">{tabs}</div></header>
<main>{panels}<p id="no-server">Loading. This page needs JavaScript, and an address that starts with http. To try it
from a folder, run <code>python -m http.server</code> there.</p></main></body></html>
"""


def _masks(layout: str, schedule: str) -> list[list[list[Json]]]:
    """Return the Lab's example masks, indexed as [width - 1][the draft's length]."""
    widths = range(1, WIDEST_MASK + 1)
    return [[teaching.mask_examples(layout, schedule, width, draft) for draft in range(width)] for width in widths]


def _trace_rules() -> Json:
    schema = TRACE_SCHEMA.json_schema()
    return {
        "definitions": schema.pop("$defs") | {"Trace": schema},
        "newestFormat": NEWEST_FORMAT,
        "firstLanes": {name: describe_lanes([(name, None)])[0] for name in sorted(FORMAT_1_SCHEDULES)},
        "mostRows": limits.MAX_ROWS + limits.MAX_WIDTH,
    }


def _entry(title: str, trace: Trace) -> Json:
    prompt = trace["prompt"] if isinstance(trace["prompt"], str) else ""
    return {"title": title, "about": f"{trace['model']['name']}: {prompt[:120]}", "clock": "time"}


def _added_before(folder: Path) -> Json:
    """Return the entries of the added races that the folder still holds. One that the manifest lacks is made again."""
    try:
        listed = dict(read_json(folder / MANIFEST)["added"])
    except (InputError, LoadError, KeyError, TypeError, ValueError):
        listed = {}
    paths = {path.name.removesuffix(".json.gz"): path for path in sorted(folder.glob("recordings/my-*.json.gz"))}
    added = {name: entry for name, entry in listed.items() if name in paths}
    return added | {
        name: _entry(name.removeprefix("my-"), read_trace(path)) for name, path in paths.items() if name not in added
    }


def _add(title: str, trace: Trace, folder: Path, added: Json, files: dict[str, str | bytes]) -> None:
    """Add a race to `added` and `files`, unless it is there already. Two races with one title are both kept."""

    def is_this_race(name: str) -> bool:
        path = f"recordings/{name}.json.gz"
        return files[path] == packed_json(trace) if path in files else read_trace(folder / path) == trace

    # The prefix keeps the name apart from those of the shipped recordings.
    stem = "my-" + re.sub(r"[\W_]+", "-", title.lower()).strip("-")[:60]
    for number in count(1):
        name, numbered = (stem, title) if number == 1 else (f"{stem}-{number}", f"{title} ({number})")
        if name not in added:
            is_taken = any(entry["title"] == title for entry in added.values())
            added[name] = _entry(numbered if is_taken else title, trace)
            files[f"recordings/{name}.json.gz"] = packed_json(trace)
            return
        if added[name]["title"] in (title, numbered) and is_this_race(name):
            return


def _live_url(folder: Path, given: str | None) -> str | None:
    """Return the live app's address: the one that is given, or else that of the site which is already there."""
    if given is None and (index := folder / "index.html").exists():
        found = re.search(rb'"liveUrl":("(?:[^"\\]|\\.)*")', index.read_bytes())
        return str(json.loads(found[1])) if found else None
    if given and given != "none" and not re.match(r"https?://\S+$", given):
        raise InputError(f"--live-url must be an address that starts with https:// or http://, not '{given[:60]}'.")
    return None if given == "none" else given


def site_files(
    folder: Path, own: Sequence[tuple[str, Trace]] = (), live_url: str | None = None, for_students: bool = False
) -> tuple[dict[str, str | bytes], Json]:
    """Return the files to write in `folder`, and the entries of a lecturer's races: `own`, and those added before."""
    live_url, added = _live_url(folder, live_url), _added_before(folder)
    files: dict[str, str | bytes] = {}
    for title, trace in own:
        _add(title, trace, folder, added, files)
    entry = CATALOG[FALLBACK_MODEL]
    config = HostConfig({FALLBACK_MODEL: HostedModel(FALLBACK_MODEL, None, entry.profile, entry.about)})
    data = race_data(config) | lab_data()
    data |= {
        "gallery": added | gallery_menu(),
        "noModelNotice": NEEDS_MODEL,
        "liveUrl": live_url,
        "forStudents": for_students,
    }
    files |= {
        MANIFEST: json.dumps({"added": added}, indent=2),
        "index.html": _index(data),
        "style.css": stylesheet(),
        "export-shell.txt": shell("race"),
        "trace-rules.json.gz": packed_json(_trace_rules()),
        ".nojekyll": "",
    }
    for layout in teaching.LAYOUTS:
        for schedule in data["masks"]:
            files[f"masks/{layout}-{schedule['name']}.json.gz"] = packed_json(_masks(layout, schedule["name"]))
    if not (folder / "README.md").exists():
        files["README.md"] = SPACE_CARD
    scripts = [path for path in asset("js").rglob("*") if path.is_file()]  # A library's licence goes with it.
    shipped = [*scripts, *asset("recordings").iterdir(), asset("icon.svg")]
    files |= {path.relative_to(asset()).as_posix(): path.read_bytes() for path in shipped}
    return files | {plotly_script().name: plotly_script().read_bytes()}, added
