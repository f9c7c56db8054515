"""Gather the figures that the page needs in order to make projections without a server."""

from decoding.costs.machines import hardware_table, machine_named, precisions_of
from decoding.costs.projection import PLANNING_MS, PLANNING_SOURCE
from decoding.files import Json
from decoding.network.shapes import SHAPES


def cost_facts() -> Json:
    """Return every known machine at each precision, the usual time for planning, and the sizes of named models."""
    hardware = {}
    for key, device in hardware_table()["devices"].items():
        machines = [machine_named(key, precision) for precision in precisions_of(key)]
        hardware[key] = {"source": device["source"], "machines": machines}
    return {
        "hardware": hardware,
        "planning": {"ms": PLANNING_MS, "source": PLANNING_SOURCE},
        "sizes": {name: shape.size._asdict() for name, shape in SHAPES.items() if name != "tiny"},
    }
