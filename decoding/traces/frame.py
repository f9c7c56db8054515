"""Turn a trace into a pandas table, for use in a notebook."""

from typing import TYPE_CHECKING

from decoding.traces.schema import Trace, require_trace

if TYPE_CHECKING:
    import pandas


def to_frame(trace: Trace) -> "pandas.DataFrame":
    """Return a row for each iteration of each lane. `nfe`, `seconds` and `tokens` are the lane's totals so far."""
    import pandas

    require_trace(trace, "to_frame")
    rows = []
    for lane in trace["lanes"]:
        tokens = nfe = 0
        for iteration, step in enumerate(lane["steps"]):
            tokens += len(step["emitted"])
            nfe += len(step["calls"])
            rows.append(
                {
                    "lane": lane["label"],
                    "schedule": lane["schedule"],
                    "width": lane["width"],
                    "iteration": iteration,
                    "calls": len(step["calls"]),
                    "rows": sum(call["rows"] for call in step["calls"]),
                    "drafted": len(step["draft"]),
                    "accepted": step["accepted"],
                    "emitted": len(step["emitted"]),
                    "tokens": tokens,
                    "nfe": nfe,
                    "seconds": step["calls"][-1]["seconds"],
                }
            )
    return pandas.DataFrame(rows)
