"""Look up the machine that a race is projected on: one from assets/hardware.json, or one that a user has measured."""

import json
import re
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from decoding.assets import asset
from decoding.costs.pricing import Machine, call_seconds
from decoding.errors import InputError, unknown_name
from decoding.files import Json, first_fault, parse_saved, read_limited
from decoding.network.shapes import SHAPES

COSTS_FORMAT = 1
# A tuned engine reaches these shares of a datasheet's figures, and one set serves every device. The shares of the
# bandwidth and the fixed cost were chosen to fit the speeds under "fitted_to" in assets/hardware.json. The shares of
# the arithmetic are usual values.
BANDWIDTH_SHARE = 0.82
INT8_BANDWIDTH_SHARE = 0.65
FLOPS_SHARE = 0.65
ATTENTION_SHARE = 0.4
LAYER_SECONDS = 30e-6
OVERLAP = 3.0
PRECISIONS = {"bfloat16": (2, 2), "float16": (2, 2), "float32": (4, 4), "int8": (1, 2)}
"""Each has the bytes of a weight and of a number in the cache. On a GPU, int8 weights are widened as they are read."""
PUBLISHED_CONTEXT = 256
"""A published speed that states no context is taken to have had this many tokens of it."""


@cache
def hardware_table() -> Json:
    return dict(json.loads(asset("hardware.json").read_text(encoding="utf-8")))


def _from_datasheet(key: str, precision: str, accuracy: str = "") -> Machine:
    device = hardware_table()["devices"][key]
    weight_bytes, cache_bytes = PRECISIONS[precision]
    flops = 1e12 * device["tflops_32" if precision == "float32" else "tflops_16"]
    return {
        "name": device["name"],
        "precision": precision,
        "memory_bytes": 2**30 * device["memory_gb"],
        "weight_bytes": weight_bytes,
        "cache_bytes": cache_bytes,
        "bandwidth": 1e9 * device["gb_per_s"] * (INT8_BANDWIDTH_SHARE if precision == "int8" else BANDWIDTH_SHARE),
        "cache_bandwidth": 1e9 * device["gb_per_s"] * BANDWIDTH_SHARE,
        "flops": flops * FLOPS_SHARE,
        "attention_flops": flops * ATTENTION_SHARE,
        "layer_seconds": LAYER_SECONDS,
        "overlap": OVERLAP,
        "accuracy": accuracy,
    }


def published_errors(which: str) -> list[Json]:
    """Return published speeds of plain decoding at batch 1, each with our projection and its share of that.

    `which` is "fitted_to" or "tested_on", the two lists of assets/hardware.json.
    """
    rows = []
    for row in hardware_table()[which]:
        machine = _from_datasheet(row["hardware"], row["precision"])
        size = SHAPES[row["model"]].size._replace(weight_bits=row.get("weight_bits", 0))
        projected = 1 / call_seconds(machine, size, 1, row.get("context", PUBLISHED_CONTEXT), 1)
        rows.append(row | {"projected": projected, "share": row["tokens_per_s"] / projected})
    return rows


def precisions_of(key: str) -> list[str]:
    """Return a device's precisions, the usual one first. Its two kinds of 16 bits cost the same, so one is listed."""
    has_bfloat16 = hardware_table()["devices"][key].get("has_bfloat16", True)
    return ["bfloat16" if has_bfloat16 else "float16", "float32", "int8"]


def machine_named(name: str, precision: str | None = None) -> Machine:
    """Return a device of assets/hardware.json, such as "H100" or "rtx-4090", at this precision or its usual one."""
    devices = hardware_table()["devices"]
    key = re.sub(r"[\W_]", "", name.lower())
    if key not in devices:
        raise unknown_name("hardware", name, devices)
    precision = precision or precisions_of(key)[0]
    if precision not in PRECISIONS:
        raise unknown_name("precision", precision, PRECISIONS)
    if precision not in ("float16", *precisions_of(key)):
        raise InputError(f"The {devices[key]['name']} has no {precision}. Use float16.")
    tested = published_errors("tested_on")
    shares = [row["share"] for row in tested if not row.get("eager")]
    eager_shares = [row["share"] for row in tested if row.get("eager")]
    accuracy = (
        f"It is for tuned engines, such as SGLang, gpt-fast and llama.cpp. {len(shares)} published speeds at batch 1 "
        f"that it was not fitted to were {min(shares):.0%} to {max(shares):.0%} of its figure, which gives its range. "
        f"An eager engine reached only {min(eager_shares):.0%}. Larger batches have been checked only on a CPU."
    )
    return {**_from_datasheet(key, precision, accuracy), "range": [min(*shares, 1), max(*shares, 1)]}


def read_costs(path: Path) -> Machine:
    """Return the machine in a file that `packed-ss profile --out` wrote."""
    advice = "Make one with `packed-ss profile --model MODEL --out FILE`."
    content = parse_saved(read_limited(path), path.name, advice)
    if not isinstance(content, dict) or "machine" not in content:
        raise InputError(f"{path.name} is not a file of costs. {advice}")
    if content.get("format") != COSTS_FORMAT:
        raise InputError(f"{path.name} was saved by a newer release. Upgrade Packed-SS Explorer to open it.")
    try:
        return TypeAdapter(Machine).validate_python(content["machine"])
    except ValidationError as error:
        raise InputError(f"{path.name} is damaged at {first_fault(error)}. {advice}") from None
