"""What the page needs in order to project by itself."""

from decoding.costs.machines import hardware_table, machine_named, precisions_of
from decoding.costs.projection import PLANNING_MS, PLANNING_SOURCE
from decoding.files import Json
from decoding.network.shapes import SHAPES


def cost_facts() -> Json:
    return {
        "hardware": {
            key: {"source": device["source"], "machines": [machine_named(key, each) for each in precisions_of(key)]}
            for key, device in hardware_table()["devices"].items()
        },
        "planning": {"ms": PLANNING_MS, "source": PLANNING_SOURCE},
        "sizes": {name: shape.size._asdict() for name, shape in SHAPES.items() if name != "tiny"},
    }
