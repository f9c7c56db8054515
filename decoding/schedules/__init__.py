"""Each schedule has one file, which holds all that is particular to it. Importing the file registers it."""

# The order here is the order in which lanes are offered.
from decoding.schedules import plain, linear, quadratic, packed, branched, tree, lookup, draft, native  # noqa: F401, I001
from decoding.schedules.registry import SCHEDULES, load_plugin, register_schedule, schedule_named

__all__ = ["SCHEDULES", "load_plugin", "register_schedule", "schedule_named"]
