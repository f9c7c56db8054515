"""An exported HTML file holds the page's own scripts and styles, and its data, so that it needs nothing else."""

import base64
import json
import posixpath
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from decoding.assets import asset
from decoding.bench.paper import paper_probe
from decoding.costs.facts import cost_facts
from decoding.files import Json
from decoding.traces.schema import Trace

DATA_SLOT = "__PACKED_SS_DATA__"
_IMPORT = re.compile(r'from "(\.[\w./-]+\.js)"')
ENTRY = "standalone.js"
MASTHEAD = (
    "<h1>Packed-SS <span>Explorer</span></h1><p>Self-speculative decoding, one call at a time. After "
    '<a href="https://arxiv.org/abs/2610.33379" target="_blank" rel="noopener">Chen and Cai</a>.</p>'
)
# Nothing may be fetched, whatever the data says.
_POLICY = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data: blob:"


def plotly_script() -> Path:
    """Return the copy of plotly.js inside the Python package, so that no page needs a CDN."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def stylesheet() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(asset("css").glob("*.css")))


def _data_url(script: str) -> str:
    return "data:text/javascript;charset=utf-8;base64," + base64.b64encode(script.encode()).decode()


def script_json(value: Any) -> str:
    """Return JSON that cannot end the script element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def shared_facts() -> Json:
    """Return what every view needs beside its own data: the glossary, the costs, and which schedules to compare."""
    glossary = json.loads(asset("glossary.json").read_text(encoding="utf-8"))
    points = paper_probe()["ms_per_nfe_by_rows"]
    compared = {"featured": "packed", "rivals": {"calls": "linear", "rows": "quadratic"}}
    return {"paperPoints": points, "meanings": glossary["terms"] | glossary["symbols"], **compared, **cost_facts()}


def _modules() -> dict[str, str]:
    """Return an import map of the entry module and its imports. A data: URL has no folder, so paths become names."""
    modules: dict[str, str] = {}
    wanted = [ENTRY]
    while wanted:
        name = wanted.pop()
        if f"packed-ss/{name}" not in modules:
            source = asset("js", name).read_text(encoding="utf-8")
            for relative in _IMPORT.findall(source):
                wanted.append(posixpath.normpath(posixpath.join(posixpath.dirname(name), relative)))
                source = source.replace(f'from "{relative}"', f'from "packed-ss/{wanted[-1]}"')
            modules[f"packed-ss/{name}"] = _data_url(source)
    return modules


@cache
def shell(kind: str) -> str:
    """Return a page of this kind, "race" or "report", with `DATA_SLOT` where its JSON goes."""
    plotly = plotly_script().read_text(encoding="utf-8").replace("</script", "<\\/script")
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Packed-SS Explorer: {kind}</title><style>{stylesheet()}</style>
<script type="application/json" id="data">{DATA_SLOT}</script>
<script type="importmap">{script_json({"imports": _modules()})}</script></head>
<body class="standalone"><main class="ps" id="root"></main>
<script>{plotly}</script>
<script type="module">
import {{ open }} from "packed-ss/{ENTRY}";
open("{kind}", {script_json(shared_facts())});
</script></body></html>
"""


def race_page(trace: Trace) -> str:
    return shell("race").replace(DATA_SLOT, script_json(trace), 1)


def report_page(view: Json) -> str:
    return shell("report").replace(DATA_SLOT, script_json(view), 1)
