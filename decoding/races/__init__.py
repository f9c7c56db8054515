"""Running schedules on a model: checked settings, a clock for each lane, and lanes that take turns."""
