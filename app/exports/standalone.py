"""Self-contained HTML files: the page's own scripts and styles, with the data inside."""

import base64
import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from decoding.assets import asset
from decoding.bench.paper import paper_probe

DATA_SLOT = "__PACKED_SS_DATA__"
_IMPORT = re.compile(r'from "\./([\w-]+\.js)"')
# Nothing may be fetched, whatever the data says.
_POLICY = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data: blob:"


def plotly_script() -> Path:
    """The copy inside the plotly package, so that no page needs a CDN."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def stylesheet() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(asset("css").glob("*.css")))


def _data_url(script: str) -> str:
    return "data:text/javascript;charset=utf-8;base64," + base64.b64encode(script.encode()).decode()


def _script_json(value: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


@cache
def shell(kind: str) -> str:
    """A page of this kind, "race" or "report", with `DATA_SLOT` where its JSON goes."""
    modules, wanted = {}, ["standalone.js"]
    while wanted:
        source = asset("js", name := wanted.pop()).read_text(encoding="utf-8")
        modules[f"packed-ss/{name}"] = _data_url(_IMPORT.sub(r'from "packed-ss/\1"', source))
        wanted += [other for other in _IMPORT.findall(source) if f"packed-ss/{other}" not in modules]
    plotly = plotly_script().read_text(encoding="utf-8").replace("</script", "<\\/script")
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Packed-SS Explorer: {kind}</title><style>{stylesheet()}</style>
<script type="application/json" id="data">{DATA_SLOT}</script>
<script type="importmap">{_script_json({"imports": modules})}</script></head>
<body class="standalone"><main class="ps" id="root"></main>
<script>{plotly}</script>
<script type="module">
import {{ open }} from "packed-ss/standalone.js";
open("{kind}", {_script_json(paper_probe()["ms_per_nfe_by_rows"])});
</script></body></html>
"""


def race_page(trace: dict[str, Any]) -> str:
    return shell("race").replace(DATA_SLOT, _script_json(trace), 1)


def report_page(view: dict[str, Any]) -> str:
    return shell("report").replace(DATA_SLOT, _script_json(view), 1)
